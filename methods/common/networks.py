"""The neural networks that the methods share."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from adaptbench.benchmark import Arrays

from .kernels import FusedMLP, backpropagate_layers, compute_activations
from .migrations import migrate_array_names


class ArrayModule(nn.Module):
    """A module that converts its inputs and its state from and to NumPy arrays."""

    def __init__(self) -> None:
        super().__init__()
        self._prototype = nn.Buffer(torch.empty(0), persistent=False)

    def to_tensor(self, array: np.ndarray | Tensor) -> Tensor:
        """Convert `array` to this module's dtype and device."""
        return torch.as_tensor(array, dtype=self._prototype.dtype, device=self._prototype.device)

    def to_arrays(self, prefix: str = "") -> Arrays:
        """Copy the `state_dict`, with `prefix` prepended to each name."""
        state = self.state_dict(prefix=prefix)
        return {name: tensor.numpy(force=True).copy() for name, tensor in state.items()}

    def load_arrays(self, arrays: Arrays, prefix: str = "") -> Self:
        """Load the result of `to_arrays(prefix)`. Other entries of `arrays` are ignored."""
        arrays, names = migrate_array_names(arrays), self.state_dict()
        self.load_state_dict({name: torch.tensor(arrays[prefix + name]) for name in names})
        return self


class StackedMLP(nn.Module):
    """An independent tanh MLP for each of `rngs`, which seed its orthogonal initialization.

    Activations have shape (policies, features, batch). With the batch last, the narrow first and
    last layers multiply several times as fast.
    """

    def __init__(
        self, sizes: Sequence[int], rngs: Sequence[np.random.Generator], output_gain: float = 1.0
    ) -> None:
        super().__init__()
        gains = [2**0.5] * (len(sizes) - 2) + [output_gain]
        for layer, (n_in, n_out) in enumerate(pairwise(sizes)):
            weight = torch.empty(len(rngs), n_out, n_in)
            for matrix, rng in zip(weight, rngs, strict=True):
                generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
                nn.init.orthogonal_(matrix, gains[layer], generator)
            self.register_parameter(f"weight{layer}", nn.Parameter(weight))
            self.register_parameter(f"bias{layer}", nn.Parameter(torch.zeros(len(rngs), n_out, 1)))

    @property
    def weights(self) -> list[Tensor]:
        """The weight and the bias of each layer, in order."""
        return list(self._parameters.values())  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return compute_activations(x, self.weights)[-1]
        return FusedMLP.apply(x, *self.weights)

    def set_gradients(self, grad: Tensor, inputs: Sequence[Tensor], to_input: bool) -> Any:
        """Set each weight's `grad` as `backpropagate_layers` does. Return the input's gradient."""
        weights = self.weights
        input_grad, grads = backpropagate_layers(grad, inputs, weights, to_input)
        for weight, weight_grad in zip(weights, grads, strict=True):
            weight.grad = weight_grad
        return input_grad


def apply_hypernetwork_head(outputs: Tensor, context: Tensor, scale: float) -> Tensor:
    """Sum the 1 + context_dim blocks of `outputs`, block i + 1 weighted by `scale` x context[i].

    This equals a last layer whose weights are an affine function of the context.

    Args:
        outputs: Shape: (networks, (1 + context_dim) x size, batch).
        context: Shape: (networks, context_dim, batch).
        scale: The weight of the context's blocks.

    Returns:
        Shape: (networks, size, batch).
    """
    blocks = outputs.unflatten(1, (1 + context.shape[1], -1))
    return torch.add(blocks[:, 0], (blocks[:, 1:] * context[:, :, None]).sum(1), alpha=scale)


def create_mlp(*sizes: int) -> nn.Sequential:
    """Create a batch-first MLP with SiLU activations and a linear output."""
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


class SetEncoder(nn.Module):
    """A permutation-invariant Transformer: (batch, set, n_features) -> (batch, size) unit vectors.

    With `in_cone`, each is within 45° of the first axis, so no two have a negative cosine.
    """

    def __init__(self, n_features: int, size: int, in_cone: bool = False) -> None:
        super().__init__()
        self._in_cone, width = in_cone, 64
        self.embed = nn.Linear(n_features, width)
        self.attend = nn.TransformerEncoderLayer(
            width, 1, 2 * width, dropout=0.0, batch_first=True, norm_first=True
        )
        self.project = nn.Linear(width, size)

    def forward(self, sets: Tensor) -> Tensor:
        z = self.project(self.attend(self.embed(sets)).mean(1))
        if self._in_cone:
            z = torch.cat((z.norm(dim=1, keepdim=True), z[:, 1:]), 1)
        return nn.functional.normalize(z)
