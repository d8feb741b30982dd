"""Rejects a family that cannot measure adaptation."""

import re
from contextlib import closing
from itertools import islice

import numpy as np

from ..family import Family, FamilyError, format_indices
from ..simulator import DivergenceError, Simulator
from . import episode_checks
from .context_leaks import find_leaking_indices, sample_initial_observations

PROBE_STEPS = 500


def validate_family(family: Family) -> None:
    """Check that scores on `family` would measure adaptation.

    Contexts must be distinct, affect the dynamics (with `reward_only`, those or the rewards) and
    be hidden at reset. An episode must depend only on its context, seed and actions, have finite
    values, and be able to reach the horizon.

    Args:
        family: A built family. Its training and test environments are run with random actions.

    Raises:
        FamilyError: If a check fails. The message names the family and the cause.
    """
    indices = [*family.train, *family.test]
    contexts = family.contexts[indices].round(9)
    try:
        _check_distinct_contexts(family, indices, contexts)
        _check_environments(family, indices, contexts)
    except (FamilyError, DivergenceError) as error:
        raise FamilyError(f"family {family.name}: {error}") from error
    except Exception as error:
        cause = f"random actions raised {type(error).__name__}: {error}"
        raise FamilyError(f"family {family.name}: {cause}") from error


def _check_environments(family: Family, indices: list[int], contexts: np.ndarray) -> None:
    # Recorded before any other instance exists, to compare with instances in a batch.
    recorded_slots = np.array([0, len(indices) - 1])
    recordings = {
        indices[slot]: episode_checks.record_episodes(family, indices[slot])
        for slot in recorded_slots
    }
    probe_labels = _label_probe_trajectories(family, indices)
    with closing(family.create_simulator(indices)) as simulator:
        episode_checks.check_time_limits(family, indices, simulator)
        episode_checks.check_truncation(family, recordings)
        episode_checks.check_short_replay(family, indices, simulator)
        labels = probe_labels or _label_trajectories(family, simulator)
        # Exposes state that changes only after many resets, and rare non-finite initial states.
        sample_initial_observations(simulator, recorded_slots)
        episode_checks.check_recorded_replay(family, indices, simulator, recordings)
        _check_context_effect(family, contexts, *labels)
        if not family.observable_context and (leaking_indices := find_leaking_indices(simulator)):
            raise FamilyError(
                f"the observation reveals the context at reset, at "
                f"{format_indices(leaking_indices)}, so a method needs no adaptation. Remove "
                "those values from the observation, or opt in with observable_context=True "
                "(in a suite file, observable_context = true)"
            )


def _check_context_effect(
    family: Family, contexts: np.ndarray, labels: np.ndarray, reward_labels: np.ndarray
) -> None:
    """Raise if the context, or a part of it, changes none of the trajectories' `labels`."""
    subject = "the dynamics or the rewards" if family.reward_only else "the dynamics"
    evidence = f"{PROBE_STEPS} random steps gave the same observations"
    compared_labels = reward_labels if family.reward_only else labels
    reward_hint = (
        ", and only the rewards differ. To accept that, opt in with reward_only=True "
        "(in a suite file, reward_only = true)"
    )
    if not compared_labels.any():
        raise FamilyError(
            f"the context has no effect on {subject}, or reset overwrites it: {evidence} in "
            f"every environment{reward_hint if reward_labels.any() else ''}"
        )
    for name, columns in _group_columns(family.context_names).items():
        other_labels = _label_rows(np.delete(contexts, columns, axis=1))
        last_label = other_labels.max()
        is_varied_alone = last_label + 1 < len(contexts)
        if is_varied_alone and _label_rows(other_labels, compared_labels).max() == last_label:
            rewards_differ = _label_rows(other_labels, reward_labels).max() > last_label
            raise FamilyError(
                f"{name} has no effect on {subject}: {evidence} in environments that "
                f"differ in it alone{reward_hint if rewards_differ else ''}"
            )


def _group_columns(names: tuple[str, ...]) -> dict[str, list[int]]:
    """Return the column indices of each top-level field of the context, and of each column.

    The columns of a one-hot encoding or of an angle change together, so none is varied alone.
    """
    groups: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        groups.setdefault(re.split(r"[.=]", name)[0], []).append(column)
    return groups | {name: [column] for column, name in enumerate(names)}


def _check_distinct_contexts(family: Family, indices: list[int], contexts: np.ndarray) -> None:
    first_rows: dict[int, int] = {}
    for row, group in enumerate(_label_rows(contexts).tolist()):
        if (first_row := first_rows.setdefault(group, row)) != row:
            is_across_splits = first_row < len(family.train) <= row
            cause = "train and test overlap" if is_across_splits else "a context repeats"
            context = (family.context_texts or family.contexts)[indices[row]]
            raise FamilyError(
                f"{cause}: environments {indices[first_row]} and {indices[row]} "
                f"have the same context {context}"
            )


def _label_probe_trajectories(
    family: Family, indices: list[int]
) -> tuple[np.ndarray, np.ndarray] | None:
    if family.build_probe is None:
        return None
    with closing(family.build_probe(indices, family.horizon, 1)) as simulator:
        return _label_trajectories(family, simulator)


def _label_trajectories(family: Family, simulator: Simulator) -> tuple[np.ndarray, np.ndarray]:
    """Return one label per slot, equal for equal trajectories: without rewards, then with them.

    Every slot takes the same random actions from the same seed, until all labels are distinct.
    """
    slots = np.arange(len(simulator.elapsed))
    labels, reward_labels = np.zeros((2, len(slots)), np.int64)
    episode_checks.reset_with_seed(simulator, slots, 0)
    actions = episode_checks.generate_random_actions(family.action_space, 0)
    for action in islice(actions, PROBE_STEPS):
        obs, reward, *done_flags = simulator.step(np.repeat(action[None], len(slots), axis=0))
        labels = _label_rows(labels, obs, *done_flags)
        reward_labels = _label_rows(reward_labels, labels, reward)
        if (reward_labels if family.reward_only else labels).max() + 1 == len(slots):
            break
        if (is_done := np.any(done_flags, axis=0)).any():
            simulator.reset(slots[is_done])
    return labels, reward_labels


def _label_rows(*columns: np.ndarray) -> np.ndarray:
    """Return a zero-based label for each row of the stacked `columns`, equal for equal rows."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()
