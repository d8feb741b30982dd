"""Phase 1, continued: rollouts of the ensemble across environments, the later phases' dataset."""

import math
from typing import NamedTuple

import numpy as np
import torch

from adaptbench.benchmark import Agent, Arrays, TrainContext
from adaptbench.methods.common.supervised import sample_timesteps
from adaptbench.methods.ppo import Inputs, Policy, PolicyAgent

STATES_PER_EPISODE = 128
MAX_SLOTS = 128


class Experience(NamedTuple):
    """Arrays with one row per episode."""

    env: np.ndarray
    s0: np.ndarray
    returns: np.ndarray
    states: np.ndarray
    """A sample of the visited states. Shape: (episodes, STATES_PER_EPISODE, obs_dim)."""
    actions: np.ndarray
    """A teacher's mean actions or logits in `states`. The last axis is the action's."""

    def scale_returns(self) -> np.ndarray:
        """Min-max scale the returns to [0, 1] within each environment."""
        low, high = np.full((2, self.env.max() + 1), [[np.inf], [-np.inf]])
        np.minimum.at(low, self.env, self.returns)
        np.maximum.at(high, self.env, self.returns)
        return 1 - (high[self.env] - self.returns) / np.where(high > low, high - low, 1.0)[self.env]


def concatenate_experience(batches: list[Experience]) -> Experience:
    return Experience(*(np.concatenate(column) for column in zip(*batches, strict=True)))


def collect_rollouts(
    ctx: TrainContext, envs: np.ndarray, teachers: Policy, agent: Agent | None = None
) -> Experience:
    """Run `agent`, or else teacher i, for an episode in `envs[i]`. Teacher i labels its states."""
    trials = ctx.rollout(agent or PolicyAgent(teachers, Inputs(ctx.task)), envs, episodes=1)
    assert trials.steps is not None
    timesteps = sample_timesteps(trials.lengths[:, 0], STATES_PER_EPISODE, ctx.rng)
    states = trials.steps.obs[timesteps, np.arange(len(envs))[:, None]].astype(np.float32)
    with torch.no_grad():
        labels = teachers.compute_action_parameters(teachers.normalize_inputs(states))
    s0, actions = trials.steps.obs[0].copy(), labels.mT.numpy(force=True)
    return Experience(envs, s0, trials.returns[:, 0], states, actions)


def collect_ensemble_experience(
    ctx: TrainContext, ensemble: Policy, sweeps: int
) -> tuple[Experience, np.ndarray]:
    """Return episodes of a sample of (policy, environment) pairs, and each one's policy index.

    The first sweep runs each expert in the environment that it was trained on.
    """

    def build_stage() -> Arrays:
        # Each sweep shifts the policies relative to the environments, so that no pair repeats.
        shifts = np.append(0, 1 + ctx.rng.permutation(ensemble.n_policies - 1)[: sweeps - 1])
        n_envs = ctx.n_train_envs
        order, envs = ctx.rng.permutation(n_envs), np.tile(np.arange(n_envs), len(shifts))
        checkpoint, offset = np.divmod(np.repeat(shifts, n_envs), n_envs)
        policy_indices = checkpoint * n_envs + order[(np.argsort(order)[envs] + offset) % n_envs]
        batches = [
            collect_rollouts(ctx, envs[rows], ensemble.select_policies(policy_indices[rows]))
            for rows in np.array_split(np.arange(len(envs)), math.ceil(len(envs) / MAX_SLOTS))
        ]
        experience = concatenate_experience(batches)
        ctx.diagnose(expert_returns=experience.returns[:n_envs])
        return experience._asdict() | {"policy": policy_indices}

    arrays = ctx.stage("experience", sweeps, build_stage)
    return Experience(*(arrays[name] for name in Experience._fields)), arrays["policy"]
