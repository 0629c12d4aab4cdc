import numpy as np

from saratr import NearestNeighbourClassifier
from saratr.estimators._thirds import predict_thirds
from saratr.estimators.calibration import CALIBRATION_SAMPLES


def test_a_large_third_is_thinned_but_keeps_all_of_a_rare_class():
    labels = np.repeat([0, 1, 2], [9000, 30, 4500])
    X = labels[:, None] + np.random.default_rng(0).normal(0, 0.01, (len(labels), 2))
    probabilities, truth = predict_thirds(
        NearestNeighbourClassifier(), X, labels, np.arange(len(labels)), all_three=False
    )
    assert np.bincount(truth).tolist() == [CALIBRATION_SAMPLES // 3, 10, CALIBRATION_SAMPLES // 3]
    assert (probabilities.argmax(axis=1) == truth).all()
