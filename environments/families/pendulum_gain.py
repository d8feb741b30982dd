"""Gymnasium's Pendulum-v1, where a hidden signed gain multiplies the torque."""

import numpy as np
from gymnasium.spaces import Box

from ..family import Family, FamilyOptions
from ..physics.planar_simulator import PlanarSimulator
from ..simulator import Rows, Transition
lazy from ..physics.path_view import PathView

GAINS = np.r_[-15:-5, 6:16] / 10
GRAVITY = 10.0
MAX_SPEED = 8.0
MAX_TORQUE = 2.0
MAX_INITIAL_STATE = np.array([np.pi, 1.0])
DT = 0.05
HORIZON = 200


class Pendulum(PlanarSimulator):
    """A rod of unit mass and length, upright at angle 0. Slot i has torque gain `gains[i]`."""

    def __init__(self, gains: np.ndarray, horizon: int) -> None:
        super().__init__(len(gains), horizon)
        self._gains = gains
        self._angle, self._speed = np.zeros((2, len(gains)))

    def _create_view(self, slot: int) -> PathView:
        view = PathView(0j, 2.6, linewidth=6, solid_capstyle="round")
        view.axes.plot([0, 0], [0, 1.1], ":", color="0.65")
        view.axes.text(0, 1.15, "upright", ha="center")
        view.axes.text(-1.2, -1.2, f"gain {self._gains[slot]:+.1f}")
        return view

    def _get_rendered_points(self, slot: int) -> tuple[complex, complex]:
        return 1j * np.exp(1j * self._angle[slot]), 0j

    def _get_observations(self, rows: Rows) -> np.ndarray:
        angle = self._angle[rows]
        return np.stack([np.cos(angle), np.sin(angle), self._speed[rows]], axis=1)

    def _reset(self, slots: np.ndarray) -> np.ndarray:
        states = self._sample_uniform(slots, -MAX_INITIAL_STATE, MAX_INITIAL_STATE)
        self._angle[slots], self._speed[slots] = states.T
        return self._get_observations(slots)

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        command = np.asarray(actions, np.float64)[:, 0].clip(-MAX_TORQUE, MAX_TORQUE)
        angle, speed = self._angle[rows], self._speed[rows]
        # The cost is on the command, not the torque, so the reward function is context-free.
        cost = ((angle + np.pi) % (2 * np.pi) - np.pi) ** 2 + 0.1 * speed**2 + 0.001 * command**2
        acceleration = 1.5 * GRAVITY * np.sin(angle) + 3 * (self._gains[rows] * command)
        speed = (speed + acceleration * DT).clip(-MAX_SPEED, MAX_SPEED)
        self._angle[rows], self._speed[rows] = angle + speed * DT, speed
        terminated, truncated = np.zeros((2, len(cost)), bool)
        return self._get_observations(rows), -cost, terminated, truncated


def build_family(name: str, options: FamilyOptions) -> Family:
    options.reject_circle_options(name)
    test = range(3, len(GAINS), 4)
    max_observation = np.array([1.0, 1.0, MAX_SPEED])
    return Family(
        name=name,
        version="0",
        contexts=GAINS[:, None],
        train=tuple(index for index in range(len(GAINS)) if index not in test),
        test=tuple(test),
        validation=(1, 5, 13, 17),  # gains -1.4, -1.0, 0.9 and 1.3
        observation_space=Box(-max_observation, max_observation, dtype=np.float64),
        action_space=Box(-MAX_TORQUE, MAX_TORQUE, (1,), np.float32),
        horizon=HORIZON,
        build=lambda indices, horizon, _threads: Pendulum(GAINS[list(indices)], horizon),
    )
