"""Stable-Baselines3 and SBX with our learner's settings and physics. Prints steps a second.

A peer trains an ensemble's policies one after another, so its rate is that of one. Its set-up,
its first update and JAX's compilation are left out of the time.
"""

import sys
import time
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np
from ours import EPOCHS, HIDDEN, LOG_STD, MINIBATCH, ROLLOUT, SLOTS, make_envs
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from adaptbench.environments.families.ant_wind import VISCOSITY, WIND
from adaptbench.environments.families.swimmer import CURRENT


class BatchedVecEnv(VecEnv):
    """Our batched environments, which are faster than a peer's own loop over single ones."""

    def __init__(self, family: str) -> None:
        self.envs = envs = make_envs(family, [0] * SLOTS)
        super().__init__(SLOTS, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> np.ndarray:
        return self.envs.reset(seed=0)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        obs, reward, terminated, truncated, info = self.envs.step(self._actions)
        done, infos = terminated | truncated, [{} for _ in obs]
        for slot in done.nonzero()[0]:
            infos[slot]["terminal_observation"] = info["final_obs"][slot]
            infos[slot]["TimeLimit.truncated"] = truncated[slot]
        return obs, reward, done, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name)] * SLOTS

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * SLOTS

    def close(self) -> None:
        self.envs.close()

    set_attr = env_method = None  # PPO calls neither


def make_gymnasium_env(family: str) -> gymnasium.Env[Any, Any]:
    """Environment 0 of a MuJoCo family, as a peer's user would make it."""
    if family == "swimmer":
        env = gymnasium.make("Swimmer-v5", frame_skip=5)
    else:
        env = gymnasium.make(
            "Ant-v5", 256, include_cfrc_ext_in_observation=False, contact_cost_weight=0
        )
    options = env.get_wrapper_attr("model").opt
    if family == "swimmer":
        options.wind[0] = CURRENT
    else:
        options.wind[0], options.viscosity = WIND, VISCOSITY
    return env


def measure_peer(peer: str, family: str, envs: str, updates: int) -> float:
    model = import_module({"sb3": "stable_baselines3", "sbx": "sbx"}[peer]).PPO(
        "MlpPolicy",
        VecNormalize(
            BatchedVecEnv(family)
            if envs == "batched"
            else DummyVecEnv([lambda: make_gymnasium_env(family)] * SLOTS)
        ),
        n_steps=ROLLOUT,
        batch_size=MINIBATCH,
        n_epochs=EPOCHS,
        policy_kwargs={"net_arch": list(HIDDEN), "log_std_init": LOG_STD},
        seed=0,
        device="cpu",
    )
    model.learn(2 * SLOTS * ROLLOUT)
    steps, start_time = updates * SLOTS * ROLLOUT, time.perf_counter()
    model.learn(steps, reset_num_timesteps=False)
    return steps / (time.perf_counter() - start_time)


if __name__ == "__main__":
    print(measure_peer(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4])))
