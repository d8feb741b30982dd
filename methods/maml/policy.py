"""The meta-parameters, and MAML's inner step."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from adaptbench.benchmark import Arrays, Task
from adaptbench.methods.common.actions import Actions
from adaptbench.methods.common.distributions import Categorical, Gaussian
from adaptbench.methods.common.kernels import compute_deltas, compute_weight_gradients
from adaptbench.methods.common.migrations import migrate_array_names
from adaptbench.methods.common.networks import ArrayModule, StackedMLP
from adaptbench.methods.common.normalizers import RunningMeanStd
from adaptbench.methods.ppo.config import ResolvedPPOConfig, get_or_default

from .config import MAMLConfig, get_rollout_count
from .derivatives import Distribution, compute_score
from .episodes import Episodes

LOG_RATE_SCALE = 10.0
"""Adam changes a parameter by about `lr` per step, which is too slow for a log learning rate."""
CRITIC_CHUNK_SIZE = 1024
"""The number of inputs whose activations fit in a CPU's cache."""
MIN_BASELINE_ROLLOUTS = 5
"""The mean advantage of n rollouts at one timestep contains 1 / n of each rollout's signal."""


class InnerBatch(NamedTuple):
    """The steps of each trial's episodes. Each tensor has shape (trials, features, steps)."""

    inputs: Tensor
    actions: Tensor
    advantages: Tensor
    """The weight of each log-probability in the inner objective. It is zero in padding."""


class InnerStep(NamedTuple):
    """The result of an inner step, and the intermediate values that its derivative needs."""

    adapted_weights: list[Tensor]
    gradients: list[Tensor]
    deltas: list[Tensor]


class MetaPolicy(ArrayModule):
    """The initial weights of every trial, the inner learning rates and the inner baseline.

    Attributes:
        distribution: Samples the episodes before an inner step. Its `log_std` is not learned.
        reward_scale: The unit of the critics' values.
    """

    def __init__(self, task: Task, config: MAMLConfig, inner_step_count: int) -> None:
        super().__init__()
        self.config, self.resolved = config, ResolvedPPOConfig(config, task, task.budget, 1)
        self.actions, self.inner_step_count = Actions(task), inner_step_count
        self.rollout_count = get_rollout_count(task, inner_step_count)
        default_lambda = 1 - 0.5 / math.sqrt(self.rollout_count)
        self._inner_lambda = get_or_default(config.inner_lambda, default_lambda)
        obs_dim, action_dim = task.observation_space.shape[0], self.actions.size
        rngs = [np.random.default_rng(np.random.randint(2**31))]
        self.normalizer = RunningMeanStd(1, obs_dim)
        self.actor = StackedMLP([obs_dim, *config.hidden, action_dim], rngs, 0.01)
        self.shared_critic = StackedMLP([obs_dim, *config.hidden, 1], rngs)
        self.distribution: Distribution = (
            Categorical() if self.actions.discrete else Gaussian(1, action_dim)
        )
        self.inner_log_rates = nn.Parameter(torch.zeros(inner_step_count, len(self.actor.weights)))
        self.reward_scale: Tensor = nn.Buffer(torch.ones(()))

    def get_initial_weights(self, trial_count: int) -> list[Tensor]:
        return [weight.detach().expand(trial_count, -1, -1) for weight in self.actor.weights]

    def normalize_obs(self, obs: np.ndarray) -> Tensor:
        """(..., obs_dim) -> (1, obs_dim, observations)."""
        return self.normalizer(self.to_tensor(obs.reshape(1, -1, obs.shape[-1]).mT))

    def compute_inner_rates(self) -> Tensor:
        """Return the learning rates, of shape (inner steps, weight tensors).

        The gradient's noise is proportional to 1 / sqrt(`rollout_count`), and its norm to the
        inverse of the actions' standard deviation. The rates cancel both factors.
        """
        log_rates = LOG_RATE_SCALE * self.inner_log_rates
        if isinstance(self.distribution, Gaussian):
            log_rates = log_rates + self.distribution.log_std.mean()
        return self.config.inner_lr * math.sqrt(self.rollout_count) * log_rates.exp()

    def create_inner_batch(self, episodes: Episodes) -> InnerBatch:
        advantages = self._compute_inner_advantages(episodes)[..., None]
        arrays = map(episodes.pack_steps, (episodes.obs[:-1], episodes.actions, advantages))
        obs, *targets = map(self.to_tensor, arrays)
        return InnerBatch(self.normalizer(obs), *targets)

    def take_inner_step(
        self, weights: Sequence[Tensor], layers: Sequence[Tensor], batch: InnerBatch, rates: Tensor
    ) -> InnerStep:
        """Ascend each trial's policy gradient, with the learning rate `rates[i]` for `weights[i]`.

        `layers` must be `compute_activations(batch.inputs, weights)`.
        """
        score = compute_score(self.distribution, layers[-1], batch.actions)
        deltas = compute_deltas(weights, layers, score.mul_(batch.advantages))
        gradients = compute_weight_gradients(layers, deltas)
        adapted_weights = list(map(torch.addcmul, weights, rates, gradients, strict=True))
        return InnerStep(adapted_weights, gradients, deltas)

    def _compute_inner_advantages(self, episodes: Episodes) -> np.ndarray:
        """Return advantages that are standardized in each trial and divided by its step count.

        The baseline is the shared critic. It is corrected for the trial's environment by the mean
        TD error and, given enough rollouts, by their mean advantage at each timestep.
        """
        values = predict_values(self.shared_critic, self.normalize_obs(episodes.obs))
        values = values.reshape(episodes.obs.shape[:3])
        rewards, discount = episodes.rewards / self.reward_scale.item(), self.resolved.discount
        td_errors = episodes.estimate_advantages(rewards, values, discount, gae_lambda=0.0)
        rewards -= episodes.compute_trial_means(td_errors)
        advantages = episodes.estimate_advantages(rewards, values, discount, self._inner_lambda)
        counts = episodes.mask.sum(2, keepdims=True)
        timestep_means = advantages.sum(2, keepdims=True) / counts.clip(min=1)
        advantages -= np.where(counts >= MIN_BASELINE_ROLLOUTS, timestep_means, 0)
        advantages -= episodes.compute_trial_means(advantages)
        std = np.sqrt(episodes.compute_trial_means(np.square(advantages)))
        return advantages / ((std + 1e-8) * episodes.step_counts[:, None])


def predict_values(critic: StackedMLP, inputs: Tensor) -> np.ndarray:
    """(1, features, observations) -> (observations,)."""
    chunks = [critic(chunk) for chunk in inputs.split(CRITIC_CHUNK_SIZE, 2)]
    return torch.cat(chunks, 2).numpy(force=True).ravel()


def migrate_state(state: Arrays) -> Arrays:
    """Convert the arrays of an agent of version 1 to the current ones, with equal inner steps.

    Its `log_rates` has a row for each episode, of which the last is unused. Its learning rates are
    `inner_lr` x exp(30 x `log_rates`), whatever the standard deviation.
    """
    if "log_rates" not in state:
        return state
    log_std = np.mean(migrate_array_names(state).get("distribution.log_std", 0))
    return state | {"inner_log_rates": (30 * state["log_rates"][:-1] - log_std) / LOG_RATE_SCALE}
