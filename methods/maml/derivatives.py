"""Second derivatives of a tanh MLP that has separate weights for each trial.

Explicit passes need fewer kernels and temporaries than autograd's double backward pass. Tensors
have shape (trials, features, steps), and `weights` alternates weight matrices and biases. `layers`
is the result of `compute_activations`: the input, each hidden layer and the output.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from adaptbench.methods.common.distributions import Categorical, Gaussian

type Distribution = Gaussian | Categorical

_tanh_backward = torch.ops.aten.tanh_backward


class HessianVectorProduct:
    """Pearlmutter's R-operator: differentiates a forward and a backward pass along `direction`.

    The constructor differentiates the forward pass, and `accumulate_product` the backward pass.

    Attributes:
        output_tangent: The derivative of the MLP's output along `direction`.
    """

    def __init__(
        self, weights: Sequence[Tensor], layers: Sequence[Tensor], direction: Sequence[Tensor]
    ) -> None:
        self._weights, self._layers, self._direction = weights, layers, direction
        self._hidden_tangents: list[tuple[Tensor, Tensor]] = []  # before and after each tanh
        tangent = torch.baddbmm(direction[1], direction[0], layers[0])
        for index in range(1, len(layers) - 1):
            hidden_tangent = _tanh_backward.default(tangent, layers[index])
            self._hidden_tangents.append((tangent, hidden_tangent))
            tangent = torch.baddbmm(direction[2 * index + 1], direction[2 * index], layers[index])
            tangent.baddbmm_(weights[2 * index], hidden_tangent)
        self.output_tangent = tangent

    def accumulate_product(
        self, totals: Sequence[Tensor], deltas: Sequence[Tensor], delta_tangent: Tensor
    ) -> None:
        """Add the derivative of `compute_weight_gradients` to `totals`. Call it at most once.

        `delta_tangent` is the derivative of `deltas[-1]`. The pass is linear in it, so a term that
        is added to it is backpropagated to `totals` at no extra cost.
        """
        for index in reversed(range(len(deltas))):
            inputs, weight_total = self._layers[index], totals[2 * index]
            weight_total.baddbmm_(delta_tangent, inputs.mT)
            totals[2 * index + 1].add_(delta_tangent.sum(2, keepdim=True))
            if index:
                tangent, hidden_tangent = self._hidden_tangents.pop()
                weight_total.baddbmm_(deltas[index], hidden_tangent.mT)
                delta_tangent = torch.bmm(self._weights[2 * index].mT, delta_tangent)
                delta_tangent.baddbmm_(self._direction[2 * index].mT, deltas[index])
                _tanh_backward.grad_input(delta_tangent, inputs, grad_input=delta_tangent)
                # tanh'' = -2 tanh tanh', and `deltas` already has the factor tanh'.
                delta_tangent.addcmul_(tangent.mul_(inputs), deltas[index - 1], value=-2)


def compute_score(distribution: Distribution, outputs: Tensor, actions: Tensor) -> Tensor:
    """The gradient of the log-probability of `actions` with respect to the means or logits."""
    if isinstance(distribution, Gaussian):
        return (actions - outputs).mul_((-2 * distribution.log_std).exp_())
    return actions - outputs.softmax(1)


def compute_score_tangent(distribution: Distribution, outputs: Tensor, tangent: Tensor) -> Tensor:
    """The derivative of `compute_score` when `outputs` changes along `tangent`."""
    if isinstance(distribution, Gaussian):
        return tangent * (-2 * distribution.log_std).exp_().neg_()
    probabilities = outputs.softmax(1)
    return probabilities * ((probabilities * tangent).sum(1, keepdim=True) - tangent)
