"""Checks that an episode depends only on its context, seed and actions, and can reach `horizon`."""

import pickle
import random
from collections.abc import Iterator
from contextlib import closing
from itertools import islice, zip_longest
from typing import NamedTuple, NoReturn

import numpy as np
from gymnasium.spaces import Box, Discrete

from ..family import Family, FamilyError
from ..simulator import Simulator
from .gym_simulator import GymSimulator, get_time_limit

MAX_EPISODE_STEPS = 1000
MAX_EPISODES = 12
MIN_RECORDED_STEPS = 300
SHORT_REPLAY_STEPS = 10

_SEEDING_HINT = "An environment must draw from self.np_random, after super().reset(seed=seed)"


class StepRecord(NamedTuple):
    """The result of a step, or of a reset if `step_count` is 0."""

    step_count: int
    observation: np.ndarray
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


Recordings = dict[int, list[StepRecord]]
"""Episodes by environment index."""


def generate_random_actions(space: Box | Discrete, seed: int) -> Iterator[np.ndarray]:
    """Yield random actions, each repeated for a few steps to visit more distant states."""
    rng = np.random.default_rng(seed)
    action: np.ndarray
    while True:
        if isinstance(space, Discrete):
            action = np.array(rng.integers(space.n))
        else:
            low = np.where(space.bounded_below, space.low, np.minimum(space.high, 1) - 2)
            action = rng.uniform(low, np.where(space.bounded_above, space.high, low + 2))
        yield action
        while rng.random() >= 0.3:
            yield action


def reset_with_seed(simulator: Simulator, slots: np.ndarray, seed: int) -> np.ndarray:
    """Reset each of `slots` with the same `seed`, and return their observations."""
    for slot in slots:
        simulator.rngs[slot] = np.random.default_rng(seed)
    return simulator.reset(slots)


def record_episodes(family: Family, index: int) -> list[StepRecord]:
    """Run random episodes in a new instance of environment `index`, alone."""
    with closing(family.create_simulator([index])) as simulator:
        return list(_generate_steps(family, index, simulator, 0, check_global_rngs=True))


def check_time_limits(family: Family, indices: list[int], simulator: Simulator) -> None:
    """Raise if a `TimeLimit` wrapper ends episodes before `family.horizon`."""
    if not isinstance(simulator, GymSimulator):
        return
    for index, env in zip(indices, simulator.envs, strict=True):
        if (limit := get_time_limit(env)) is not None and limit < family.horizon:
            raise FamilyError(
                f"horizon is {family.horizon}, but a TimeLimit wrapper truncates episodes after "
                f"{limit} steps in context {family.context_texts[index]}. Set horizon to {limit}, "
                f"or create the environment with max_episode_steps={family.horizon}"
            )


def check_truncation(family: Family, recordings: Recordings) -> None:
    """Raise if the environments have a fixed time limit of their own below `family.horizon`."""
    steps = [step for recording in recordings.values() for step in recording]
    lengths = [step.step_count for step in steps if step.truncated]
    limit = max(step.step_count for step in steps)
    if len(lengths) > 1 and min(lengths) == limit < family.horizon:
        raise FamilyError(
            f"horizon is {family.horizon}, but the environment truncates its episodes after "
            f"{limit} steps. Set horizon to {limit}, or raise the environment's own time limit"
        )


def check_short_replay(family: Family, indices: list[int], simulator: Simulator) -> None:
    """Raise unless every slot repeats the start of its first episode."""
    slots = np.arange(len(indices))

    def compute_hashes() -> np.ndarray:
        hashes = [[hash(row.tobytes()) for row in reset_with_seed(simulator, slots, 0)]]
        for action in islice(generate_random_actions(family.action_space, 0), SHORT_REPLAY_STEPS):
            result = simulator.step(np.repeat(action[None], len(slots), axis=0))
            hashes.append([hash(row.tobytes()) for row in np.column_stack(result) + 0.0])
            if (is_done := result[2] | result[3]).any():
                simulator.reset(slots[is_done])
        return np.array(hashes)

    if (is_different := (compute_hashes() != compute_hashes()).any(axis=0)).any():
        _raise_replay_error(family, indices[is_different.argmax()])


def check_recorded_replay(
    family: Family, indices: list[int], simulator: Simulator, recordings: Recordings
) -> None:
    """Raise unless the used slots of `simulator`, stepped alternately, repeat `recordings`."""
    replays = [
        _generate_steps(family, index, simulator, indices.index(index)) for index in recordings
    ]
    for index, replay in zip(recordings, zip(*zip_longest(*replays), strict=True), strict=True):
        if _find_difference(recordings[index], list(filter(None, replay))):
            _raise_replay_error(family, index)


def _generate_steps(
    family: Family, index: int, simulator: Simulator, slot: int, check_global_rngs: bool = False
) -> Iterator[StepRecord]:
    """Yield random episodes of `slot`, whose seeds and actions depend only on `index`."""
    slots, total_steps = np.array([slot]), 0
    actions = generate_random_actions(family.action_space, index + 1)
    for episode in range(MAX_EPISODES):
        yield StepRecord(0, reset_with_seed(simulator, slots, index * MAX_EPISODES + episode)[0])
        rng_state = _serialize_global_rngs() if check_global_rngs else None
        for step_count, action in enumerate(islice(actions, MAX_EPISODE_STEPS), start=1):
            step = StepRecord(step_count, *(row[0] for row in simulator.step(action[None], slots)))
            yield step
            total_steps += 1
            if step.terminated or step.truncated:
                break
        if check_global_rngs and rng_state != _serialize_global_rngs():
            raise FamilyError(
                "step draws from the global generator of np.random or random, so the same seed "
                f"and actions can give two different episodes. {_SEEDING_HINT}"
            )
        if total_steps >= MIN_RECORDED_STEPS:
            return


def _serialize_global_rngs() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


def _find_difference(expected: list[StepRecord], actual: list[StepRecord]) -> str | None:
    """Name the first value that differs. Recordings of different lengths differ in a flag."""
    for expected_step, actual_step in zip(expected, actual, strict=False):
        for name in StepRecord._fields:
            if np.any(getattr(expected_step, name) != getattr(actual_step, name)):
                return f"{name} differs at step {expected_step.step_count}"
    return None


def _raise_replay_error(family: Family, index: int) -> NoReturn:
    """Find why environment `index` did not repeat an episode, and raise with that cause."""
    with closing(family.create_simulator([index])) as simulator:
        first = list(_generate_steps(family, index, simulator, 0))
        second = list(_generate_steps(family, index, simulator, 0))
    if difference := _find_difference(first, record_episodes(family, index)):
        cause = (
            f"{difference} between two new instances. {_SEEDING_HINT}, "
            "and keep no state in class attributes or globals"
        )
    elif difference := _find_difference(first, second):
        cause = (
            f"{difference} when an instance is used again, so state survives reset. Initialize "
            "all state in reset, and remove wrappers with running statistics, such as "
            "NormalizeObservation and NormalizeReward"
        )
    else:
        cause = (
            "the result depends on other instances or on the number of earlier episodes. Keep no "
            "state in class attributes or globals, and none that survives reset"
        )
    context = (family.context_texts or family.contexts)[index]
    raise FamilyError(
        f"the same seed and actions gave two different episodes in context {context}: {cause}"
    )
