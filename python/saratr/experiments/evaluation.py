"""`saratr.evaluate`: one model on one protocol."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator

from saratr.data import Chip, ChipSet
from saratr.data.duplicates import Duplicates
from saratr.errors import SaratrError
from saratr.experiments.contestants.estimators import as_model, name_of
from saratr.experiments.planning import splits
from saratr.experiments.planning.folds import Splitter
from saratr.experiments.planning.masks import open_masks
from saratr.experiments.planning.plans import Plan, check_plan, make_plan, mark_leaks
from saratr.experiments.protocols import PROTOCOLS, Protocol, find_protocol
from saratr.experiments.results import Evaluation
from saratr.experiments.running.runner import Request, Runner
from saratr.io import load

type Data = ChipSet | Sequence[Chip] | str | Path


def evaluate(
    model: str | BaseEstimator,
    chips: Data,
    protocol: str | Protocol | None = None,
    *,
    test: Data | None = None,
    folds: int | None = None,
    group_by: str | None = None,
    cv: int | Splitter | None = None,
    snrs: Sequence[float] = (),
    shots: Sequence[int] = (),
    swap_clutter: bool = False,
    masks: str | Path | None = None,
    geometry: bool = True,
    skip_damaged: bool = False,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Evaluation:
    """Train a fresh copy of a model, and score it on chips that it has not seen.

    Test chips that are near duplicates of training chips are left out of the scores, and counted apart.

    Parameters
    ----------
    model : str, Recogniser or scikit-learn classifier
        A method's name, or a model. It is cloned, so an earlier fit is neither used nor changed. See
        `OwnEstimator` for what a classifier of your own is given.
    chips : ChipSet, sequence of Chip, or path
        Labelled chips, or their folder or table.
    protocol : str or Protocol, optional
        A named split, with its conditions. Without it, `test` or any of the next three, the split is `soc` on
        a copy of MSTAR, or else the chips' train and test folders, or else cross-validation.
    test : ChipSet, sequence of Chip, or path, optional
        Chips to test on, when `chips` is only for training.
    folds : int, optional
        Cross-validate in this many folds. Near duplicates always share a fold.
    group_by : str, optional
        Cross-validate, keeping chips together by "azimuth", "appearance", "serial", "depression", "scene" or a
        table's column. "random" keeps only near duplicates together.
    cv : int, scikit-learn splitter, or iterable of (train, test) indices, optional
        Cross-validate in these folds. A splitter that takes groups is given those of `group_by`.
    snrs : sequence of float, optional
        Score with noise added to the test chips, at each of these signal-to-noise ratios in decibels.
    shots : sequence of int, optional
        Train on each of these numbers of random chips a class, ten times.
    swap_clutter : bool, default=False
        Put each test chip's target on the clutter of another class.
    masks : path, optional
        An .npz file of masks for swapping clutter, instead of saratr's own segmentation.
    geometry : bool, default=True
        Whether the model may see each chip's depression and pixel spacing.
    skip_damaged : bool, default=False
        Warn of each damaged chip and go on without it.
    seed : int, default=0
        Seeds corruptions, draws and folds, and a method given by name.
    jobs : int, default=1
        Processes that share the folds and draws.
    scheduler : str, optional
        The address of a Dask scheduler that shares them instead.

    Returns
    -------
    Evaluation
        Each chip's prediction, and the scores.

    Examples
    --------
    >>> import saratr
    >>> chips = saratr.simulate_chips(40, classes=2, size=64)
    >>> result = saratr.evaluate("pca", chips, folds=4, snrs=[10, 0])
    >>> list(result.scores), result.n_test
    (['10 dB', '0 dB'], 80)
    """
    model = as_model(model, seed)
    protocol = None if protocol is None else find_protocol(protocol)
    conditions = with_conditions(protocol, snrs, shots, swap_clutter)
    pool, split = choose_split(
        chips, protocol, test, folds, group_by, cv, skip_damaged=skip_damaged, seed=seed
    )
    runner = Runner(pool, jobs=jobs, scheduler=scheduler)
    plan = checked_plan(
        make_plan(pool, split, conditions, None if masks is None else open_masks(masks), seed), runner
    )
    return runner.run_one(Request(name_of(model), model, plan, geometry))


def choose_split(
    chips: Data,
    protocol: str | Protocol | None = None,
    test: Data | None = None,
    folds: int | None = None,
    group_by: str | None = None,
    cv: int | Splitter | None = None,
    *,
    skip_damaged: bool = False,
    seed: int = 0,
    known: Duplicates | None = None,
) -> tuple[ChipSet, splits.Split]:
    """Return all the chips, and the split of them that the arguments of `evaluate` ask for.

    `known` is the chips' near duplicates, if they have been found already.
    """
    protocol = None if protocol is None else find_protocol(protocol)
    if folds is not None and cv is not None:
        raise SaratrError("Give `folds=` or `cv=`, not both.")
    cv = folds if cv is None else cv
    chips, test, cv = readable_chips(chips, test, cv, skip_damaged=skip_damaged)
    if cv is not None or group_by is not None:
        if (protocol is not None and not protocol.any_chips) or test is not None:
            raise SaratrError("Cross-validation makes its own split, so it takes no protocol or test chips.")
        return chips, splits.cross_validation(chips, cv, group_by, seed, known)

    first_test = None if test is None else len(chips)
    pool = chips if test is None else chips + test
    if protocol is not None:
        try:
            return pool, splits.protocol_split(pool, protocol, first_test)
        except splits.MissingChipsError:
            if not protocol.any_chips:
                raise
    if test is not None:
        return pool, splits.given_split(pool, np.arange(len(chips)), np.arange(len(chips), len(pool)))
    return pool, splits.default_split(pool, seed, known)


def readable_chips(
    chips: Data, test: Data | None, cv: int | Splitter | None, *, skip_damaged: bool
) -> tuple[ChipSet, ChipSet | None, int | Splitter | None]:
    """Catalogue the chips and the test chips. Folds given as indices are listed, so that they can be read again."""
    given = as_chips(chips)
    chips = as_chips(given, skip_damaged=skip_damaged)
    if isinstance(cv, Iterable):
        if len(chips) < len(given):
            raise SaratrError("The indices in `cv` count damaged chips too: remove those from the set first.")
        cv = list(cv)
    return chips, None if test is None else as_chips(test, skip_damaged=skip_damaged), cv


def checked_plan(plan: Plan, runner: Runner) -> Plan:
    """Mark the plan's leaked chips, and refuse it if it cannot be run."""
    (plan,) = mark_leaks(runner.hold([plan]), [plan])
    check_plan(plan)
    return plan


def with_conditions(
    protocol: Protocol | None, snrs: Sequence[float], shots: Sequence[int], swap_clutter: bool
) -> Protocol:
    """Add the conditions that were asked for to a protocol's own."""
    protocol = protocol or Protocol("", "", (), ())
    if shots and not protocol.shots:
        protocol = replace(protocol, draws=PROTOCOLS["few-shot"].draws)
    return replace(
        protocol,
        snrs=tuple(snrs) or protocol.snrs,
        shots=tuple(shots) or protocol.shots,
        swap_clutter=swap_clutter or protocol.swap_clutter,
    )


def as_chips(data: Data, *, skip_damaged: bool = False) -> ChipSet:
    """Make a set of chips from a path or a sequence, without its damaged chips if `skip_damaged`."""
    if isinstance(data, str | Path):
        data = load(data)
    elif not isinstance(data, ChipSet):
        data = list(data)
        if not all(isinstance(chip, Chip) for chip in data):
            raise SaratrError(
                "Expected labelled chips or their folder. For an array, use Chip(array, label=...)."
            )
        data = ChipSet(data)
    return data.readable(skip_damaged=True) if skip_damaged else data
