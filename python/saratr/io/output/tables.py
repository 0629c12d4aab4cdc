"""CSV files that are safe to open in a spreadsheet."""

import csv
import os
from collections.abc import Iterable, Sequence

from saratr.io.output.authorship import Kind
from saratr.io.output.guard import open_output

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(
    path: str | os.PathLike[str],
    header: Sequence[str],
    rows: Iterable[Iterable[object]],
    *,
    kind: Kind = "table of results",
    force: bool = False,
) -> None:
    """Write rows as they come, atomically, in UTF-8. No text cell can run as a formula.

    Pass numbers as numbers: the text "-5" is quoted like a formula, the number is not.
    """
    with open_output(
        path, kind, "w", force=force, encoding="utf-8", errors="backslashreplace", newline=""
    ) as file:
        writer = csv.writer(file)
        writer.writerow(map(_as_cell, header))
        writer.writerows([cell if type(cell) is float else _as_cell(cell) for cell in row] for row in rows)


def from_cell(cell: str) -> str:
    """A cell's text, without stray spaces or the apostrophe that kept it from being a formula."""
    text = cell.strip()
    return text[1:] if text.startswith("'") and text[1:].lstrip().startswith(_FORMULA_STARTS) else text


def _as_cell(value: object) -> object:
    if not isinstance(value, str | os.PathLike):
        return value
    text = os.fspath(value)
    # A spreadsheet shows what follows an apostrophe as plain text.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
