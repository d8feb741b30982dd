"""Normalization of inputs and rewards."""

import numpy as np
import torch
from torch import Tensor, nn

from .networks import ArrayModule


class Normalizer(ArrayModule):
    """Standardizes (..., size) inputs with statistics that are fitted once."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.mean: Tensor = nn.Buffer(torch.zeros(size))
        self.std: Tensor = nn.Buffer(torch.ones(size))

    def fit_statistics(self, data: np.ndarray) -> None:
        data = data.reshape(-1, data.shape[-1])
        self.mean, self.std = self.to_tensor(data.mean(0)), self.to_tensor(data.std(0).clip(1e-4))

    def forward(self, data: np.ndarray | Tensor) -> Tensor:
        return ((self.to_tensor(data) - self.mean) / self.std).clamp_(-10, 10)


class RunningMeanStd(nn.Module):
    """Standardizes (policies, size, batch) inputs with each policy's running statistics."""

    def __init__(self, n_policies: int, size: int) -> None:
        super().__init__()
        self.count: Tensor = nn.Buffer(torch.zeros(n_policies, 1, 1))
        self.mean: Tensor = nn.Buffer(torch.zeros(n_policies, size, 1))
        self.std: Tensor = nn.Buffer(torch.ones(n_policies, size, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean).div_(self.std).clamp_(-10, 10)

    def update_statistics(self, x: Tensor) -> None:
        self.count += x.shape[2]
        weight, mean = x.shape[2] / self.count, x.mean(2, keepdim=True)
        within = self.std.square().lerp((x - mean).square().mean(2, keepdim=True), weight)
        between = (mean - self.mean).square() * weight * (1 - weight)
        self.std.copy_((within + between).sqrt().clamp(min=1e-4))
        self.mean.lerp_(mean, weight)


class RewardNormalizer:
    """Divides each policy's rewards by the running standard deviation of its discounted returns.

    There is no epsilon: Spaceship's first returns are about 1e-6, and they are the only signal.
    """

    def __init__(self, discount: float) -> None:
        self._discount, self._count, self._sums = discount, 0, np.zeros((2, 1, 1))
        self._running_return: np.ndarray | float = 0.0

    def __call__(self, rewards: np.ndarray, done: np.ndarray) -> np.ndarray:
        """Both arguments have shape (time, policies, slots), and continue the previous call's."""
        returns, discounts = np.empty_like(rewards), self._discount * ~done
        for t, reward in enumerate(rewards):
            returns[t] = self._running_return + reward
            self._running_return = returns[t] * discounts[t]
        self._count += rewards[:, 0].size
        self._sums = self._sums + np.stack([returns, returns**2]).sum((1, 3))[..., None]
        mean, mean_square = self._sums / self._count
        # The lower bound applies to returns that are nearly constant.
        std = np.sqrt(np.maximum(mean_square - mean**2, 0.01 * mean_square))
        return rewards / np.where(std > 0, std, 1.0)
