"""The base class of the NumPy simulators, which render with Matplotlib."""

from abc import abstractmethod
from typing import Any

import numpy as np

from ..simulator import Simulator
lazy from .path_view import PathView


class PlanarSimulator(Simulator):
    """A simulator that renders each slot as the path of one point in the plane."""

    def __init__(self, n_slots: int, horizon: int) -> None:
        super().__init__(n_slots, horizon)
        self._views: dict[int, PathView] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_views": {}}

    def render(self, slot: int = 0) -> np.ndarray:
        """Render the background, and the path through every position that has been rendered."""
        if slot not in self._views:
            self._views[slot] = self._create_view(slot)
        position, linked_point = self._get_rendered_points(slot)
        return self._views[slot].render_frame(position, int(self.elapsed[slot]), linked_point)

    def _sample_uniform(self, slots: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return `rng.uniform(low, high)` of each slot's generator, without its argument checks."""
        samples = np.array([self.rngs[slot].random(len(low)) for slot in slots.tolist()])
        return low + (high - low) * samples.reshape(-1, len(low))

    @abstractmethod
    def _create_view(self, slot: int) -> PathView: ...

    @abstractmethod
    def _get_rendered_points(self, slot: int) -> tuple[complex, complex | None]:
        """Return the `position` and `linked_point` of `PathView.render_frame`."""
