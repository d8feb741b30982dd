"""Proposes the options of a trial, as a pure function of the trial's index and earlier trials.

A trial changes two options of the best one so far. With a dozen trials, a sample of the whole space
almost never matches reasonable defaults, so it would only confirm them.

Each proposal rebuilds an in-memory Optuna study, so a search needs no sampler state to resume.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import optuna

from ..core.search_space import Choice, Distribution, IntUniform, LogUniform, SearchSpace
from ..core.seeding import derive_seed

CHANGED_OPTION_COUNT = 2
STARTUP_TRIALS = 3
"""Sampling is random until this many earlier trials have a score and values of those options."""
TPE_CANDIDATES, RANDOM_CANDIDATES = 3, 30
"""The numbers of candidates for one trial, in case the first is a duplicate or invalid."""
RESOLUTION = 0.01
"""A real value is rounded to a power of ten, at most this fraction of its range."""


@dataclass(frozen=True)
class Observation:
    """An earlier trial, as the sampler sees it."""

    options: Mapping[str, Any]
    score: float | None
    """None if the trial counts as running, and `-inf` if it failed."""


def select_subspace(space: SearchSpace, trial_index: int) -> SearchSpace:
    """Return the options that a trial changes. Trials 1, 2, ... take them from shuffled cycles."""
    names, subspace = list(space), {}
    for offset in range(CHANGED_OPTION_COUNT):
        cycle, index = divmod((trial_index - 1) * CHANGED_OPTION_COUNT + offset, len(names))
        order = np.random.default_rng(derive_seed("tuning order", cycle)).permutation(len(names))
        subspace[names[order[index]]] = space[names[order[index]]]
    return dict(sorted(subspace.items()))


def generate_candidates(
    space: SearchSpace, history: Sequence[Observation]
) -> Iterator[dict[str, Any]]:
    """Yield values for the options in `space`, in order of preference, for the next trial."""
    distributions = {name: _create_distribution(each) for name, each in space.items()}
    with _suppress_info_logs():
        study = optuna.create_study(direction="maximize")
    score_count = 0
    for observation in history:
        params = {name: _encode_value(space[name], observation.options.get(name)) for name in space}
        if None in params.values():  # the suite's value is outside the space
            continue
        is_running = observation.score is None
        score_count += observation.score not in (None, -math.inf)
        state = optuna.trial.TrialState.RUNNING if is_running else optuna.trial.TrialState.COMPLETE
        study.add_trial(
            optuna.trial.create_trial(
                state=state, value=observation.score, params=params, distributions=distributions
            )
        )
    seed = derive_seed("tuning", len(history)) % 2**32
    samplers: list[optuna.samplers.BaseSampler] = []
    if score_count >= STARTUP_TRIALS:
        samplers += [optuna.samplers.TPESampler(n_startup_trials=0, seed=seed)] * TPE_CANDIDATES
    samplers += [optuna.samplers.RandomSampler(seed)] * RANDOM_CANDIDATES
    for sampler in samplers:
        study.sampler = sampler
        trial = study.ask(distributions)
        yield {name: _decode_value(space[name], trial.params[name]) for name in space}
        study.tell(trial, state=optuna.trial.TrialState.FAIL)  # the caller rejected it


@contextmanager
def _suppress_info_logs() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _create_distribution(distribution: Distribution) -> optuna.distributions.BaseDistribution:
    """A `Choice` is sampled by index, because Optuna's choices cannot be lists."""
    if isinstance(distribution, Choice):
        return optuna.distributions.CategoricalDistribution(range(len(distribution.values)))
    if isinstance(distribution, IntUniform):
        return optuna.distributions.IntDistribution(distribution.low, distribution.high)
    is_log = isinstance(distribution, LogUniform)
    return optuna.distributions.FloatDistribution(distribution.low, distribution.high, log=is_log)


def _encode_value(distribution: Distribution, value: Any) -> float | None:
    """Return Optuna's parameter for `value`, or None if `distribution` does not contain it."""
    if isinstance(distribution, Choice):
        values = distribution.values
        return values.index(value) if value in values else None
    if not isinstance(value, int | float) or not distribution.low <= value <= distribution.high:
        return None
    return None if isinstance(distribution, IntUniform) and value % 1 else value


def _decode_value(distribution: Distribution, parameter: Any) -> Any:
    if isinstance(distribution, Choice):
        return distribution.values[parameter]
    if isinstance(distribution, IntUniform):
        return parameter
    low, high = distribution.low, distribution.high
    width = parameter * math.log(high / low) if isinstance(distribution, LogUniform) else high - low
    decimals = -math.floor(math.log10(width * RESOLUTION))
    return min(max(round(float(parameter), decimals), low), high)
