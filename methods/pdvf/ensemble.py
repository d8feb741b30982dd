"""Phase 1, reinforcement learning: an expert per training environment, and its checkpoints."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
lazy from scipy.cluster.vq import vq

from adaptbench.benchmark import Arrays, Task, TrainContext
from adaptbench.methods.common.checkpoints import get_checkpoint_count
from adaptbench.methods.dynamics.probe import ConditionedAgent, DynamicsEncoder, ProbingAgent
from adaptbench.methods.ppo import PPO, ContextInputs, Inputs, Policy, PolicyAgent
from adaptbench.methods.ppo.config import ResolvedPPOConfig

from .config import CHECKPOINTS_PER_ENV, PDVFConfig


class NearestCentroidAgent(ProbingAgent):
    """Runs policy i in the trials whose z_d is nearest to `centroids[i]`."""

    def __init__(
        self, task: Task, encoder: DynamicsEncoder, centroids: np.ndarray, policies: Policy
    ) -> None:
        super().__init__(encoder)
        self.centroids, self.policies, self._inputs = centroids, policies, Inputs(task)

    def adapt_policy(self, s0: np.ndarray, z_d: np.ndarray) -> None:
        policies = self.policies.select_policies(vq(z_d, self.centroids)[0])
        self._policy_agent = PolicyAgent(policies, self._inputs)
        self._policy_agent.begin(len(z_d))

    def act_adapted(self, obs: np.ndarray) -> np.ndarray:
        return self._policy_agent.act(obs)

    def state(self) -> Arrays:
        arrays = super().state() | self.policies.to_arrays("policies.")
        return arrays | {"centroids": self.centroids}


def create_policies(task: Task, config: PDVFConfig, count: int) -> Policy:
    return Policy(task, config.ppo, task.observation_space.shape[0], count)


def create_base_policy(task: Task, config: PDVFConfig) -> Policy:
    """Create the policy, conditioned on z_d, that the experts are fine-tuned from."""
    n_inputs = task.observation_space.shape[0] + config.z_d_size
    return Policy(task, config.ppo, n_inputs, context_dim=config.z_d_size)


def train_ensemble(
    ctx: TrainContext,
    config: PDVFConfig,
    encoder: DynamicsEncoder,
    z_d_table: np.ndarray,
    steps: int,
) -> tuple[Policy, Policy | None]:
    """Return the ensemble, and its base policy if `config.warm_start` is true.

    Policy i was trained on environment i % n_envs. The first n_envs policies are the experts, and
    the others are their earlier checkpoints, latest first.

    W does not exist yet, so the learning curve scores the best agent that does: the base policy
    given z_d, and then the expert that is nearest in z_d.
    """
    task, n_envs = ctx.task, ctx.n_train_envs

    def build_stage() -> Arrays:
        ppo_config, experts, end_step, arrays = config.ppo, None, ctx.steps_used + steps, {}
        if config.warm_start:
            # The experts continue the base policy's schedule of the log standard deviation.
            resolved = ResolvedPPOConfig(ppo_config, task, steps, 1)
            base_drop = resolved.log_std_drop * config.parent_share
            base_config = replace(ppo_config, log_std_drop=base_drop)
            inputs = ContextInputs(task, z_d_table, config.z_noise)
            ppo = PPO(ctx, base_config, steps=int(config.parent_share * steps), inputs=inputs)
            agent = ConditionedAgent(encoder, PolicyAgent(ppo.policy, inputs))
            count = max(1, round(config.parent_share * get_checkpoint_count(task)))
            for _ in ppo.train_with_checkpoints(count):
                ctx.checkpoint(agent)
            arrays = ppo.policy.to_arrays("base_policy.")
            experts = create_policies(task, config, n_envs)
            experts.load_arrays(specialize_policy(ppo.policy, z_d_table.mean(1)))
            ppo_config = replace(
                ppo_config,
                lr=resolved.lr * config.fine_tune_rate,
                log_std=resolved.log_std - base_drop,
                log_std_drop=resolved.log_std_drop - base_drop,
            )
        envs = [[env] for env in range(n_envs)]
        ppo = PPO(ctx, ppo_config, steps=end_step - ctx.steps_used, envs=envs, policy=experts)
        states = []
        for policies in ppo.train_with_checkpoints(CHECKPOINTS_PER_ENV):
            states.append(policies.to_arrays())
            ctx.checkpoint(NearestCentroidAgent(task, encoder, z_d_table.mean(1), policies))
        states = (states[::-1] * CHECKPOINTS_PER_ENV)[:CHECKPOINTS_PER_ENV]
        return arrays | {name: np.vstack([state[name] for state in states]) for name in states[0]}

    options = [config.warm_start, config.parent_share, config.fine_tune_rate, steps]
    arrays = ctx.stage("ensemble", options, build_stage)
    ensemble = create_policies(task, config, CHECKPOINTS_PER_ENV * n_envs).load_arrays(arrays)
    if not config.warm_start:
        return ensemble.to(ctx.device), None
    base_policy = create_base_policy(task, config).load_arrays(arrays, "base_policy.")
    return ensemble.to(ctx.device), base_policy.to(ctx.device)


def normalize_z_d(base_policy: Policy, z_d: np.ndarray) -> Tensor:
    """Normalize `z_d`, of shape (batch, z_d_size), as the context input of `base_policy`."""
    obs_dim = base_policy.normalizer.mean.shape[1] - base_policy.context_dim
    return base_policy.normalize_inputs(np.pad(z_d, ((0, 0), (obs_dim, 0))))[0, obs_dim:].T


def compute_base_action(base_policy: Policy, states: Tensor, contexts: Tensor) -> Tensor:
    """Return the mean action or the logits for each row of normalized `states` and `contexts`."""
    return base_policy.compute_action_parameters(torch.cat((states, contexts), 1).T[None])[0].T


@torch.no_grad()
def specialize_policy(base_policy: Policy, z_d: np.ndarray) -> Arrays:
    """Copy `base_policy` for each row of `z_d`, and fold that constant input into the weights."""
    stack = base_policy.select_policies([0] * len(z_d))
    context, n_inputs = normalize_z_d(base_policy, z_d)[..., None], stack.normalizer.mean.shape[1]
    obs_dim = n_inputs - stack.context_dim
    for weight, bias, *_ in (stack.actor.weights, stack.critic.weights):
        obs_weight, context_weight, env_weight = weight.tensor_split([obs_dim, n_inputs], 2)
        bias += context_weight @ context
        weight.data = torch.cat((obs_weight, env_weight), 2)
    for parameter in stack.actor.weights[-2:]:
        parameter.data = stack.apply_hypernetwork_head(parameter, context)
    stack.normalizer.mean = stack.normalizer.mean[:, :obs_dim]
    stack.normalizer.std = stack.normalizer.std[:, :obs_dim]
    return stack.to_arrays()
