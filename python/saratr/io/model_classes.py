"""The only classes that a model file can hold.

Each key is part of the file format and never changes. Its value follows the class when that moves.
"""

from importlib import import_module

HOMES = {
    "Pipeline": "sklearn.pipeline.Pipeline",
    "Recogniser": "saratr.recogniser.Recogniser",
    "Centre": "saratr.preprocessing.Centre",
    "Crop": "saratr.preprocessing.Crop",
    "Despeckle": "saratr.preprocessing.Despeckle",
    "Normalise": "saratr.preprocessing.Normalise",
    "PowerLaw": "saratr.preprocessing.PowerLaw",
    "RemoveClutter": "saratr.preprocessing.RemoveClutter",
    "Saturate": "saratr.preprocessing.Saturate",
    "Window": "saratr.preprocessing.Window",
    "GNDE": "saratr.embedding.GNDE",
    "KGNDE": "saratr.embedding.KGNDE",
    "MonogenicFeatures": "saratr.monogenic.MonogenicFeatures",
    "NearestNeighbourClassifier": "saratr.neighbours.NearestNeighbourClassifier",
    "LaplaceGPClassifier": "saratr.gaussian_process.LaplaceGPClassifier",
    "RobustClassifier": "saratr.robust.classifier.RobustClassifier",
    "Describer": "saratr.robust.description.Describer",
    "ProcessExpert": "saratr.robust.process.ProcessExpert",
    "ConditionedProcess": "saratr.robust.format_1.ConditionedProcess",
    "TemplateBank": "saratr.robust.templates.TemplateBank",
    "PCA": "saratr.references.projections.PCA",
    "KernelPCA": "saratr.references.projections.KernelPCA",
    "NMF": "saratr.references.projections.NMF",
    "SupportVectorClassifier": "saratr.references.svm.SupportVectorClassifier",
    "JointSparseClassifier": "saratr.references.sparse.JointSparseClassifier",
    "MonogenicTasks": "saratr.references.sparse.MonogenicTasks",
    "BEMDFeatures": "saratr.references.bemd.BEMDFeatures",
    "MeanPool": "saratr.references.pooling.MeanPool",
    "ESENetClassifier": "saratr.references.esenet.ESENetClassifier",
}

_NAMES = {home: name for name, home in HOMES.items()}


def name_of(estimator_class: type) -> str | None:
    """The class's name in a model file, or None if it cannot be saved."""
    return _NAMES.get(f"{estimator_class.__module__}.{estimator_class.__qualname__}")


def class_named(name: str) -> type:
    module, _, attribute = HOMES[name].rpartition(".")
    return getattr(import_module(module), attribute)
