"""Predictions as a CSV file."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from saratr.errors import ChipError, FileError
from saratr.io.output.guard import input_checker
from saratr.io.output.tables import write_csv
from saratr.models.prediction import Prediction

CSV_COLUMNS = ("path", "label", "probability", "novelty")


def write_predictions(
    path: str | os.PathLike[str],
    predictions: Iterable[Prediction | ChipError],
    classes: Iterable[Any],
    *,
    azimuth: bool | None = None,
    force: bool = False,
) -> None:
    """Write predictions to a CSV file as they come, with a column for each class's probability.

    Parameters
    ----------
    path : path
    predictions : iterable of Prediction
        A `ChipError` among them is raised, and so is the lack of any. Either leaves an earlier file as it was.
    classes : iterable
        The model's `classes_`.
    azimuth : bool, optional
        Whether to add a column of headings. By default, if the first prediction has one.
    force : bool
        Replace a file that saratr did not write, or that has been edited since.
    """

    remaining = iter(predictions)
    if (first := next(remaining, None)) is None:
        raise FileError(path, "was not written, as no chip was labelled")
    has_azimuth = (
        isinstance(first, Prediction) and not math.isnan(first.azimuth) if azimuth is None else azimuth
    )

    def rows() -> Iterator[list[object]]:
        check_not_output = input_checker([path])
        for prediction in chain([first], remaining):
            if isinstance(prediction, ChipError):
                raise prediction
            check_not_output(prediction.chip.location)
            numbers = [prediction.probability, prediction.novelty, *prediction.probabilities.tolist()]
            heading = ["" if math.isnan(prediction.azimuth) else round(prediction.azimuth, 1)] * has_azimuth
            rounded = np.array(numbers).round(6).tolist()
            yield [prediction.chip.path, prediction.label, *rounded, *heading, prediction.corrections]

    header = [*CSV_COLUMNS, *(f"p({label})" for label in classes), *["azimuth"] * has_azimuth, "corrections"]
    write_csv(path, header, rows(), kind="table of predictions", force=force)
