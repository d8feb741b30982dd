"""VariBAD: a policy conditioned on a recurrent VAE's posterior over a latent task variable.

Zintgraf et al., "VariBAD: A Very Good Method for Bayes-Adaptive Deep RL via Meta-Learning", 2020.
"""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from adaptbench.benchmark import Agent, Arrays, LogUniform, Method, Task, TrainContext
from adaptbench.methods.common.networks import create_mlp
from adaptbench.methods.ppo import (
    PPO,
    ContextEncoder,
    EncoderBatch,
    PolicyAgent,
    PPOConfig,
    Transitions,
)
from adaptbench.methods.ppo.config import CONTEXT_SEARCH_SPACE

EMBEDDING_DIM = 64


@dataclass(frozen=True)
class VariBADConfig(PPOConfig):
    gru_dim: PositiveInt = 128
    """The hidden size of the GRU."""
    latent_dim: PositiveInt = 10
    """The dimension of the latent variable."""
    sequence_length: PositiveInt = 16
    """The number of steps of truncated backpropagation through time."""
    decoder_hidden: tuple[PositiveInt, ...] = (64, 32)
    """The widths of the hidden layers of the state decoder, and of the reward decoder."""
    decode_count: PositiveInt = 8
    """The number of random transitions that are decoded from each posterior."""
    decode_distance: PositiveInt = 32
    """The maximum number of steps between a posterior and a transition that it decodes."""
    reward_weight: NonNegativeFloat = 1.0
    """The weight of the reward decoder's mean squared error. The state decoder's has weight 1."""
    kl_weight: NonNegativeFloat = 0.02
    """The weight of each posterior's KL divergence from the previous one."""
    encoder_lr: PositiveFloat = 1e-3
    """The initial learning rate of the encoder and the decoders."""
    encoder_epochs: PositiveFloat = 0.75
    """The number of posteriors that they train on for each environment step."""
    replay_rollouts: PositiveInt = 32
    """The number of latest rollouts that those posteriors are sampled from."""


def compute_kl_divergence(posterior: Tensor, prior: Tensor) -> Tensor:
    """KL(posterior || prior) for rows of diagonal Gaussians: log-variances, then means."""
    (log_var, mean), (prior_log_var, prior_mean) = posterior.chunk(2, 1), prior.chunk(2, 1)
    log_ratio = log_var - prior_log_var
    distance = (mean - prior_mean).square() * (-prior_log_var).exp()
    return (log_ratio.exp() + distance - log_ratio - 1).sum(1) / 2


class VariBADEncoder(ContextEncoder):
    """The context is the posterior after the trial's transitions: log-variances, then means."""

    policy_gradient = False

    def __init__(self, task: Task, config: VariBADConfig) -> None:
        super().__init__(task, 2 * config.latent_dim, state_dim=config.gru_dim)
        self.config, self.lr = config, config.encoder_lr
        self.loss_epochs, self.replay_rollouts = config.encoder_epochs, config.replay_rollouts
        self.hypernetwork_dim, self.sequence_length = config.latent_dim, config.sequence_length
        self.reward_weight = config.reward_weight * task.rewards_visible
        self.embed = nn.Linear(self.transition_dim, EMBEDDING_DIM)
        self.gru = nn.GRU(EMBEDDING_DIM, config.gru_dim)
        self.readout = nn.Linear(config.gru_dim, self.context_dim)
        input_dim, hidden = (
            config.latent_dim + self.obs_dim + self.action_dim,
            config.decoder_hidden,
        )
        self.state_decoder = create_mlp(input_dim, *hidden, self.obs_dim)
        self.reward_decoder = create_mlp(input_dim + self.obs_dim + 1, *hidden, 1)

    def forward(self, obs: Tensor, history: Transitions, state: Tensor) -> tuple[Tensor, Tensor]:
        embedding = (self.embed(history.features).relu() * history.mask)[:, :, -1]
        outputs, state = self.gru(embedding, state[None])
        return self.readout(outputs), state[0]

    def compute_loss(self, batch: EncoderBatch) -> Tensor:
        """The negative evidence lower bound, averaged over the batch's posteriors."""
        kl_loss = self.compute_kl_loss(batch)
        return self.compute_reconstruction_loss(batch) + self.config.kl_weight * kl_loss

    def compute_reconstruction_loss(self, batch: EncoderBatch) -> Tensor:
        """Decode past and future transitions of the trial from one sample of each posterior."""
        count, distance = self.config.decode_count, self.config.decode_distance
        earliest = -np.minimum(batch.timesteps[:, None], distance)
        targets = batch.get_transitions(
            np.random.randint(earliest, distance, (len(earliest), count))
        )
        log_var, mean = batch.context.chunk(2, 1)
        latent = mean + (log_var / 2).exp() * torch.randn_like(mean)
        inputs = torch.cat((latent[:, None].expand(-1, count, -1), targets.obs, targets.action), 2)
        loss = targets.compute_mean((self.state_decoder(inputs) - targets.obs_change).square())
        if self.reward_weight:
            rewards = self.reward_decoder(torch.cat((inputs, targets.obs_change, targets.done), 2))
            loss += self.reward_weight * targets.compute_mean((rewards - targets.reward).square())
        return loss

    def compute_kl_loss(self, batch: EncoderBatch) -> Tensor:
        """Each posterior's prior is the previous posterior, or N(0, I) at the start of a trial.

        The term is 0 for the first step of any other run, whose predecessor is not in the batch.
        """
        has_previous = self.to_tensor(batch.sequence_offsets > 0)
        has_prior = has_previous + self.to_tensor(batch.timesteps == 0)
        prior = batch.context.roll(1, 0) * has_previous[:, None]
        return (compute_kl_divergence(batch.context, prior) * has_prior).mean()


class VariBAD(Method):
    """A policy given a variational posterior over the environment."""

    name = "varibad"
    version = 1
    title = "VariBAD"
    Config = VariBADConfig
    search_space = CONTEXT_SEARCH_SPACE | {
        "kl_weight": LogUniform(1e-3, 1e-1),
        "encoder_lr": LogUniform(1e-3, 5e-3),
    }

    def min_budget(self, task: Task) -> int:
        return PPO.min_budget(task)

    def train(self, ctx: TrainContext) -> Agent:
        return PPO(ctx, self.config, encoder=VariBADEncoder(ctx.task, self.config)).train()

    def load(self, task: Task, state: Arrays) -> Agent:
        return PolicyAgent.load(task, self.config, state, encoder=VariBADEncoder(task, self.config))
