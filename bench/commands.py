"""Time and peak memory of every command and its Python call, at one and at ten times a size, on simulated data."""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from PIL import Image
from scipy.ndimage import zoom
from timing import print_header, print_machine, print_row, run_command

import saratr

CLASSES, FACTORS = 4, (1, 10)
N_TRAIN, N_TEST, N_NEW = 160, 80, 1000  # chips, at the smaller size
IMAGE_ROWS, IMAGE_COLUMNS = 2, 8  # of a simulated image of 512 × 512
MODEL, CHIP = "../1/model.saratr", "new/sim-00/0.npy"
ALTERATIONS = np.rot90, np.square, partial(zoom, zoom=1.4, order=1)


class Job(NamedTuple):
    """One task, as a command and as a call. Both run in the folder of their size."""

    size: str  # the smaller
    command: str
    call: Callable[[], object]


def train() -> None:
    saratr.train(model := saratr.make_method(), saratr.load("chips/train"))
    saratr.save_model(model, "called.saratr")


def predict(folder: str) -> None:
    model = saratr.load_model(MODEL)
    saratr.write_predictions("called.csv", saratr.predict(model, saratr.load(folder)), model.classes_)


JOBS = {
    "inspect": Job(f"{N_NEW:,} chips", "inspect new", lambda: saratr.survey(saratr.load("new"))),
    "train": Job(f"{N_TRAIN} chips", "train chips/train -o model.saratr", train),
    "predict": Job(f"{N_NEW:,} chips", f"predict {MODEL} new --csv labels.csv", lambda: predict("new")),
    "correct": Job(
        f"{N_NEW:,} chips that are turned, in power or enlarged",
        f"predict {MODEL} altered --csv labels.csv",
        lambda: predict("altered"),
    ),
    "detect": Job(
        f"{IMAGE_ROWS * IMAGE_COLUMNS * 512**2 / 1e6:.1f} Mpx",
        f"detect {MODEL} image.tif --csv targets.csv",
        lambda: list(saratr.detect(saratr.load_model(MODEL), ["image.tif"])),
    ),
    "evaluate": Job(
        f"{N_TRAIN} + {N_TEST} chips", "evaluate chips", lambda: saratr.evaluate("robust", "chips")
    ),
    "compare": Job(
        f"{N_TRAIN} + {N_TEST} chips, 3 methods, 2 seeds",
        "compare chips -m robust -m gnde -m svm --seeds 2 -o compared",
        lambda: saratr.compare(["robust", "gnde", "svm"], "chips", seeds=2),
    ),
    "review": Job(f"{N_TRAIN} chips", "review chips/train -o review", lambda: saratr.review("chips/train")),
    "audit": Job(f"{N_TRAIN} + {N_TEST} chips", "audit chips", lambda: saratr.audit("robust", "chips")),
    "explain": Job(
        f"a model of {N_TRAIN} chips",
        f"explain model.saratr {CHIP} -o why.png",
        lambda: saratr.explain(saratr.load_model("model.saratr"), saratr.read_chip(CHIP)),
    ),
}


def time_call(name: str, folders: list[Path]) -> list[float]:
    """Seconds in each folder, after a call in the first that imports what it needs."""
    seconds = []
    for folder in (folders[0], *folders):
        with chdir(folder):
            start = time.perf_counter()
            JOBS[name].call()
            seconds.append(time.perf_counter() - start)
    return seconds[1:]


def write_data(folder: Path, factor: int) -> None:
    parts = {"chips/train": (N_TRAIN, 17), "chips/test": (N_TEST, 15), "new": (N_NEW, 15)}
    for seed, (name, (count, depression)) in enumerate(parts.items()):
        chips = saratr.simulate_chips(factor * count // CLASSES, CLASSES, depression, 96, seed)
        for index, chip in enumerate(chips):
            (folder / name / chip.label).mkdir(parents=True, exist_ok=True)
            np.save(folder / name / chip.label / f"{index}.npy", chip.magnitude)
    (folder / "altered").mkdir()
    for index, chip in enumerate(saratr.load(folder / "new")):
        np.save(folder / "altered" / f"{index}.npy", ALTERATIONS[index % len(ALTERATIONS)](chip.magnitude))
    row = np.hstack(
        [saratr.simulate_image(4, CLASSES, seed=seed).image.read() for seed in range(IMAGE_COLUMNS)]
    )
    Image.fromarray(np.tile(row, (factor * IMAGE_ROWS, 1))).save(folder / "image.tif")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", choices=list(JOBS), help="train is always run")
    chosen = {"train", *(parser.parse_args().jobs or JOBS)}
    print_machine()
    print_header("Command", "Job", "Time", "At 10×", "Peak memory", "At 10×", "Python call", "At 10×")
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(factor)) for factor in FACTORS]
        with ProcessPoolExecutor(1) as process:  # a command would inherit this process's peak memory
            list(process.map(write_data, folders, FACTORS))
        for name in filter(chosen.__contains__, JOBS):
            arguments = JOBS[name].command.split()
            costs = [run_command(*arguments, folder=folder) for folder in folders]
            with ProcessPoolExecutor(1) as process:
                calls = process.submit(time_call, name, folders).result()
            print_row(
                f"`{arguments[0]}`",
                JOBS[name].size,
                *(f"{cost.seconds:.1f} s" for cost in costs),
                *(f"{cost.peak:.2f} GB" for cost in costs),
                *(f"{seconds:.1f} s" for seconds in calls),
            )


if __name__ == "__main__":
    main()
