"""Time and peak memory of training on ten times MSTAR: 27,000 simulated chips, a process for each method."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from timing import duration, print_header, print_machine, print_row

import saratr

CLASSES, CHIPS_A_BATCH = 10, 90


def write_chips(folder: Path, count: int) -> None:
    for batch in range(-(-count // (CLASSES * CHIPS_A_BATCH))):
        for index, chip in enumerate(saratr.simulate_chips(CHIPS_A_BATCH, CLASSES, size=96, seed=batch)):
            (folder / chip.label).mkdir(exist_ok=True)
            np.save(folder / chip.label / f"{batch}-{index}.npy", chip.magnitude)


def train(method: str, folder: Path) -> tuple[float, float]:
    """Seconds, and the process's peak memory in GB."""
    chips, start = saratr.load(folder), time.perf_counter()
    saratr.make_method(method).fit(chips, chips.labels)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=["robust", "mono-gp", "gnde", "kgnde"])
    parser.add_argument("--chips", type=int, default=27_000, help="rounded up to a multiple of 900")
    arguments = parser.parse_args()
    print_machine()
    print_header("Method", "Training time", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        write_chips(Path(folder), arguments.chips)
        for method in arguments.methods:
            with ProcessPoolExecutor(1) as process:
                seconds, peak = process.submit(train, method, Path(folder)).result()
            print_row(f"`{method}`", duration(seconds), f"{peak:.1f} GB")


if __name__ == "__main__":
    main()
