"""Swimmer-v5 as a batched simulator."""

from collections.abc import Sequence

import mujoco
import numpy as np
from gymnasium.spaces import Box

from ...simulator import Rows, Transition, rotate_actions
from .locomotion import Locomotion, LocomotionConfig

HORIZON = 1000
SWIMMER_CONFIG = LocomotionConfig(position_size=2, ctrl_cost_weight=1e-4)


class Swimmer(Locomotion):
    """With `motor_angles`, slot i's clipped action is rotated by `motor_angles[i]`."""

    def __init__(
        self,
        models: Sequence[mujoco.MjModel],
        horizon: int,
        threads: int,
        motor_angles: np.ndarray | None = None,
    ) -> None:
        super().__init__(models, horizon, threads, SWIMMER_CONFIG)
        self._rotations = None if motor_angles is None else np.exp(1j * motor_angles)

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        if self._rotations is not None:
            actions = rotate_actions(actions.clip(-1, 1), self._rotations[rows])
        return super()._step(actions, rows)


def create_spaces() -> tuple[Box, Box]:
    """Return the observation space and the action space."""
    return Box(-np.inf, np.inf, (8,), np.float64), Box(-1.0, 1.0, (2,), np.float32)
