"""Run many models on many plans, with one fit for each distinct training set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from saratr.data import ChipSet
from saratr.experiments.contestants.estimators import Model, settings_of
from saratr.experiments.contestants.fitting import Outcome, Sample, fit, label
from saratr.experiments.planning.plans import Plan, Trial, chips_used
from saratr.experiments.results import Evaluation
from saratr.experiments.running.cache import Fingerprints, ResultCache, is_cacheable
from saratr.experiments.running.chip_store import ChipStore
from saratr.experiments.scores import pool_trials
from saratr.progress import track
from saratr.runtime.parallel import run_tasks

# A method that cannot run on some chips, or on this machine, does not stop the others.
_REFUSALS = (ValueError, ImportError, MemoryError)


@dataclass(frozen=True, eq=False)
class Request:
    """A model to score on a plan."""

    method: str  # the model's name in the results
    model: Model
    plan: Plan
    geometry: bool = True


class _Step(NamedTuple):
    request: Request
    trial: Trial


class Runner:
    """Runs requests on one set of chips, in local processes or on a cluster, and caches their trials."""

    def __init__(
        self, chips: ChipSet, cache: str | Path | None = None, jobs: int = 1, scheduler: str | None = None
    ) -> None:
        self.chips = chips
        self._store = ChipStore(chips, jobs, scheduler)
        self.fingerprints = Fingerprints(chips)
        self._cache = None if cache is None else ResultCache(cache, self.fingerprints)
        self.jobs, self.scheduler = jobs, scheduler

    def hold(self, plans: Sequence[Plan]) -> ChipSet:
        """Return the chips, with those in memory that `mark_leaks` will read, as far as there is room."""
        if unknown := [plan.split.indices for plan in plans if plan.split.duplicates is None]:
            self._store.keep(np.unique(np.concatenate(unknown)))
        return self._store.chips

    def run_one(self, request: Request) -> Evaluation:
        (result,) = self.run([request])
        if isinstance(result, Exception):
            raise result
        return result

    def run(self, requests: Sequence[Request]) -> list[Evaluation | Exception]:
        """Each request's evaluation, or the error with which its model refused it."""
        steps = [_Step(request, trial) for request in requests for trial in request.plan.trials]
        keys = {step: self._key(step) for step in steps}
        outcomes: dict[_Step, Outcome | Exception] = {}
        sharing_a_fit = defaultdict(list)
        for step, key in keys.items():
            if self._cache and key and (cached := self._cache.get(key)):
                outcomes[step] = cached
            else:
                request, trial = step
                training = id(request.model), request.geometry, trial.train.tobytes(), trial.train_corruption
                sharing_a_fit[training].append(step)

        groups = list(sharing_a_fit.values())
        if len(trials := [step.trial for group in groups for step in group]) > 1:
            self._store.keep(chips_used(trials))
        tasks = (self._task(number, group) for number, group in enumerate(groups))
        finished = run_tasks(tasks, self.jobs, self.scheduler, ordered=False)
        for number, results in track(finished, "Training and testing", total=len(groups)):
            for step, result in zip(groups[number], results, strict=True):
                outcomes[step] = result
                if self._cache and (key := keys[step]) and isinstance(result, Outcome):
                    self._cache.put(key, result)
        return [self._evaluation(request, outcomes) for request in requests]

    def _key(self, step: _Step) -> str | None:
        if self._cache is None or not is_cacheable(step.request.model):
            return None
        return self._cache.key(step.request.model, step.trial, step.request.geometry)

    def _task(self, number: int, steps: list[_Step]) -> partial:
        (request, trial), chips = steps[0], self._store.chips
        train = Sample(chips[trial.train], trial.train_corruption)
        distinct: dict[object, Sample] = {}  # seeds that share a fit may share a test too
        tests = [
            distinct.setdefault(
                (each.test.tobytes(), each.test_corruption),
                Sample(chips[each.test], each.test_corruption),
            )
            for _, each in steps
        ]
        return partial(_attempt, number, request.model, train, tests, request.geometry)

    def _evaluation(
        self, request: Request, outcomes: dict[_Step, Outcome | Exception]
    ) -> Evaluation | Exception:
        finished = []
        for trial in request.plan.trials:
            outcome = outcomes[_Step(request, trial)]
            if isinstance(outcome, Exception):
                return outcome
            finished.append(outcome)
        scores = pool_trials(self.chips, request.plan, finished)
        return Evaluation(request.method, request.plan, scores, settings_of(request.model), request.geometry)


def _attempt(
    number: int, model: Model, train: Sample, tests: list[Sample], geometry: bool
) -> tuple[int, Sequence[Outcome | Exception]]:
    """Fit once, then test on each sample. A test that fails does not take the others with it."""
    try:
        fitted, fit_seconds = fit(model, train, geometry)
    except _REFUSALS as error:
        return number, [error] * len(tests)
    results: dict[int, Outcome | Exception] = {}
    for key, test in {id(test): test for test in tests}.items():
        try:
            answers, predict_seconds = label(fitted, test, geometry)
            results[key] = Outcome(answers, fit_seconds, predict_seconds)
        except _REFUSALS as error:
            results[key] = error
    return number, [results[id(test)] for test in tests]
