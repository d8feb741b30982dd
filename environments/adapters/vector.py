"""A simulator as a Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..simulator import Simulator

VectorStep = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]


class SimulatorVectorEnv(VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """A simulator as a Gymnasium `VectorEnv`.

    In the default mode, a slot is reset in the step that ends its episode. On such a step,
    `info["final_obs"]` has one row per slot, valid where `info["_final_obs"]` is true, and
    `info["final_info"]` is an empty dict. On every other step `info` is empty.

    Args:
        simulator: The batch of environments.
        observation_space: The observation space of one slot.
        action_space: The action space of one slot.
        autoreset_mode: A Gymnasium `AutoresetMode`, or its value.
        render_mode: None or "rgb_array".

    Raises:
        ValueError: If `autoreset_mode` or `render_mode` is unsupported.
    """

    def __init__(
        self,
        simulator: Simulator,
        observation_space: Box,
        action_space: Box | Discrete,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode must be None or 'rgb_array', not {render_mode!r}")
        modes = [mode.value for mode in AutoresetMode]
        if autoreset_mode not in (*AutoresetMode, *modes):
            raise ValueError(f"autoreset_mode must be one of {modes}, not {autoreset_mode!r}")
        self._simulator = simulator
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.render_mode = render_mode
        self.metadata = {
            "autoreset_mode": self.autoreset_mode,
            "render_modes": ["rgb_array"],
            "render_fps": simulator.fps,
        }
        self.num_envs = len(simulator.elapsed)
        self.single_observation_space = observation_space
        self.single_action_space = action_space
        self.observation_space = batch_space(observation_space, self.num_envs)
        self.action_space = batch_space(action_space, self.num_envs)
        self._is_same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        self._observations = np.zeros((self.num_envs, *observation_space.shape))
        self._needs_reset = np.zeros(self.num_envs, bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Restart the slots of `options["reset_mask"]`, by default all.

        As in Gymnasium, slot i is seeded with `seed + i`, or with `seed[i]` unless that is None.
        """
        mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise ValueError(
                f"reset_mask must be a boolean array of shape ({self.num_envs},) "
                f"with at least one True, not {mask!r}"
            )
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + self.num_envs)
        slots = np.flatnonzero(mask)
        if seed is not None:
            if len(seed) != self.num_envs:
                raise ValueError(f"seed must have num_envs={self.num_envs} items, not {len(seed)}")
            for slot in slots.tolist():
                if seed[slot] is not None:
                    self._simulator.rngs[slot] = np.random.default_rng(seed[slot])
        self._observations[slots] = self._simulator.reset(slots)
        self._needs_reset[slots] = False
        return self._observations.copy(), {}

    def step(self, actions: np.ndarray) -> VectorStep:
        actions = np.asarray(actions)
        if actions.shape != (expected_shape := self.action_space.shape):
            raise ValueError(f"actions must have shape {expected_shape}, not {actions.shape}")
        if not self._is_same_step:
            return self._step_with_deferred_reset(actions)
        obs, reward, terminated, truncated = self._simulator.step(actions)
        done = terminated | truncated
        (slots,) = done.nonzero()
        info = {}
        if len(slots):
            info = {
                "final_obs": obs.copy(),
                "_final_obs": done,
                "final_info": {},
                "_final_info": done.copy(),
            }
            obs[slots] = self._simulator.reset(slots)
        self._observations = obs.copy()
        return obs, reward, terminated, truncated, info

    def render(self) -> Any:
        """Return a frame for each slot, or None for each if there is no `render_mode`."""
        return tuple(
            self._simulator.render(slot) if self.render_mode else None
            for slot in range(self.num_envs)
        )

    def close_extras(self, **kwargs: Any) -> None:
        self._simulator.close()

    def _step_with_deferred_reset(self, actions: np.ndarray) -> VectorStep:
        """A slot whose episode ended in the previous step is reset, and its action is ignored."""
        finished, running = np.flatnonzero(self._needs_reset), np.flatnonzero(~self._needs_reset)
        if len(finished):
            if self.autoreset_mode is AutoresetMode.DISABLED:
                raise RuntimeError(
                    f"autoreset is disabled and the episodes of slots {finished.tolist()} have "
                    "ended: call reset with options['reset_mask'] before step"
                )
            self._observations[finished] = self._simulator.reset(finished)
        reward = np.zeros(self.num_envs)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        if len(running):
            result = self._simulator.step(actions[running], running)
            outputs = self._observations, reward, terminated, truncated
            for output, values in zip(outputs, result, strict=True):
                output[running] = values
        self._needs_reset = terminated | truncated
        return self._observations.copy(), reward, terminated, truncated, {}
