"""`saratr.compare`: any methods on the same chips, over several seeds."""

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from sklearn.base import clone

from saratr.errors import SaratrError
from saratr.experiments.comparison import Comparison, comparison_folder
from saratr.experiments.contestants.estimators import Methods, Model, named_models
from saratr.experiments.evaluation import Data, choose_split, readable_chips, with_conditions
from saratr.experiments.planning.folds import Splitter
from saratr.experiments.planning.masks import open_masks
from saratr.experiments.planning.plans import check_plan, chips_used, make_plan, mark_leaks
from saratr.experiments.protocols import Protocol, find_protocol
from saratr.experiments.reporting.provenance import describe_data, describe_run
from saratr.experiments.results import Evaluation
from saratr.experiments.running.cache import is_cacheable
from saratr.experiments.running.runner import Request, Runner

DEFAULT_SEEDS = 3


def compare(
    methods: Methods,
    chips: Data,
    protocol: str | Protocol | Sequence[str | Protocol] | None = None,
    *,
    output: str | Path | None = None,
    seeds: int = DEFAULT_SEEDS,
    cache: str | Path | None = None,
    force: bool = False,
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
) -> Comparison:
    """Score several methods on the same chips, over several seeds, and test each pair.

    Parameters
    ----------
    methods : sequence, or dict by name
        Each is a method's name, a recogniser, a scikit-learn classifier, or "package.module:factory". One that
        refuses the chips is listed in the result's `skipped`, and the others still run.
    chips : ChipSet, sequence of Chip, or path
        Labelled chips, or their folder or table.
    protocol : str, Protocol, or sequence of them, optional
        One or more named splits. Without any, the split is chosen as `evaluate` chooses it.
    output : path, optional
        A folder for the page, the tables and the figures.
    seeds : int, default=3
        How many seeds to run, from `seed` up. Each sets the folds, the conditions' random numbers, and every
        `random_state` of every method.
    cache : path, optional
        A folder for finished results. By default it is `cache` in `output`. A model that holds code from outside
        saratr, scikit-learn and NumPy is never cached.
    force : bool, default=False
        Whether to replace files in `output` that saratr did not write, or that have been edited since.
    test, folds, group_by, cv, snrs, shots, swap_clutter, masks, geometry, skip_damaged, seed, jobs, scheduler
        As for `evaluate`.

    Returns
    -------
    Comparison
        The scores with their spread, and the tests between the methods.

    Examples
    --------
    >>> import saratr
    >>> from sklearn.dummy import DummyClassifier
    >>> chips = saratr.simulate_chips(30, classes=2, size=64)
    >>> found = saratr.compare({"pca": "pca", "guess": DummyClassifier()}, chips, folds=3, seeds=2)
    >>> [(pair["first"], pair["second"], pair["significant"]) for pair in found.pairs[:1]]
    [('pca', 'guess', True)]
    """
    start = perf_counter()
    models = named_models(methods)
    if not models or seeds < 1:
        raise SaratrError("A comparison needs at least one method and one seed.")
    listed = [protocol] if isinstance(protocol, str | Protocol | None) else list(protocol)
    protocols = list(dict.fromkeys(None if each is None else find_protocol(each) for each in listed)) or [
        None
    ]
    if output is not None:
        comparison_folder(output, models, force=force).check([masks])
        cache = Path(output) / "cache" if cache is None else cache
    chips, test, cv = readable_chips(chips, test, cv, skip_damaged=skip_damaged)
    chosen_masks = None if masks is None else open_masks(masks)
    all_seeds = tuple(range(seed, seed + seeds))

    plans, duplicates = [], None
    for each in protocols:
        conditions = with_conditions(each, snrs, shots, swap_clutter)
        for one_seed in all_seeds:
            pool, split = choose_split(
                chips, each, test, folds, group_by, cv, seed=one_seed, known=duplicates
            )
            duplicates = split.duplicates or duplicates
            plans.append(make_plan(pool, split, conditions, chosen_masks, one_seed))
    runner = Runner(pool, cache, jobs, scheduler)
    plans = mark_leaks(runner.hold(plans), plans)
    for plan in plans:
        check_plan(plan)

    seeded = {(name, each): _seeded(model, each) for name, model in models.items() for each in all_seeds}
    requests = [Request(name, seeded[name, plan.seed], plan, geometry) for plan in plans for name in models]
    evaluations, skipped = _by_protocol(requests, runner.run(requests), len(models) * seeds)
    provenance = {
        "data": describe_data(runner, chips_used(trial for plan in plans for trial in plan.trials)),
        "seed": ", ".join(map(str, all_seeds)),
    } | describe_run(runner, [name for found in evaluations for name in found], perf_counter() - start)
    comparison = Comparison(evaluations, all_seeds, skipped, provenance)
    if output is not None:
        comparison.save(output, force=force)
    return comparison


def _seeded(model: Model, seed: int) -> Model:
    """Set each `random_state`. A model that is known to use none stays one object, so that seeds share its fits."""
    names = [name for name in model.get_params() if name.rpartition("__")[2] == "random_state"]
    return (
        clone(model).set_params(**dict.fromkeys(names, seed)) if names or not is_cacheable(model) else model
    )


def _by_protocol(
    requests: Sequence[Request], results: Sequence[Evaluation | Exception], n_each: int
) -> tuple[list[dict[str, list[Evaluation]]], dict[str, str]]:
    """Group the results, `n_each` to a protocol. A method that fails with one seed is left out with all."""
    evaluations, skipped = [], {}
    for start in range(0, len(requests), n_each):
        by_method: dict[str, list[Evaluation]] = {}
        failed = set()
        for request, result in zip(requests[start:][:n_each], results[start:], strict=False):
            if isinstance(result, Exception):
                failed.add(request.method)
                skipped[f"{request.method} on {request.plan.name}"] = str(result)
            else:
                by_method.setdefault(request.method, []).append(result)
        evaluations.append({method: found for method, found in by_method.items() if method not in failed})
    if not any(evaluations):
        raise SaratrError(f"No method ran. {' '.join(f'{what}: {why}' for what, why in skipped.items())}")
    return list(filter(None, evaluations)), skipped
