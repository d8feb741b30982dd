"""Conversion between an environment's actions and a network's."""

import numpy as np
from gymnasium.spaces import Discrete

from adaptbench.benchmark import Task


class Actions:
    """Converts actions between the environment's representation and a network's.

    A network's Box actions are scaled so that the bounds are -1 and 1; a dimension without two
    distinct finite bounds is not scaled. Its Discrete actions are one-hot vectors.

    Args:
        task: Supplies the action space, a one-dimensional `Box` or a `Discrete`.

    Attributes:
        discrete: Whether the action space is `Discrete`.
        size: The length of a network's action: the Box's dimension, or the number of choices.
    """

    def __init__(self, task: Task) -> None:
        space = task.action_space
        self.discrete = isinstance(space, Discrete)
        if isinstance(space, Discrete):
            self.size = int(space.n)
            return
        self.size, self._low, self._high = space.shape[0], space.low, space.high
        bounded = space.bounded_below & space.bounded_above & (space.low < space.high)
        low, high = np.where(bounded, space.low, -1.0), np.where(bounded, space.high, 1.0)
        self._center, self._radius = (high + low) / 2, (high - low) / 2

    def to_env(self, scaled: np.ndarray) -> np.ndarray:
        """Convert a network's actions to the environment's.

        Args:
            scaled: Scaled actions, or one-hot vectors or logits. Shape: (..., size).

        Returns:
            For a Box, actions clipped to its bounds, of shape (..., size). For a Discrete, the
            index of each row's maximum, of shape (...).
        """
        if self.discrete:
            return scaled.argmax(axis=-1)
        return np.minimum(np.maximum(scaled * self._radius + self._center, self._low), self._high)

    def from_env(self, actions: np.ndarray) -> np.ndarray:
        """Convert the environment's actions, such as `Step.action`, to a network's.

        Args:
            actions: Shape: (..., size) for a Box, or (...) for a Discrete.

        Returns:
            Scaled actions or one-hot vectors. Shape: (..., size).
        """
        if self.discrete:
            return np.equal(actions[..., None], np.arange(self.size)).astype(np.float32)
        return (actions - self._center) / self._radius
