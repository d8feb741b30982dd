"""SAC's networks, with explicit backward passes. Tensors have shape (networks, features, batch).

A *state* is the normalized observation concatenated with a latent vector z, which may be empty.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from adaptbench.methods.common.kernels import compute_deltas, compute_weight_gradients
from adaptbench.methods.common.networks import StackedMLP, apply_hypernetwork_head

MIN_LOG_STD, MAX_LOG_STD = -20.0, 2.0


class ReluMLP(StackedMLP):
    """`count` independent ReLU networks that share an input, with one product for each layer."""

    def __init__(self, sizes: Sequence[int], count: int = 1, output_gain: float = 1.0) -> None:
        rngs = np.random.default_rng(np.random.randint(2**31)).spawn(count)
        super().__init__(sizes, rngs, output_gain)

    def forward(self, x: Tensor, weights: Sequence[Tensor] | None = None) -> Tensor:
        """Map (1, inputs, batch) to (count, outputs, batch). `weights` replaces `self.weights`."""
        return self.compute_layers(x, weights)[-1]

    def compute_layers(self, x: Tensor, weights: Sequence[Tensor] | None = None) -> list[Tensor]:
        """Return the input, each hidden layer and the output."""
        weights = weights or self.weights
        layers = [x.expand(weights[0].shape[0], -1, -1)]
        for index in range(0, len(weights), 2):
            x = torch.baddbmm(weights[index + 1], weights[index], layers[-1])
            layers.append(x.relu_() if index + 2 < len(weights) else x)
        return layers

    def backpropagate_gradient(
        self, layers: list[Tensor], gradient: Tensor, frozen: bool = False
    ) -> Tensor:
        """Map the gradient of the output of `compute_layers` to that of its shared input.

        Unless `frozen` is true, this also sets `grad` of each weight and bias.
        """
        weights = self.weights
        deltas = compute_deltas(weights, layers, gradient, is_relu=True)
        if not frozen:
            for weight, grad in zip(weights, compute_weight_gradients(layers, deltas), strict=True):
                weight.grad = grad
        return torch.bmm(weights[0].mT, deltas[0]).sum(0, keepdim=True)


class Hypernetwork:
    """Lets z generate weights: it weights all but the first of `n_blocks` blocks of a layer.

    If `mixing` or `latent_dim` is 0, there is one block, and z is only an input.
    """

    def __init__(self, latent_dim: int, mixing: float) -> None:
        self._scale = mixing / latent_dim**0.5 if latent_dim else 0.0
        self.n_blocks = 1 + latent_dim if self._scale else 1

    def sum_blocks(self, blocks: Tensor, z: Tensor) -> Tensor:
        """Map (networks, n_blocks x size, batch) to (networks, size, batch)."""
        return apply_hypernetwork_head(blocks, z, self._scale) if self._scale else blocks

    def expand_blocks(self, x: Tensor, z: Tensor) -> Tensor:
        """The transpose of `sum_blocks`, so that each one is the other's backward pass."""
        if not self._scale:
            return x
        products = ((z * self._scale).unsqueeze(2) * x.unsqueeze(1)).flatten(1, 2)
        return torch.cat((x, products), 1)

    def compute_z_gradient(self, blocks: Tensor, x: Tensor) -> Tensor | float:
        """The gradient of the inner product of `sum_blocks(blocks, z)` and `x`, for z."""
        if not self._scale:
            return 0.0
        products = blocks.unflatten(1, (self.n_blocks, -1))[:, 1:] * x.unsqueeze(1)
        return products.sum((0, 2)).mul_(self._scale)


class SquashedGaussianSample(NamedTuple):
    """`action` is tanh(mean + `deviation`). `log_prob` has shape (1, 1, batch)."""

    action: Tensor
    log_prob: Tensor
    deviation: Tensor
    is_std_unclipped: Tensor


def sample_squashed_gaussian(parameters: Tensor) -> SquashedGaussianSample:
    """Sample actions, given the means and then the log standard deviations before the tanh."""
    mean, raw_log_std = parameters.chunk(2, 1)
    log_std, noise = raw_log_std.clamp(MIN_LOG_STD, MAX_LOG_STD), torch.randn_like(mean)
    deviation = log_std.exp().mul_(noise)
    sample = mean + deviation
    # log(1 - tanh(x)²) = log(4) - 2 log(exp(x) + exp(-x)), which is finite where tanh saturates.
    log_prob = torch.logaddexp(sample, -sample)
    log_prob = log_prob.add_(log_prob).sub_(log_std).addcmul_(noise, noise, value=-0.5)
    log_prob = log_prob.sub_(math.log(4 * math.sqrt(2 * math.pi))).sum(1, keepdim=True)
    return SquashedGaussianSample(sample.tanh_(), log_prob, deviation, log_std == raw_log_std)
