"""The built-in families as Gymnasium environments, on the benchmark's simulators."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from ..family import Family, FamilyError, FamilyOptions, Physics
from ..registry import FAMILY_REGISTRY, build_builtin_family
from ..simulator import Simulator
from .vector import SimulatorVectorEnv


def _build_family(
    name: str, physics: Physics, n_envs: int | None, time_limit: int | None
) -> Family:
    family = build_builtin_family(name, FamilyOptions(physics=physics, n_envs=n_envs))
    return replace(family, horizon=sys.maxsize if time_limit in (None, -1) else time_limit)


class FamilyEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """Environment `index` of a family. As usual, `gymnasium.make` adds the time limit."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": Simulator.fps}  # noqa: RUF012

    def __init__(
        self,
        family: str,
        index: int = 0,
        physics: Physics = "rk4",
        n_envs: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        definition = _build_family(family, physics, n_envs, None)
        self.observation_space = definition.observation_space
        self.action_space = definition.action_space  # type: ignore[assignment]
        self.render_mode = render_mode
        self._simulator = definition.create_simulator([index])
        self.metadata = self.metadata | {"render_fps": self._simulator.fps}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._simulator.rngs[0] = self.np_random
        return self._simulator.reset(np.array([0]))[0], {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != self.action_space.shape:
            raise ValueError(
                f"an action must have shape {self.action_space.shape}, not {np.shape(action)}"
            )
        obs, reward, terminated, truncated = self._simulator.step(np.asarray(action)[None])
        return obs[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def render(self) -> Any:
        return self._simulator.render() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._simulator.close()


def make_vector_env(
    num_envs: int,
    family: str,
    index: int | Sequence[int] = 0,
    physics: Physics = "rk4",
    n_envs: int | None = None,
    max_episode_steps: int | None = None,
    threads: int = 1,
    autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
    render_mode: str | None = None,
) -> SimulatorVectorEnv:
    """Entry point of `gymnasium.make_vec`. `index` is one integer, or one per slot."""
    if np.shape(index) not in ((), (num_envs,)):
        raise FamilyError(f"index must be an integer or a sequence of length num_envs={num_envs}")
    definition = _build_family(family, physics, n_envs, max_episode_steps)
    simulator = definition.create_simulator(np.broadcast_to(index, num_envs).tolist(), threads)
    spaces = definition.observation_space, definition.action_space
    return SimulatorVectorEnv(simulator, *spaces, autoreset_mode, render_mode)


def register_envs() -> None:
    """Register every built-in family with Gymnasium."""
    for name, entry in FAMILY_REGISTRY.items():
        gymnasium.register(
            entry.gymnasium_id,
            entry_point=f"{__name__}:FamilyEnv",
            vector_entry_point=f"{__name__}:make_vector_env",
            max_episode_steps=entry.time_limit,
            kwargs={"family": name, "physics": entry.physics},
        )
