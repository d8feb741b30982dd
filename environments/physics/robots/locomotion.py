"""Gymnasium's robots that are rewarded for their velocity along x, as one batched simulator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from ...simulator import Rows, Transition
from .robot_simulator import RobotSimulator

Interval = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class LocomotionConfig:
    """What distinguishes the robots. Names that Gymnasium's constructors have mean the same here.

    Attributes:
        position_size: The number of horizontal coordinates that start `qpos`, before the height.
        has_gaussian_velocity: Whether the initial velocity is Gaussian rather than uniform.
        max_observed_velocity: Observed velocities are clipped to this magnitude.
        main_body: The body whose position gives the velocity, or None to use `qpos`.
        has_inclusive_ranges: Whether the healthy ranges include their bounds.
    """

    position_size: int
    has_gaussian_velocity: bool = False
    max_observed_velocity: float = math.inf
    has_inclusive_ranges: bool = False
    frame_skip: int = 5
    reset_noise_scale: float = 0.1
    exclude_current_positions_from_observation: bool = True
    main_body: int | str | None = None
    forward_reward_weight: float = 1.0
    ctrl_cost_weight: float
    healthy_reward: float = 0.0
    terminate_when_unhealthy: bool = True
    healthy_z_range: Interval | None = None
    healthy_angle_range: Interval | None = None
    healthy_state_range: Interval | None = None


class Locomotion(RobotSimulator):
    """HalfCheetah, Hopper, Walker2d, Swimmer, or Ant without contact forces.

    Attributes:
        velocity: The horizontal velocity in the last step, shape (row_count, position_size).
    """

    def __init__(
        self, models: Sequence[mujoco.MjModel], horizon: int, threads: int, config: LocomotionConfig
    ) -> None:
        self._config = config
        super().__init__(models, horizon, threads, config.frame_skip)
        # A body's position is derived, so the batch's state does not determine it in a copy.
        self._previous_position = np.zeros((len(models), config.position_size))
        self.velocity = self._previous_position.copy()

    def _create_batch(self) -> None:
        super()._create_batch()
        body = self._config.main_body
        position = self._qpos if body is None else self.batch.body(body).xpos
        self._position = position[:, : self._config.position_size]

    def _randomize_state(
        self, rng: np.random.Generator, qpos: np.ndarray, qvel: np.ndarray
    ) -> None:
        scale = self._config.reset_noise_scale
        qpos += rng.uniform(-scale, scale, len(qpos))
        if self._config.has_gaussian_velocity:
            qvel[:] = scale * rng.standard_normal(len(qvel))
        else:
            qvel[:] = rng.uniform(-scale, scale, len(qvel))

    def _reset(self, slots: np.ndarray) -> np.ndarray:
        obs = super()._reset(slots)
        self._previous_position[slots] = self._position[slots]
        return obs

    def _get_observations(self, rows: Rows) -> np.ndarray:
        config, qvel = self._config, self._qvel[rows]
        if (limit := config.max_observed_velocity) < math.inf:
            qvel = qvel.clip(-limit, limit)
        start = config.position_size if config.exclude_current_positions_from_observation else 0
        return np.concatenate((self._qpos[rows, start:], qvel), axis=1)

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        config = self._config
        self._step_physics(actions, rows)
        position = self._position[rows]
        self.velocity = (position - self._previous_position[rows]) / self._dt
        self._previous_position[rows] = position
        reward = config.forward_reward_weight * self.velocity[:, 0]
        terminated, truncated = np.zeros((2, len(reward)), bool)
        if config.healthy_z_range is not None:
            is_healthy = self._check_health(rows)
            reward += config.healthy_reward * is_healthy
            if config.terminate_when_unhealthy:
                terminated = ~is_healthy
        reward -= config.ctrl_cost_weight * np.square(actions).sum(axis=1)
        return self._get_observations(rows), reward, terminated, truncated

    def _check_health(self, rows: Rows) -> np.ndarray:
        config, qpos = self._config, self._qpos[rows]
        is_below = np.less_equal if config.has_inclusive_ranges else np.less

        def is_within(values: np.ndarray, bounds: Interval | None) -> np.ndarray:
            assert bounds is not None
            return np.asarray(is_below(bounds[0], values) & is_below(values, bounds[1]))

        is_healthy = is_within(qpos[:, config.position_size], config.healthy_z_range)
        if config.healthy_angle_range is not None:
            is_healthy &= is_within(qpos[:, 2], config.healthy_angle_range)
        if config.healthy_state_range is not None:
            state = np.concatenate((qpos[:, 2:], self._qvel[rows]), axis=1)
            is_healthy &= is_within(state, config.healthy_state_range).all(axis=1)
        return is_healthy
