"""A plugin that wraps another library's learner: Stable-Baselines3's PPO.

adaptbench run quick --methods examples/sb3_ppo.py --families spaceship
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecEnv

from adaptbench.benchmark import Agent, Method, Task, TrainContext


class TrainingEnvs(VecEnv):
    """One slot per training environment, as a Stable-Baselines3 `VecEnv`."""

    def __init__(self, ctx: TrainContext) -> None:
        self.envs = ctx.make_envs(range(ctx.n_train_envs))
        super().__init__(ctx.n_train_envs, ctx.observation_space, ctx.action_space)

    def reset(self) -> np.ndarray:
        return self.envs.reset()[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        obs, reward, terminated, truncated, info = self.envs.step(self.actions)
        final_obs = info.get("final_obs", obs)
        infos = [
            {"terminal_observation": final_obs_row, "TimeLimit.truncated": is_truncated}
            for final_obs_row, is_truncated in zip(final_obs, truncated, strict=True)
        ]
        return obs, reward, terminated | truncated, infos

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def set_attr(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("the harness does not expose individual environments")

    env_method = set_attr


class DeterministicAgent(Agent):
    def __init__(self, policy: ActorCriticPolicy) -> None:
        self.policy = policy

    def act(self, obs: np.ndarray) -> np.ndarray:
        return self.policy.predict(obs, deterministic=True)[0]


class SB3PPO(Method):
    name = "sb3-ppo"
    title = "PPO (SB3)"

    @dataclass(frozen=True)
    class Config:
        lr: float = 3e-4
        rollout: int = 128
        """Steps in each environment between updates."""

    def min_budget(self, task: Task) -> int:
        return self.config.rollout * task.n_train_envs

    def train(self, ctx: TrainContext) -> Agent:
        batch = self.min_budget(ctx.task)
        model = PPO(
            "MlpPolicy",
            TrainingEnvs(ctx),
            learning_rate=self.config.lr,
            n_steps=self.config.rollout,
            batch_size=batch // 4,
            seed=ctx.seed,
            device=ctx.device,
        )
        model.learn(ctx.budget // batch * batch)  # it would round up, past the budget
        return DeterministicAgent(model.policy)
