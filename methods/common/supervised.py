"""Supervised fitting, for the methods that train other networks beside a policy."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from adaptbench.benchmark import Task

from .optimizer import StackedAdam


def get_fit_steps(task: Task, fit_steps: int | None = None) -> int:
    """The gradient steps for one network: `fit_steps`, or a default that grows with the budget."""
    return fit_steps or min(5000, round(task.budget**0.5))


def fit_network(network: nn.Module, compute_loss: Callable[[], Tensor], steps: int) -> float:
    """Minimize `compute_loss`, which samples its batch, and return the last 20 losses' mean."""
    optimizer, losses = StackedAdam(network.parameters(), 1, max_norm=1.0), []
    for step in range(steps):
        loss = compute_loss()
        loss.backward()
        optimizer.step(2e-3 * min((step + 1) / 20, 1 - step / steps))  # warm-up, then decay
        losses.append(loss.detach())
    return float(torch.stack(losses[-20:]).mean())


def add_noise(x: Tensor, std: float) -> Tensor:
    return torch.add(x, torch.randn_like(x), alpha=std)


def sample_timesteps(lengths: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample (episodes, count) timesteps, biased toward the few early steps that matter most."""
    return (rng.random((len(lengths), count)) ** 2 * lengths[:, None]).astype(int)
