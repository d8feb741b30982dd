"""Runs contexts on a batched robot."""

from collections.abc import Sequence

import mujoco
import numpy as np

from ...simulator import Rows, Simulator, Transition, draw_reset_seed
from ..robots.gymnasium_robots import RobotFactory
from ..robots.locomotion import Locomotion
from .effects import (
    REWARD_PARAMETERS,
    STEP_PARAMETERS,
    SWITCH_STEP,
    Context,
    StepEffects,
    create_models,
    split_phases,
)


class VariedSimulator(Simulator):
    """Slot i runs `contexts[i]`, and equals `VariedEnv` given the same generator and actions."""

    def __init__(
        self,
        create_robot: RobotFactory,
        stock_model: mujoco.MjModel,
        effects: StepEffects,
        contexts: Sequence[Context],
        horizon: int,
        threads: int,
    ) -> None:
        super().__init__(len(contexts), horizon)
        phases = [phase for context in contexts for phase in split_phases(context)]
        # Slot i has the items 2 * i before its switch, and 2 * i + 1 after it.
        self._models = create_models(stock_model, phases)
        self._values = {
            parameter: np.array([phase[parameter] for phase in phases])
            for parameter in STEP_PARAMETERS
            if parameter in phases[0]
        }
        self._phase_indices = 2 * np.arange(len(contexts))
        has_switch = SWITCH_STEP in contexts[0]
        self._switch_steps = (
            np.array([item[SWITCH_STEP] for item in contexts]) if has_switch else None
        )
        self._has_target = any(parameter in self._values for parameter in REWARD_PARAMETERS)
        self._effects = effects
        self._robot = create_robot(self._models[::2], horizon, threads)
        self.fps = self._robot.fps

    def render(self, slot: int = 0) -> np.ndarray:
        return self._robot.render(slot)

    def close(self) -> None:
        self._robot.close()

    def _get_reset_rng(self, slot: int) -> np.random.Generator:
        return self.rngs[slot]

    def _reset(self, slots: np.ndarray) -> np.ndarray:
        self._update_phases()
        for slot in slots.tolist():
            self._robot.rngs[slot] = self._get_reset_rng(slot)
        return self._robot.reset(slots)

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        self._update_phases()
        values = {name: array[self._phase_indices[rows]] for name, array in self._values.items()}
        # This simulator counts the steps and truncates the episodes, so the robot need not.
        obs, reward, terminated, truncated = self._robot._step(
            self._effects.transform_actions(actions, values), rows
        )
        if self._has_target:
            assert isinstance(self._robot, Locomotion)
            reward += self._effects.compute_reward_change(self._robot.velocity, values)
        return obs, reward, terminated, truncated

    def _update_phases(self) -> None:
        if self._switch_steps is None:
            return
        indices = 2 * np.arange(len(self.elapsed)) + (self.elapsed > self._switch_steps)
        if (indices != self._phase_indices).any():
            self._phase_indices = indices
            self._robot.set_models([self._models[index] for index in indices.tolist()])


class GymCompatibleSimulator(VariedSimulator):
    """Seeds episodes and converts actions as `GymSimulator` does, so both give the same returns."""

    def _get_reset_rng(self, slot: int) -> np.random.Generator:
        return np.random.default_rng(draw_reset_seed(self.rngs[slot]))

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        space = self._effects.action_space
        return super()._step(actions.clip(space.low, space.high).astype(space.dtype), rows)
