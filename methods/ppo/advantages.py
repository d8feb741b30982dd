"""Generalized advantage estimation (Schulman et al., 2016)."""

import numpy as np


def compute_advantages(
    rewards: np.ndarray,
    values: np.ndarray,
    next_values: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    discount: float,
    gae_lambda: float,
) -> np.ndarray:
    """Sum the TD errors with weights (discount x gae_lambda)^k. Arrays have shape (time, ...).

    `next_values` are the values of the next states, before any reset. They bootstrap a truncated
    episode, and are ignored where `terminated` is true.
    """
    advantages = rewards + discount * next_values * ~terminated - values
    decay = discount * gae_lambda * ~(terminated | truncated)
    for t in reversed(range(len(advantages) - 1)):
        advantages[t] += decay[t] * advantages[t + 1]
    return advantages
