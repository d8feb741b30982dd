"""PD-VF's training, as a sequence of cached stages."""

from typing import NamedTuple

import numpy as np
lazy from scipy.stats import spearmanr

from adaptbench.benchmark import Agent, Arrays, Method, Task, TrainContext, Uniform
from adaptbench.methods.common.supervised import get_fit_steps
from adaptbench.methods.dynamics.probe import PROBE_SEARCH_SPACE, DynamicsEncoder
from adaptbench.methods.dynamics.training import get_min_encoder_budget, train_dynamics_encoder
from adaptbench.methods.ppo import Policy

from .agent import PDVFAgent
from .aggregation import Aggregator
from .config import PDVFConfig, RolloutPlan
from .ensemble import normalize_z_d, train_ensemble
from .experience import Experience, collect_ensemble_experience
from .policy_embedding import FixedEmbeddingAgent, PolicyDecoder, fit_policy_autoencoder
from .value import ValueFunction


class PretrainedComponents(NamedTuple):
    """The results of the stages that PD-VF shares with all its ablations."""

    dynamics_encoder: DynamicsEncoder
    z_d_table: np.ndarray
    """Shape: (environments, probes, z_d_size)."""
    ensemble: Policy
    base_policy: Policy | None
    experience: Experience
    policy_indices: np.ndarray
    """The index in `ensemble` of the policy of each episode of `experience`."""


class PDVF(Method):
    """Infers the dynamics from a few steps, then runs the policy that maximizes W."""

    name = "pdvf"
    version = 3
    title = "PD-VF"
    Config = PDVFConfig
    search_space = PROBE_SEARCH_SPACE | {"parent_share": Uniform(0.6, 0.95)}
    aggregates_value = aggregates_policy = True

    def min_budget(self, task: Task) -> int:
        return 7 * task.n_train_envs * task.horizon + 2 * get_min_encoder_budget(task, self.config)

    def pretrain_components(self, ctx: TrainContext) -> PretrainedComponents:
        """Learn z_d, train the ensemble, and collect its experience."""
        plan = RolloutPlan(ctx.task, self.config)
        encoder, z_d_table = train_dynamics_encoder(ctx, self.config)
        steps = ctx.steps_left - plan.reserved_steps
        ensemble, base_policy = train_ensemble(ctx, self.config, encoder, z_d_table, steps)
        dataset = collect_ensemble_experience(ctx, ensemble, plan.sweeps)
        return PretrainedComponents(encoder, z_d_table, ensemble, base_policy, *dataset)

    def train(self, ctx: TrainContext) -> Agent:
        config, plan = self.config, RolloutPlan(ctx.task, self.config)
        steps, pretrained = get_fit_steps(ctx.task, config.fit_steps), self.pretrain_components(ctx)
        options = [
            config.z_pi_size,
            config.value_power,
            config.trace_weight,
            config.alignment_weight,
        ]
        arrays = ctx.stage("value", options, lambda: _fit_agent(ctx, config, pretrained, steps))

        def run_aggregation() -> Arrays:
            agent, returns = PDVFAgent.load(ctx.task, config, arrays, ctx.device), []
            z_pi = agent.value.to_tensor(arrays["z_pi"])
            dataset = Aggregator(ctx, config, pretrained.experience, z_pi)
            envs = np.tile(np.arange(ctx.n_train_envs), plan.round_episodes)
            round_steps = max(1, steps // plan.rounds)
            ctx.checkpoint(agent)
            for _ in range(plan.rounds):
                returns.append(dataset.add_episodes(agent, envs, pretrained.ensemble).mean())
                ctx.log(aggregation_return=returns[-1])
                if self.aggregates_value:
                    dataset.refit_value(agent, pretrained.z_d_table, max(1, round_steps // 2))
                if self.aggregates_policy:
                    dataset.refit_decoder(agent, round_steps)
            ctx.checkpoint(agent)
            cosine = _compute_max_cosine_similarity(agent.value, pretrained)
            ctx.diagnose(round_returns=returns, z_pi_star_cosine=cosine)
            return agent.state()

        options = [self.aggregates_value, self.aggregates_policy, plan.rounds, plan.round_episodes]
        state = ctx.stage("aggregation", options, run_aggregation)
        return PDVFAgent.load(ctx.task, config, state, ctx.device)

    def load(self, task: Task, state: Arrays) -> Agent:
        return PDVFAgent.load(task, self.config, state)


def _fit_agent(
    ctx: TrainContext, config: PDVFConfig, pretrained: PretrainedComponents, steps: int
) -> Arrays:
    """Fit the policy autoencoder, then W, on the ensemble's episodes, and evaluate each."""
    dynamics_encoder, z_d_table, _, base_policy, experience, policy_indices = pretrained
    n_envs, n_episodes = ctx.n_train_envs, len(policy_indices)
    decoder = PolicyDecoder(ctx.task, config).to(ctx.device)
    decoder.initialize_from(experience.states, base_policy)
    training_z_d = z_d_table.mean(1)[policy_indices % n_envs]
    contexts = None if base_policy is None else normalize_z_d(base_policy, training_z_d)
    z_pi, loss = fit_policy_autoencoder(decoder, experience, policy_indices, contexts, steps)
    trials = ctx.rollout(FixedEmbeddingAgent(decoder, z_pi[:n_envs]), range(n_envs), episodes=1)
    policies, first_rows = np.unique(policy_indices, return_index=True)
    ctx.diagnose(policy_loss=loss, decoded_returns=trials.returns[:, 0])

    value = ValueFunction(ctx.task, config, len(policies)).to(ctx.device)
    value.normalizer.fit_statistics(experience.states)
    value.ensemble_z_pi = z_pi[first_rows.tolist()]
    ctx.embedding("z_pi", value.ensemble_z_pi.numpy(force=True), policies % n_envs)
    # A tenth of the episodes, none of them from the first sweep, are held out until aggregation.
    held_out = n_envs + ctx.rng.permutation(n_episodes - n_envs)[: max(1, n_episodes // 10)]
    train_rows = np.setdiff1d(np.arange(n_episodes), held_out)
    value.fit_returns(experience, z_pi, z_d_table, lambda n: ctx.rng.choice(train_rows, n), steps)
    z_d, targets = z_d_table[experience.env[held_out], 0], value.get_targets(experience)[held_out]
    predicted = value(experience.s0[held_out], z_pi[held_out.tolist()], z_d).numpy(force=True)
    axis_labels = "true scaled return", "W on held-out pairs"
    ctx.scatter("value", targets, predicted, *axis_labels, diagonal=True)
    is_ordered = np.ptp(targets) and np.ptp(predicted)
    ctx.diagnose(value_rank_correlation=spearmanr(targets, predicted)[0] if is_ordered else np.nan)
    ctx.diagnose(z_pi_star_cosine_at_first=_compute_max_cosine_similarity(value, pretrained))
    return PDVFAgent(dynamics_encoder, value, decoder).state() | {"z_pi": z_pi.numpy(force=True)}


def _compute_max_cosine_similarity(value: ValueFunction, pretrained: PretrainedComponents) -> float:
    """The cosine between z_pi* and the nearest policy's z_pi, averaged over the environments."""
    z_d = pretrained.z_d_table[:, 0]
    optimal_z_pi = value.compute_optimal_embedding(pretrained.experience.s0[: len(z_d)], z_d)
    return float((optimal_z_pi @ value.ensemble_z_pi.T).amax(1).mean())
