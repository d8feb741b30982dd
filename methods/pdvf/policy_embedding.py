"""Phase 2, self-supervised learning: the policy encoder E_pi and decoder D_pi, which give z_pi."""

import numpy as np
import torch
from torch import Tensor, nn

from adaptbench.benchmark import Agent, Task
from adaptbench.methods.common.networks import ArrayModule, SetEncoder, create_mlp
from adaptbench.methods.common.normalizers import Normalizer
from adaptbench.methods.common.supervised import add_noise, fit_network
from adaptbench.methods.ppo import Actions, Policy

from .config import PDVFConfig
from .ensemble import compute_base_action, create_base_policy
from .experience import STATES_PER_EPISODE, Experience

SET_SIZE = 24
Z_PI_NOISE_STD = 0.05


class PolicyDecoder(ArrayModule):
    """D_pi(s, z_pi): the action of the policy z_pi in the state s.

    With `warm_start`, it is a residual on the frozen base policy, whose context it predicts.
    """

    def __init__(self, task: Task, config: PDVFConfig) -> None:
        super().__init__()
        self.actions, obs_dim = Actions(task), task.observation_space.shape[0]
        self.normalizer, self.z_pi_size = Normalizer(obs_dim), config.z_pi_size
        self.net = create_mlp(obs_dim + config.z_pi_size, 128, 128, self.actions.size)
        self._z_scale = config.z_pi_size**0.5  # gives a unit vector's coordinates unit magnitude
        self.base_policy = None
        if config.warm_start:
            self.base_policy = create_base_policy(task, config).requires_grad_(False)
            self.context_head = create_mlp(config.z_pi_size, 64, config.z_d_size)

    def initialize_from(self, states: np.ndarray, base_policy: Policy | None) -> None:
        """Copy `base_policy` and its normalization, or without one, fit the latter to `states`."""
        if base_policy is None or self.base_policy is None:
            self.normalizer.fit_statistics(states)
            return
        self.base_policy.load_arrays(base_policy.to_arrays())
        self.normalizer.mean = base_policy.normalizer.mean[0, : -base_policy.context_dim, 0]
        self.normalizer.std = base_policy.normalizer.std[0, : -base_policy.context_dim, 0]

    def predict_context(self, z_pi: Tensor) -> Tensor:
        return self.context_head(self._z_scale * z_pi)

    def forward(self, states: Tensor, z_pi: Tensor) -> Tensor:
        """Normalized (batch, obs_dim) `states` and (batch, z_pi_size) -> (batch, action_dim)."""
        output = self.net(torch.cat((states, self._z_scale * z_pi), 1))
        if self.base_policy is None:
            return output
        return output + compute_base_action(self.base_policy, states, self.predict_context(z_pi))

    def compute_loss(self, states: Tensor, z_pi: Tensor, actions: Tensor) -> Tensor:
        """Compare after asinh, since the magnitude of an action beyond its bound is irrelevant."""
        predicted = self(states, add_noise(z_pi, Z_PI_NOISE_STD))
        return nn.functional.smooth_l1_loss(predicted.asinh(), actions.asinh(), beta=0.1)

    @torch.no_grad()
    def act(self, obs: np.ndarray, z_pi: Tensor) -> np.ndarray:
        return self.actions.to_env(self(self.normalizer(obs), z_pi).numpy(force=True))


class FixedEmbeddingAgent(Agent):
    """Decodes row i of `z_pi` in slot i."""

    def __init__(self, decoder: PolicyDecoder, z_pi: Tensor) -> None:
        self.decoder, self.z_pi = decoder, z_pi

    def act(self, obs: np.ndarray) -> np.ndarray:
        return self.decoder.act(obs, self.z_pi)


def fit_policy_autoencoder(
    decoder: PolicyDecoder,
    experience: Experience,
    policy_indices: np.ndarray,
    contexts: Tensor | None,
    steps: int,
) -> tuple[Tensor, float]:
    """Return each episode's z_pi, and the final loss.

    E_pi encodes some of a policy's (s, a) pairs, from any environment, and D_pi predicts others.
    `policy_indices` holds each episode's policy, and `contexts` the base policy's context that this
    policy was initialized with.
    """
    states = decoder.normalizer(experience.states)
    pairs = torch.cat((states, decoder.to_tensor(experience.actions)), 2)
    # W is even in z_pi, so it could not distinguish policies with opposite embeddings.
    encoder = SetEncoder(pairs.shape[2], decoder.z_pi_size, in_cone=True).to(pairs.device)
    _, inverse, counts = np.unique(policy_indices, return_inverse=True, return_counts=True)
    rows_by_policy = (np.flatnonzero(inverse == policy) for policy in range(len(counts)))
    episodes = torch.as_tensor(np.stack([np.resize(rows, counts.max()) for rows in rows_by_policy]))

    def sample_pairs(policies: Tensor, count: int) -> Tensor:
        rows = episodes[policies[:, None], torch.randint(episodes.shape[1], (len(policies), count))]
        return pairs[rows, torch.randint(STATES_PER_EPISODE, rows.shape)]

    def compute_loss() -> Tensor:
        policies = torch.randint(len(episodes), (16,))
        z_pi = encoder(sample_pairs(policies, SET_SIZE))
        obs, actions = sample_pairs(policies, 32).flatten(0, 1).tensor_split([states.shape[2]], 1)
        loss = decoder.compute_loss(obs, z_pi.repeat_interleave(32, 0), actions)
        if contexts is None:
            return loss
        targets = contexts[episodes[policies, 0]]
        return loss + 0.1 * nn.functional.huber_loss(decoder.predict_context(z_pi), targets)

    final_loss = fit_network(nn.ModuleList([encoder, decoder]), compute_loss, steps)
    with torch.no_grad():
        samples = [encoder(sample_pairs(torch.arange(len(episodes)), SET_SIZE)) for _ in range(16)]
    return nn.functional.normalize(torch.stack(samples).sum(0))[inverse], final_loss
