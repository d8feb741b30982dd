"""Ant-v5 without contact forces, as a batched simulator."""

from collections.abc import Sequence

import mujoco
import numpy as np
from gymnasium.spaces import Box

from .locomotion import Locomotion, LocomotionConfig

HORIZON = 256
ANT_CONFIG = LocomotionConfig(
    position_size=2,
    has_gaussian_velocity=True,
    has_inclusive_ranges=True,
    main_body="torso",
    ctrl_cost_weight=0.5,
    healthy_reward=1.0,
    healthy_z_range=(0.2, 1.0),
)


class Ant(Locomotion):
    def __init__(self, models: Sequence[mujoco.MjModel], horizon: int, threads: int) -> None:
        super().__init__(models, horizon, threads, ANT_CONFIG)


def create_spaces() -> tuple[Box, Box]:
    """Return the observation space and the action space."""
    return Box(-np.inf, np.inf, (27,), np.float64), Box(-1.0, 1.0, (8,), np.float32)
