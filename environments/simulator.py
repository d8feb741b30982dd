"""The interface of batched physics, which every environment runs on."""

from abc import ABC, abstractmethod

import numpy as np

Rows = slice | np.ndarray
"""The slots that a step advances: `ALL_ROWS`, or an array of sorted slot indices."""

Transition = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""(observations, rewards, terminated, truncated), in arrays that the caller may keep."""

ALL_ROWS = slice(None)


class DivergenceError(RuntimeError):
    """The simulation became unstable or returned a non-finite value."""


class Simulator(ABC):
    """A batch of independent environments, one per slot, with no automatic reset.

    Args:
        n_slots: The number of environments.
        horizon: The step count at which an episode is truncated.

    Attributes:
        fps: Steps per simulated second.
        horizon: The step count at which an episode is truncated.
        elapsed: The step count of each slot's episode, shape (n_slots,).
        rngs: Each slot's generator of initial states. The caller may replace them.
    """

    fps: float = 20

    def __init__(self, n_slots: int, horizon: int) -> None:
        self.horizon = horizon
        self.elapsed = np.zeros(n_slots, np.int64)
        self.rngs = np.random.default_rng().spawn(n_slots)

    def reset(self, slots: np.ndarray) -> np.ndarray:
        """Start a new episode in each of `slots`.

        Args:
            slots: Sorted slot indices.

        Returns:
            The initial observations, shape (len(slots), observation_dim).
        """
        self.elapsed[slots] = 0
        return self._reset(slots)

    def step(self, actions: np.ndarray, rows: Rows = ALL_ROWS) -> Transition:
        """Advance `rows` by one step.

        Args:
            actions: Shape (row_count, action_dim), or (row_count,) for discrete actions.
            rows: The slots to advance.

        Returns:
            Observations of shape (row_count, observation_dim), then rewards, terminated and
            truncated, each of shape (row_count,). A terminated episode is never also truncated.

        Raises:
            DivergenceError: If the simulation became unstable.
        """
        self.elapsed[rows] += 1
        obs, reward, terminated, truncated = self._step(actions, rows)
        is_at_horizon = self.elapsed[rows] >= self.horizon
        return obs, reward, terminated, (truncated | is_at_horizon) & ~terminated

    def render(self, slot: int = 0) -> np.ndarray:
        """Return an RGB frame of `slot`, as uint8 of shape (height, width, 3)."""
        raise NotImplementedError(f"{type(self).__name__} does not support rendering")

    def close(self) -> None:  # noqa: B027
        """Release renderers and environments."""

    @abstractmethod
    def _reset(self, slots: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _step(self, actions: np.ndarray, rows: Rows) -> Transition: ...


def rotate_actions(actions: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """Rotate `actions` (n, 2) counterclockwise by `rotations`, unit complex numbers (n,)."""
    complex_actions = np.ascontiguousarray(actions, np.float64).view(np.complex128)
    return (complex_actions * rotations[:, None]).view(np.float64)


def draw_reset_seed(rng: np.random.Generator) -> int:
    """Draw the `seed` of a Gymnasium environment's `reset` from a slot's generator."""
    return int(rng.integers(2**31))
