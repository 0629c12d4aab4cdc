"""`saratr.audit`: how much of a recogniser's accuracy comes from the clutter around the target."""

from dataclasses import replace
from pathlib import Path

from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

from saratr.diagnostics.verdicts import (
    CLUTTER_ONLY,
    PROBE,
    SWAPPED,
    SWAPPED_WITHIN_CLASS,
    TARGET_ONLY,
    Audit,
    masks_cut_targets,
)
from saratr.errors import SaratrError
from saratr.estimators.neighbours import NearestNeighbourClassifier
from saratr.experiments.contestants.estimators import as_model, name_of
from saratr.experiments.evaluation import Data, checked_plan, choose_split
from saratr.experiments.planning.conditions import AS_GIVEN, Condition
from saratr.experiments.planning.corruptions import ClutterOnly, ClutterSwap, TargetOnly
from saratr.experiments.planning.folds import Splitter
from saratr.experiments.planning.leaks import Leak, list_leaks
from saratr.experiments.planning.masks import Masks, OwnSegmentation, open_masks
from saratr.experiments.planning.plans import Plan, make_plan
from saratr.experiments.protocols import Protocol, find_protocol
from saratr.experiments.results import Evaluation
from saratr.experiments.running.runner import Request, Runner
from saratr.experiments.scores import Score
from saratr.models.recogniser import Recogniser
from saratr.preprocessing import Crop, Normalise, PowerLaw
from saratr.preprocessing.pooling import MeanPool

PROBE_SIDE = 128  # the most pixels that the probe looks across
MARGINS = (0.0, 0.06, 0.12)  # of a chip's side, by which saratr's own masks are widened in turn


def audit(
    model: str | BaseEstimator,
    chips: Data,
    protocol: str | Protocol | None = None,
    *,
    test: Data | None = None,
    folds: int | None = None,
    group_by: str | None = None,
    cv: int | Splitter | None = None,
    masks: str | Path | None = None,
    skip_damaged: bool = False,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Audit:
    """Score a model as given, on the target only, on the clutter only and with the clutter swapped.

    Unless masks are given, they are learned from the chips, and widened while the model shows that they cut its
    targets.

    Parameters
    ----------
    model, chips, protocol, test, folds, group_by, cv, masks, skip_damaged, seed, jobs, scheduler
        As for `evaluate`. The protocol must be a plain split, with no noise, swap or draws.

    Returns
    -------
    Audit
        The scores, the test chips that are copies of training chips, and a verdict.

    Examples
    --------
    >>> import saratr
    >>> train, test = (saratr.simulate_chips(30, classes=2, size=96, seed=seed) for seed in (0, 1))
    >>> saratr.audit("pca", train, test=test).clutter_leaks
    False
    """
    model = as_model(model, seed)
    pool, split = choose_split(
        chips, protocol, test, folds, group_by, cv, skip_damaged=skip_damaged, seed=seed
    )
    plain = make_plan(pool, split, None if protocol is None else find_protocol(protocol), seed=seed)
    given = open_masks(masks, pool[split.indices])
    runner = Runner(pool, jobs=jobs, scheduler=scheduler)
    plain = checked_plan(_require_plain(plain), runner)

    def run(plan: Plan, *names: str) -> Evaluation:
        conditions = tuple(each for each in plan.conditions if each.name in names)
        return runner.run_one(Request(name_of(model), model, replace(plan, conditions=conditions)))

    # If the model misses something when its own class's clutter is pasted in, the masks are too tight for it.
    for candidate in _widening(given):
        plan = plan_audit(plain, candidate)
        swaps = run(plan, AS_GIVEN, SWAPPED, SWAPPED_WITHIN_CLASS)
        if not masks_cut_targets(swaps.scores):
            break
    scores = swaps.scores | run(plan, TARGET_ONLY, CLUTTER_ONLY).scores
    evaluation = replace(swaps, plan=plan, scores={each.name: scores[each.name] for each in plan.conditions})
    return Audit(evaluation, *audit_data(runner, plan, candidate))


def audit_data(runner: Runner, plan: Plan, masks: Masks) -> tuple[Score, list[Leak], Masks]:
    """Find the fields of an `Audit` that hold for any method."""
    split = plan.split
    leaks = list_leaks(runner.chips, split.duplicates, split.folds) if split.duplicates else []
    return probe_clutter(runner, plan, masks), leaks, masks


def probe_clutter(runner: Runner, plan: Plan, masks: Masks) -> Score:
    """Score a nearest neighbour on the clutter alone. A method that masks or centres on the target cannot show that."""
    covering = ClutterOnly(masks, plan.seed)
    # Padding a small chip would show its size, which is not the clutter.
    side = min(PROBE_SIDE, *(min(chip.magnitude.shape) for chip in runner.chips[plan.split.indices]))
    steps = Crop(side), PowerLaw(0.5), MeanPool(4), Normalise(), NearestNeighbourClassifier()
    probe = Recogniser(make_pipeline(*steps).steps)
    plan = replace(plan, conditions=(Condition(PROBE, covering, covering),))
    return runner.run_one(Request(PROBE, probe, plan)).score


def _widening(masks: Masks) -> list[Masks]:
    if isinstance(masks, OwnSegmentation) and masks.layout.has_target:
        return [OwnSegmentation(replace(masks.layout, margin=margin)) for margin in MARGINS]
    return [masks]


def _require_plain(plan: Plan) -> Plan:
    if plan.conditions != (Condition(),):
        raise SaratrError("The audit needs a plain split, such as soc, with no noise, swap or draws.")
    return plan


def plan_audit(plan: Plan, masks: Masks) -> Plan:
    """Put the plan's split in each of the audit's conditions."""
    seed = _require_plain(plan).seed
    conditions = (
        Condition(AS_GIVEN),
        Condition(TARGET_ONLY, TargetOnly(masks), TargetOnly(masks)),
        Condition(CLUTTER_ONLY, ClutterOnly(masks, seed), ClutterOnly(masks, seed)),
        Condition(SWAPPED, None, ClutterSwap(masks, None, seed)),
        Condition(SWAPPED_WITHIN_CLASS, None, ClutterSwap(masks, None, seed, within_class=True)),
    )
    return replace(plan, conditions=conditions, condition_notes=(f"Masks: {masks}.",))
