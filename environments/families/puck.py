"""A puck that is launched from a small zone and coasts to a target, under hidden drag and tilt.

Positions, velocities and thrust are complex numbers.
"""

import numpy as np
from gymnasium.spaces import Box

from ..family import Family, FamilyOptions
from ..physics.planar_simulator import PlanarSimulator
from ..simulator import Rows, Transition
lazy from ..physics.path_view import PathView

THRUST = 16.0
THRUST_RADIUS = 0.5
BASE_DRAG = 1.2
MAX_TILT = 0.5
TARGET_LOW, TARGET_HIGH = np.array([[1.3, -0.4], [1.8, 0.4]])
DT = 0.05
HORIZON = 60


class Puck(PlanarSimulator):
    """Slot i has the drag exponent `contexts[i, 0]` and the relative tilt `contexts[i, 1]`."""

    def __init__(self, contexts: np.ndarray, horizon: int) -> None:
        super().__init__(len(contexts), horizon)
        self._drag = BASE_DRAG * 2 ** contexts[:, 0]
        self._tilt = 1j * MAX_TILT * contexts[:, 1]
        self._state = np.zeros((len(contexts), 3), complex)  # position, velocity, target

    def _create_view(self, slot: int) -> PathView:
        view = PathView(1.2 + 0j, 4.0, linestyle=":", marker="*", markersize=14, markevery=[0])
        zone = THRUST_RADIUS * np.exp(2j * np.pi * np.linspace(0, 1, 100))
        view.axes.fill(zone.real, zone.imag, color="0.9")
        view.axes.text(0, -THRUST_RADIUS - 0.15, "thrust zone", ha="center")
        view.axes.text(
            -0.65, -1.85, f"drag {self._drag[slot]:.2f}, tilt {self._tilt[slot].imag:+z.2f}"
        )
        return view

    def _get_rendered_points(self, slot: int) -> tuple[complex, complex]:
        return self._state[slot, 0], self._state[slot, 2]

    def _reset(self, slots: np.ndarray) -> np.ndarray:
        obs = np.zeros((len(slots), 6))
        obs[:, 4:] = self._sample_uniform(slots, TARGET_LOW, TARGET_HIGH)
        self._state[slots] = obs.view(np.complex128)
        return obs

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        command = np.ascontiguousarray(actions, np.float64).clip(-1, 1).view(np.complex128)[:, 0]
        state = self._state[rows].copy()
        position, velocity, target = state.T
        thrust = THRUST * (np.abs(position) < THRUST_RADIUS) * command
        velocity += DT * (
            thrust - self._drag[rows] * velocity + self._tilt[rows] * np.abs(velocity)
        )
        position += DT * velocity
        self._state[rows] = state
        terminated, truncated = np.zeros((2, len(state)), bool)
        return state.view(np.float64), np.exp(-3 * np.abs(position - target)), terminated, truncated


def build_family(name: str, options: FamilyOptions) -> Family:
    options.reject_circle_options(name)
    # Unlike `Generator`, `RandomState` gives the same samples in every NumPy version.
    contexts = np.random.RandomState(0).uniform(-1, 1, (40, 2))
    return Family(
        name=name,
        version="0",
        contexts=contexts,
        train=tuple(range(30)),
        test=tuple(range(30, 40)),
        validation=tuple(range(22, 30)),
        observation_space=Box(-np.inf, np.inf, (6,), np.float64),
        action_space=Box(-1.0, 1.0, (2,), np.float32),
        horizon=HORIZON,
        build=lambda indices, horizon, _threads: Puck(contexts[list(indices)], horizon),
        context_names=("drag", "tilt"),
    )
