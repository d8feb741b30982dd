"""Ablations of PD-VF. All but `pdvf-paper` reuse its cached ensemble."""

from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeFloat
from scipy.cluster.vq import kmeans, vq

from adaptbench.benchmark import Agent, Arrays, Task, TrainContext
from adaptbench.methods.common.migrations import migrate_array_names
from adaptbench.methods.dynamics.probe import DynamicsEncoder

from .config import PDVFConfig
from .ensemble import NearestCentroidAgent, create_policies
from .method import PDVF, PretrainedComponents


@dataclass(frozen=True)
class PaperConfig(PDVFConfig):
    warm_start: bool = False
    alignment_weight: NonNegativeFloat = 0.0


class PDVFPaper(PDVF):
    """The authors' recipe: independent experts, a decoder without a base policy, no prior on W."""

    name = "pdvf-paper"
    title = "PD-VF, authors' recipe"
    Config = PaperConfig


class PDVFNoDaggerValue(PDVF):
    """Aggregation refits only the policy decoder."""

    name = "pdvf-no-dagger-value"
    title = "PD-VF, no DAgger on value"
    aggregates_value = False


class PDVFNoDaggerPolicy(PDVF):
    """Aggregation refits only W."""

    name = "pdvf-no-dagger-policy"
    title = "PD-VF, no DAgger on policy"
    aggregates_policy = False


class PDVFNearest(PDVF):
    """No value function: runs the expert of the training environment nearest in z_d."""

    name = "pdvf-nn"
    title = "PD-VF, nearest expert"

    def assign_policies(
        self, ctx: TrainContext, pretrained: PretrainedComponents
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return centroids in z_d, and the index in the ensemble of each one's policy."""
        return pretrained.z_d_table.mean(1), np.arange(ctx.n_train_envs)

    def train(self, ctx: TrainContext) -> Agent:
        pretrained = self.pretrain_components(ctx)
        centroids, policy_indices = self.assign_policies(ctx, pretrained)
        policies = pretrained.ensemble.select_policies(policy_indices)
        agent = NearestCentroidAgent(ctx.task, pretrained.dynamics_encoder, centroids, policies)
        ctx.checkpoint(agent)
        return agent

    def load(self, task: Task, state: Arrays) -> Agent:
        encoder = DynamicsEncoder(task, self.config).load_arrays(state, "dynamics_encoder.")
        centroids = migrate_array_names(state)["centroids"]
        stack = create_policies(task, self.config, len(centroids)).load_arrays(state, "policies.")
        return NearestCentroidAgent(task, encoder, centroids, stack)


class PDVFKMeans(PDVFNearest):
    """No value function: clusters z_d, and runs the best policy of the nearest cluster."""

    name = "pdvf-kmeans"
    title = "PD-VF, k-means"

    def assign_policies(
        self, ctx: TrainContext, pretrained: PretrainedComponents
    ) -> tuple[np.ndarray, np.ndarray]:
        n_envs, experience = ctx.n_train_envs, pretrained.experience
        z_d = np.concatenate(pretrained.z_d_table)
        centroids, _ = kmeans(z_d, min(n_envs, max(2, round(n_envs / 3))), rng=ctx.rng)
        clusters = vq(z_d, centroids)[0].reshape(n_envs, -1)
        # An episode's weight in a cluster is the fraction of its environment's probes in it.
        weights = np.eye(len(centroids))[clusters].mean(1)[experience.env]
        totals, counts = np.zeros((2, pretrained.ensemble.n_policies, len(centroids)))
        np.add.at(totals, pretrained.policy_indices, weights * experience.scale_returns()[:, None])
        np.add.at(counts, pretrained.policy_indices, weights)
        # The pseudocount shrinks the mean of a policy with few episodes toward zero.
        return centroids, (totals / (counts + 0.5)).argmax(0)
