"""Reacher-v5 as a batched simulator."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from ...simulator import Rows, Transition
from .robot_simulator import RobotSimulator

POSITION_NOISE = 0.1
VELOCITY_NOISE = 0.005
TARGET_RADIUS = 0.2


@dataclass(frozen=True)
class ReacherConfig:
    """The arguments of Gymnasium's constructor."""

    frame_skip: int = 2
    reward_dist_weight: float = 1.0
    reward_control_weight: float = 1.0


class Reacher(RobotSimulator):
    """`qpos` holds the arm's two angles, then the target's position."""

    def __init__(
        self, models: Sequence[mujoco.MjModel], horizon: int, threads: int, config: ReacherConfig
    ) -> None:
        self._config = config
        super().__init__(models, horizon, threads, config.frame_skip)

    def _create_batch(self) -> None:
        super()._create_batch()
        self._fingertip = self.batch.body("fingertip").xpos
        self._target = self.batch.body("target").xpos

    def _randomize_state(
        self, rng: np.random.Generator, qpos: np.ndarray, qvel: np.ndarray
    ) -> None:
        qpos += rng.uniform(-POSITION_NOISE, POSITION_NOISE, len(qpos))
        while True:
            qpos[-2:] = rng.uniform(-TARGET_RADIUS, TARGET_RADIUS, 2)
            if np.linalg.norm(qpos[-2:]) < TARGET_RADIUS:
                break
        qvel[:-2] = rng.uniform(-VELOCITY_NOISE, VELOCITY_NOISE, len(qvel))[:-2]

    def _get_observations(self, rows: Rows) -> np.ndarray:
        qpos = self._qpos[rows]
        offset = self._fingertip[rows, :2] - self._target[rows, :2]
        parts = np.cos(qpos[:, :2]), np.sin(qpos[:, :2]), qpos[:, 2:], self._qvel[rows, :2], offset
        return np.concatenate(parts, axis=1)

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        self._step_physics(actions, rows)
        distance = np.linalg.norm(self._fingertip[rows] - self._target[rows], axis=1)
        control_cost = self._config.reward_control_weight * np.square(actions).sum(axis=1)
        reward = -self._config.reward_dist_weight * distance - control_cost
        terminated, truncated = np.zeros((2, len(reward)), bool)
        return self._get_observations(rows), reward, terminated, truncated
