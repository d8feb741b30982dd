"""Detects observations from which the context can be read before any action is taken."""

import numpy as np

from ..simulator import Simulator
from .episode_checks import reset_with_seed

SEED_COUNT = 32
MIN_ACCURACY = 0.95


def sample_initial_observations(simulator: Simulator, slots: np.ndarray) -> np.ndarray:
    """Return (slots, SEED_COUNT, observation), with the same seeds in every slot."""
    return np.stack([reset_with_seed(simulator, slots, seed) for seed in range(SEED_COUNT)], axis=1)


def find_leaking_indices(simulator: Simulator) -> list[int]:
    """Return the observation indices whose value at reset tells two slots' contexts apart.

    An index that depends on the context by less than it varies between seeds is not returned,
    because a policy does not know the seed.
    """
    observations = reset_with_seed(simulator, np.arange(len(simulator.elapsed)), 0)
    # Each index is tested on the two slots in which it differs most.
    slot_pairs = np.column_stack([observations.argmin(axis=0), observations.argmax(axis=0)])
    is_varying = np.ptp(observations, axis=0) > 0
    leaking_indices = []
    for pair in np.unique(slot_pairs[is_varying], axis=0):
        samples = sample_initial_observations(simulator, np.sort(pair))
        leaking_indices += [
            index
            for index in np.flatnonzero((slot_pairs == pair).all(axis=1)).tolist()
            if _compute_classifier_accuracy(samples[:, :, index]) >= MIN_ACCURACY
        ]
    return sorted(leaking_indices)


def _compute_classifier_accuracy(values: np.ndarray) -> float:
    """Classify each of `values` (2 contexts, seeds) by its nearest neighbor from another seed.

    A tie, up to rounding error, counts as a misclassification.
    """
    same_seed_penalty = np.diag(np.full(values.shape[1], np.inf))

    def compute_nearest_distance(neighbors: np.ndarray) -> np.ndarray:
        distances: np.ndarray = abs(values[:, :, None] - neighbors[:, None, :])
        distances += same_seed_penalty
        return distances.min(axis=2)

    same_distance, other_distance = map(compute_nearest_distance, (values, values[::-1]))
    tolerance = 1e-12 + 1e-9 * np.abs(values).max()
    return float(np.mean(same_distance + tolerance < other_distance))
