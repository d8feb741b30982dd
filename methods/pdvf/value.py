"""Phase 3, supervised learning: the value function W(s0, z_pi, z_d) = z_piᵀ A(s0, z_d) z_pi."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from adaptbench.benchmark import Task
from adaptbench.methods.common.networks import ArrayModule, create_mlp
from adaptbench.methods.common.normalizers import Normalizer
from adaptbench.methods.common.supervised import add_noise, fit_network

from .config import PDVFConfig
from .experience import Experience

S0_NOISE_STD = 0.5
"""s0 rarely predicts the return, and without noise W would memorize the initial states."""


class ValueFunction(ArrayModule):
    """W. `ensemble_z_pi`, of shape (n_policies, z_pi_size), embeds the ensemble's policies."""

    def __init__(self, task: Task, config: PDVFConfig, n_policies: int) -> None:
        super().__init__()
        self._config, obs_dim = config, task.observation_space.shape[0]
        self.normalizer = Normalizer(obs_dim)
        self.net = create_mlp(obs_dim + config.z_d_size, 128, 128, config.z_pi_size**2)
        self.ensemble_z_pi: Tensor = nn.Buffer(torch.zeros(n_policies, config.z_pi_size))

    def compute_factor(self, s0: Tensor, z_d: Tensor) -> Tensor:
        """Return the lower-triangular L of A = L Lᵀ, for a normalized `s0`."""
        entries = self.net(torch.cat((s0, self._config.z_d_size**0.5 * z_d), 1))
        return entries.unflatten(1, (self._config.z_pi_size, -1)).tril()

    @torch.no_grad()
    def forward(self, s0: np.ndarray, z_pi: Tensor, z_d: np.ndarray) -> Tensor:
        return _evaluate_form(self.compute_factor(self.normalizer(s0), self.to_tensor(z_d)), z_pi)

    @torch.no_grad()
    def compute_optimal_embedding(self, s0: np.ndarray, z_d: np.ndarray) -> Tensor:
        """Return z_pi*, the unit vector that maximizes W: the top eigenvector of A.

        W is even in z_pi, so the sign is the one that is nearer to a row of `ensemble_z_pi`.
        """
        factor = self.compute_factor(self.normalizer(s0), self.to_tensor(z_d))
        z_pi = torch.linalg.eigh(factor @ factor.mT).eigenvectors[..., -1]
        cosines = z_pi @ self.ensemble_z_pi.T
        nearest = cosines.gather(1, cosines.abs().argmax(1, keepdim=True))
        return torch.where(nearest < 0, -z_pi, z_pi)

    def get_targets(self, experience: Experience) -> np.ndarray:
        return experience.scale_returns() ** self._config.value_power

    def fit_returns(
        self,
        experience: Experience,
        z_pi: Tensor,
        z_d_table: np.ndarray,
        sample_rows: Callable[[int], np.ndarray],
        steps: int,
    ) -> None:
        """Regress on the episodes of `sample_rows`, each with a random z_d of its environment.

        Row i of `z_pi` must be the embedding of environment i's expert.
        """
        s0, targets = self.normalizer(experience.s0), self.to_tensor(self.get_targets(experience))

        def compute_loss() -> Tensor:
            rows, probes = sample_rows(128), np.random.randint(z_d_table.shape[1], size=128)
            z_d = self.to_tensor(z_d_table[experience.env[rows], probes])
            noisy_s0 = add_noise(s0[rows], S0_NOISE_STD)
            factor = self.compute_factor(noisy_s0, add_noise(z_d, self._config.z_noise))
            error = (_evaluate_form(factor, z_pi[rows]) - targets[rows]).square().mean()
            loss = error + self._config.trace_weight * factor.square().sum((1, 2)).mean()
            alignment = self._compute_alignment(noisy_s0[:64], z_pi, z_d_table)
            return loss - self._config.alignment_weight * alignment

        fit_network(self, compute_loss, steps)

    def _compute_alignment(self, s0: Tensor, expert_z_pi: Tensor, z_d_table: np.ndarray) -> Tensor:
        """Between pairs of environments: 1 if A has rank 1, along their experts' interpolated z_pi.

        It uses the signed first column of L. Otherwise L can have opposite signs in two adjacent
        environments, and A then vanishes between them.
        """
        envs, probes = (np.random.randint(n, size=(2, len(s0))) for n in z_d_table.shape[:2])
        weight = torch.rand_like(s0[:, :1])
        z_d = interpolate_embeddings(self.to_tensor(z_d_table[envs, probes]), weight)
        z_pi = interpolate_embeddings(expert_z_pi[torch.as_tensor(envs)], weight)
        factor = self.compute_factor(s0, z_d)
        return ((factor[:, :, 0] * z_pi).sum(1) / factor.flatten(1).norm(dim=1)).mean()


def interpolate_embeddings(pairs: Tensor, weight: Tensor) -> Tensor:
    """Return unit vectors at `weight`, of shape (batch, 1), from `pairs[0]` to `pairs[1]`."""
    return nn.functional.normalize(pairs[0].lerp(pairs[1], weight))


def _evaluate_form(factor: Tensor, z_pi: Tensor) -> Tensor:
    """The quadratic form z_piᵀ L Lᵀ z_pi of each row, where L is `factor`."""
    return (z_pi[:, :, None] * factor).sum(1).square().sum(1)
