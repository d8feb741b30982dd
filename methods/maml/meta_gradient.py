"""The exact gradient of PPO's clipped loss through MAML's inner steps.

Inner step k is w[k + 1] = w[k] + rates[k] x g(w[k]), where g is the policy gradient, and stage k's
episodes add a term L[k](w[k]) to the loss. With H the Hessian of the inner objective, the adjoint
a[k] = d loss / d w[k] therefore satisfies

    a[k] = a[k + 1] + H(w[k]) (rates[k] x a[k + 1]) + d L[k] / d w[k].
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from adaptbench.methods.common.kernels import (
    compute_activations,
    compute_deltas,
    compute_weight_gradients,
)
from adaptbench.methods.ppo.update import compute_clip_gradient

from .derivatives import Distribution, HessianVectorProduct, compute_score, compute_score_tangent
from .policy import LOG_RATE_SCALE, InnerBatch, MetaPolicy


class StageBatch(NamedTuple):
    """The episodes that were sampled with one w[k]. Tensors have shape (trials, 1, steps)."""

    inner: InnerBatch
    log_prob: Tensor
    """As it was when the actions were sampled."""
    advantages: Tensor
    """The outer advantages. They are zero in padding."""


@torch.no_grad()
def set_meta_gradient(
    policy: MetaPolicy, last_distribution: Distribution, stages: Sequence[StageBatch], clip: float
) -> None:
    """Replay the inner steps, and differentiate the clipped loss, summed over all of `stages`.

    Sets `grad` in `policy.actor`, in `policy.inner_log_rates`, and in `last_distribution`, which
    sampled the last stage.
    """
    *inner_stages, last_stage = stages
    rates, replayed_steps = policy.compute_inner_rates(), []
    weights = policy.get_initial_weights(len(last_stage.log_prob))
    for stage, step_rates in zip(inner_stages, rates, strict=True):
        layers = compute_activations(stage.inner.inputs, weights)
        step = policy.take_inner_step(weights, layers, stage.inner, step_rates)
        replayed_steps.append((weights, layers, step))
        weights = step.adapted_weights

    layers = compute_activations(last_stage.inner.inputs, weights)
    outputs, actions = layers[-1], last_stage.inner.actions
    loss_weights = _differentiate_loss(last_distribution, outputs, last_stage, clip)
    output_gradient = last_distribution.backpropagate_objective(outputs, actions, loss_weights, 0.0)
    adjoints = compute_weight_gradients(layers, compute_deltas(weights, layers, output_gradient))

    distribution, rate_gradients = policy.distribution, torch.empty_like(rates)
    for index, stage in reversed(list(enumerate(inner_stages))):
        weights, layers, step = replayed_steps.pop()
        direction = list(map(torch.mul, adjoints, rates[index], strict=True))
        pairs = zip(direction, step.gradients, strict=True)
        rate_gradients[index] = torch.stack([left.ravel() @ right.ravel() for left, right in pairs])
        product, outputs = HessianVectorProduct(weights, layers, direction), layers[-1]
        tangent = compute_score_tangent(distribution, outputs, product.output_tangent)
        output_gradient = compute_score(distribution, outputs, stage.inner.actions)
        output_gradient.mul_(_differentiate_loss(distribution, outputs, stage, clip))
        output_gradient.addcmul_(tangent, stage.inner.advantages)
        product.accumulate_product(adjoints, step.deltas, output_gradient)

    for weight, adjoint in zip(policy.actor.weights, adjoints, strict=True):
        weight.grad = adjoint.sum(0, keepdim=True)
    policy.inner_log_rates.grad = rate_gradients.mul_(LOG_RATE_SCALE)


def _differentiate_loss(
    distribution: Distribution, outputs: Tensor, stage: StageBatch, clip: float
) -> Tensor:
    """The derivative of the clipped loss with respect to each log-probability of `stage`."""
    log_ratio = distribution.log_prob(outputs, stage.inner.actions)[:, None].sub_(stage.log_prob)
    return compute_clip_gradient(log_ratio, stage.advantages, clip).neg_()
