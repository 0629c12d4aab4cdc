"""Time and peak memory of training on ten times MSTAR: 27,000 simulated chips, a process for each method."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import print_header, print_machine, print_row, run_python

import saratr

CLASSES, CHIPS_A_BATCH = 10, 90
TRAIN = (
    "import saratr; chips = saratr.load({folder!r}); saratr.make_method({method!r}).fit(chips, chips.labels)"
)


def write_chips(folder: Path, count: int) -> None:
    for batch in range(-(-count // (CLASSES * CHIPS_A_BATCH))):
        for index, chip in enumerate(saratr.simulate_chips(CHIPS_A_BATCH, CLASSES, size=96, seed=batch)):
            (folder / chip.label).mkdir(exist_ok=True)
            np.save(folder / chip.label / f"{batch}-{index}.npy", chip.magnitude)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["robust", "mono-gp", "gnde", "kgnde"])
    parser.add_argument("--against", metavar="PYTHON", help="an interpreter that has another release")
    parser.add_argument("--chips", type=int, default=27_000, help="rounded up to a multiple of 900")
    arguments = parser.parse_args()
    print_machine()
    pythons = {"The other release": arguments.against} if arguments.against else {}
    pythons["This one"] = sys.executable
    print_header("Method", *pythons)
    with tempfile.TemporaryDirectory() as root:
        (chips := Path(root, "chips")).mkdir()
        write_chips(chips, arguments.chips)
        for method in arguments.methods:
            program = TRAIN.format(method=method, folder=str(chips))
            print_row(f"`{method}`", *(run_python(program, python=python) for python in pythons.values()))


if __name__ == "__main__":
    main()
