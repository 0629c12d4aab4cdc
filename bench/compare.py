"""The headline comparisons, on the `soc` split of MSTAR under SARATR_DATA, or else on simulated chips."""

import argparse
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import jobs
import numpy as np
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from timing import Job, Timing, duration, print_header, print_machine, print_row, race
from validation import protocol_chips

import saratr
from saratr.preprocessing import Crop, Normalise

LENGTH_SCALE = 2.0


def mstar_folder() -> Path | None:
    folder = Path(os.environ.get("SARATR_DATA", "")) / "mstar-jpeg"
    return folder if folder.is_dir() else None


def train_and_test() -> list[saratr.ChipSet]:
    if (folder := mstar_folder()) is None:
        print("No MSTAR under SARATR_DATA: the chips are simulated.")
        return [
            saratr.simulate_chips(275, classes=10, seed=0),
            saratr.simulate_chips(243, classes=10, depression=15, seed=1),
        ]
    return list(protocol_chips(saratr.load(folder), "soc"))


def report(job: str, target: float, ours: Timing, peer_name: str, peer: Timing) -> None:
    ratio = peer.seconds / ours.seconds
    verdict = f"{target}×" + ("" if ratio >= target else ", **missed**")
    print_row(job, duration(ours.seconds), f"{duration(peer.seconds)}, {peer_name}", f"{ratio:.1f}×", verdict)


def report_limit(job: str, limit: float, run: Job) -> None:
    seconds = race(run)[0].seconds
    print_row(job, duration(seconds), duration(limit) + ("" if seconds <= limit else ", **missed**"))


def against_scikit_learn(X: np.ndarray, y: np.ndarray, queries: np.ndarray, truth: np.ndarray) -> str:
    """Prints the two slow comparisons, and returns a note on their answers."""
    fixed = GaussianProcessClassifier(1000 * RBF(LENGTH_SCALE), optimizer=None, multi_class="one_vs_one")
    ours, peer = race(
        jobs.gaussian_process(X, y, queries, LENGTH_SCALE).ours, lambda: fixed.fit(X, y).predict(queries)
    )
    report("GP fit and predict, fixed kernel", 150, ours, "scikit-learn", peer)
    agreement = np.mean(ours.result == peer.result)

    learned = GaussianProcessClassifier(1000 * RBF(LENGTH_SCALE), multi_class="one_vs_one")
    ours, peer = race(lambda: saratr.LaplaceGPClassifier().fit(X, y), lambda: learned.fit(X, y))
    report("GP fit by maximum evidence", 30, ours, "scikit-learn", peer)
    model = ours.result
    exact = saratr.LaplaceGPClassifier("rbf", model.amplitude_, model.length_scale_).fit(
        X.astype(np.float64), y
    )
    best = minimize(
        lambda logs: tuple(-part for part in exact.log_marginal_likelihood(*np.exp(logs))),
        np.log([model.amplitude_, model.length_scale_]),
        jac=True,
        method="L-BFGS-B",
    )
    return (
        f"At the fixed kernel, {agreement:.2%} of the labels are scikit-learn's. By evidence, accuracy is "
        f"{model.score(queries, truth):.2%} against {learned.score(queries, truth):.2%}, and the log evidence is "
        f"{exact.log_evidence_:.3f} against the shared kernel's optimum of {-best.fun:.3f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="leave out scikit-learn's GP, which takes minutes"
    )
    quick = parser.parse_args().quick
    train, test = train_and_test()
    chips, test_chips = ([chip.magnitude for chip in part] for part in (train, test))
    y, truth = (np.unique(part.labels, return_inverse=True)[1] for part in (train, test))
    pixels, test_pixels = (Normalise().transform(Crop(61).transform(part)) for part in (chips, test_chips))
    crops, test_crops = Crop(64).transform(chips), Crop(64).transform(test_chips)
    features, test_features = map(saratr.MonogenicFeatures(pool=5).transform, (crops, test_crops))
    embedded, test_embedded = map(saratr.GNDE(80).fit(pixels, y).transform, (pixels, test_pixels))

    print_machine()
    print_header("Job", "saratr", "Fastest peer", "Ratio", "Target")
    for job, target, contest in [
        ("`GNDE(80).fit`", 2, jobs.gnde(pixels, y)),
        ("`KGNDE(80).fit`, printed constraint", 2, jobs.kgnde(pixels, y, "coefficient")),
        ("`KGNDE(80).fit`, feature constraint", 2, jobs.kgnde(pixels, y, "feature")),
        ("`MonogenicFeatures`", 3, jobs.monogenic(crops)),
        ("Nearest neighbour, 80 dimensions", 2, jobs.nearest_neighbour(embedded, y, test_embedded)),
        ("Nearest neighbour, 3,721 dimensions", 0.85, jobs.nearest_neighbour(pixels, y, test_pixels)),
        ("Preprocessing", 10, jobs.preprocessing(chips)),
        (
            "GP fit and predict, fixed kernel",
            3,
            jobs.gaussian_process(features, y, test_features, LENGTH_SCALE),
        ),
    ]:
        report(job, target, *contest.run())
    if not quick:
        print("\n" + against_scikit_learn(features, y, test_features, truth))

    print_header("Job", "saratr", "Limit")
    process = saratr.LaplaceGPClassifier("rbf", 1000.0, LENGTH_SCALE).fit(features, y)
    report_limit("GP `predict_proba`", 0.5, partial(process.predict_proba, test_features))
    models = {method: saratr.make_method(method).fit(chips, y) for method in ("gnde", "kgnde", "mono-gp")}
    models["robust"] = robust = saratr.make_method("robust")
    report_limit("`robust`, training from files", 30, partial(robust.fit, train, y))
    for source, queries in {"memory": saratr.ChipSet.from_chips(test), "files": test}.items():
        report_limit(
            f"`robust`, labelling {len(test):,} chips from {source}",
            len(test) / 3000,
            partial(robust.predict_proba, queries),
        )
    for method, model in models.items():
        report_limit(
            f"One chip to probabilities, `{method}`", 0.002, partial(model.predict_proba, test_chips[:1])
        )

    def command(*arguments: object) -> Job:
        program = shutil.which("saratr", path=Path(sys.executable).parent)
        return partial(subprocess.run, [program, *map(str, arguments)], check=True, capture_output=True)

    report_limit("`saratr --help`", 0.3, command("--help"))
    if folder := mstar_folder():
        for method in ("gnde", "kgnde", "mono-gp"):
            report_limit(
                f"`saratr evaluate`, `{method}`",
                6,
                command("evaluate", folder, "--protocol", "soc", "--method", method),
            )


if __name__ == "__main__":
    main()
