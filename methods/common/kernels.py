"""Forward and backward passes of a tanh MLP, written explicitly where autograd's are slower.

Activations have shape (networks, features, batch). `weights` alternates weights and biases.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

_USE_SIGMOID = torch.backends.cpu.get_cpu_capability() == "AVX2"
"""With AVX2, 2 sigmoid(2x) - 1 is twice as fast as NumPy's tanh, which wins with AVX-512."""
_MINUS_ONE = torch.tensor(-1.0)


def tanh_in_place(x: Tensor, bias: Tensor) -> Tensor:
    """Overwrite `x` with tanh(x + bias), outside autograd. torch's own tanh is slow on a CPU."""
    if not x.is_cpu:
        return x.add_(bias).tanh_()
    if _USE_SIGMOID:
        torch.add(bias + bias, x, alpha=2, out=x).sigmoid_()
        return torch.add(_MINUS_ONE, x, alpha=2, out=x)
    array = x.add_(bias).detach().numpy()
    np.tanh(array, out=array)
    return x


def compute_activations(x: Tensor, weights: Sequence[Tensor]) -> list[Tensor]:
    """Return `x`, each hidden layer and the output. Autograd must be disabled."""
    layers = [x]
    for weight, bias in zip(weights[:-2:2], weights[1::2], strict=False):
        layers.append(x := tanh_in_place(torch.bmm(weight, x), bias))
    return [*layers, torch.bmm(weights[-2], x).add_(weights[-1])]


def compute_deltas(
    weights: Sequence[Tensor], layers: Sequence[Tensor], grad: Tensor, is_relu: bool = False
) -> list[Tensor]:
    """Backpropagate the output's gradient `grad`, and return that of each pre-activation.

    `layers` starts with the input of each layer. With `is_relu`, the activation is ReLU.
    """
    deltas = [grad]
    for index in range(len(weights) // 2 - 1, 0, -1):
        transposed = weights[2 * index].mT
        grad = transposed * grad if grad.shape[1] == 1 else torch.bmm(transposed, grad)
        if is_relu:
            torch.ops.aten.threshold_backward.grad_input(grad, layers[index], 0, grad_input=grad)
        else:
            torch.ops.aten.tanh_backward.grad_input(grad, layers[index], grad_input=grad)
        deltas.insert(0, grad)
    return deltas


def compute_weight_gradients(layers: Sequence[Tensor], deltas: Sequence[Tensor]) -> list[Tensor]:
    """Return the gradient of each weight and bias, given the result of `compute_deltas`."""
    grads = []
    for x, delta in zip(layers, deltas, strict=False):
        # BLAS is faster with the narrower matrix first.
        is_narrow = x.shape[1] < delta.shape[1]
        weight_grad = torch.bmm(x, delta.mT).mT if is_narrow else torch.bmm(delta, x.mT)
        grads += [weight_grad, delta.sum(2, keepdim=True)]
    return grads


def backpropagate_layers(
    grad: Tensor, inputs: Sequence[Tensor], weights: Sequence[Tensor], to_input: bool
) -> tuple[Tensor | None, list[Tensor]]:
    """Return the gradients of the MLP's input, if `to_input`, and of `weights`.

    `grad` is the gradient of its output, and `inputs` has the input of each layer.
    """
    deltas = compute_deltas(weights, inputs, grad)
    input_grad = torch.bmm(weights[0].mT, deltas[0]) if to_input else None
    return input_grad, compute_weight_gradients(inputs, deltas)


class FusedMLP(torch.autograd.Function):
    """The MLP as one autograd node, which allocates less memory. It is differentiable only once."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, *weights: Tensor) -> Tensor:
        *inputs, output = compute_activations(x, weights)
        ctx.save_for_backward(*inputs, *weights)
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Any:
        saved = ctx.saved_tensors
        inputs, weights = saved[: len(saved) // 3], saved[len(saved) // 3 :]
        input_grad, grads = backpropagate_layers(grad, inputs, weights, ctx.needs_input_grad[0])
        return input_grad, *grads
