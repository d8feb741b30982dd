"""PPO's options, and their task-dependent defaults."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from adaptbench.benchmark import Choice, LogUniform, SearchSpace, Task, Uniform
from adaptbench.methods.common.actions import Actions

Fraction = Annotated[float, Field(ge=0, le=1)]

MIN_ROLLOUT_LENGTH = 8
MAX_SMALL_ACTION_DIM = 4
MAX_HYPERNETWORK_ACTION_DIM = 6

SEARCH_SPACE: SearchSpace = {
    "lr": LogUniform(5e-4, 8e-3),
    "discount": Choice(0.9, 0.95, 0.97, 0.99),
    "gae_lambda": Choice(0.8, 0.9, 0.95, 0.98),
    "log_std": Uniform(-1.0, 0.2),
}
"""The options that `adaptbench tune` searches for each method that trains with `PPO`."""
CONTEXT_SEARCH_SPACE: SearchSpace = SEARCH_SPACE | {"mixing": Uniform(0.0, 1.5)}
"""The same, for a policy that has a context vector."""


@dataclass(frozen=True)
class PPOConfig:
    """The options of `PPO`.

    An option left at None gets a default that depends on the task. In the defaults, a horizon is
    *short* up to 100 steps and *long* above 500, an action space is *large* above 4 dimensions or
    choices, and *steps* is the number of environment steps of one policy.

    Attributes:
        hidden: The widths of the tanh layers of the actor, and of the separate critic.
        lr: Adam's initial learning rate, which decays linearly to zero. Default: 2e-3 for a short
            horizon; otherwise 5e-4 for a large action space with over 1M steps; otherwise 1e-3.
        epochs: The number of passes over each batch.
        slots: The number of parallel environments of each policy, rounded to a multiple of the
            number of its training environments. Default: `batch` / 64 for a short horizon,
            otherwise `batch` / 128, and at least 16.
        batch: The approximate number of steps that each policy takes between updates.
            Default: steps / 200, clipped to [1024, 8192].
        minibatch: The approximate number of steps in each gradient step.
            Default: `batch` / 8, and at least 256.
        discount: The discount factor. Default: 0.999 for a long horizon, otherwise 0.99.
        gae_lambda: The lambda of generalized advantage estimation. Default: 0.98 for a short
            horizon, 0.99 for a long one, otherwise 0.95.
        clip: The clipping range of the probability ratio, epsilon in the paper.
        value_weight: The coefficient of the critic's squared error in the loss.
        entropy_weight: The coefficient of the entropy bonus in the loss.
        max_grad_norm: The maximum norm of each policy's gradient.
        log_std: The initial log standard deviation of Box actions, which are scaled to [-1, 1].
            Default: -1.2 for a large action space, otherwise 0.
        log_std_drop: The learned log standard deviation has an upper bound that decreases linearly
            from `log_std` by this amount. Default: 2.5 for a short horizon, otherwise 1.
        conditioning: How a context vector reaches the actor. With "concatenation" it is one of the
            inputs. With "hypernetwork" it also generates part of the last layer's weights.
        mixing: The scale of the generated weights. 0 is the same as "concatenation".
            Default: 0.35 for up to 6 action dimensions or choices, otherwise 0.
        trial_returns: Whether returns continue through a trial, as in the RL² paper, so that
            exploring in one episode is rewarded in the next. Otherwise they end with each episode.
    """

    hidden: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (64, 64)
    lr: PositiveFloat | None = None
    epochs: PositiveInt = 5
    slots: PositiveInt | None = None
    batch: PositiveInt | None = None
    minibatch: PositiveInt | None = None
    discount: Fraction | None = None
    gae_lambda: Fraction | None = None
    clip: PositiveFloat = 0.2
    value_weight: PositiveFloat = 0.5
    entropy_weight: NonNegativeFloat = 0.0
    max_grad_norm: PositiveFloat = 0.5
    log_std: float | None = None
    log_std_drop: NonNegativeFloat | None = None
    mixing: NonNegativeFloat | None = None
    _: KW_ONLY
    conditioning: Literal["hypernetwork", "concatenation"] = "hypernetwork"
    trial_returns: bool = False


def get_or_default[T](option: T | None, default: T) -> T:
    return default if option is None else option


def get_hypernetwork_scale(config: PPOConfig, task: Task) -> float:
    if config.conditioning == "concatenation":
        return 0.0
    return get_or_default(config.mixing, 0.35 * (Actions(task).size <= MAX_HYPERNETWORK_ACTION_DIM))


class ResolvedPPOConfig:
    """The task-dependent options, for one policy that takes `steps` in `n_envs` environments."""

    def __init__(self, config: PPOConfig, task: Task, steps: int, n_envs: int) -> None:
        short, long = task.horizon <= 100, task.horizon > 500
        large = Actions(task).size > MAX_SMALL_ACTION_DIM
        default_lr = 2e-3 if short else 5e-4 if large and steps > 1e6 else 1e-3
        default_lambda = 0.99 if long else 0.98 if short else 0.95
        self.lr = get_or_default(config.lr, default_lr)
        self.discount = get_or_default(config.discount, 0.999 if long else 0.99)
        self.gae_lambda = get_or_default(config.gae_lambda, default_lambda)
        self.log_std = get_or_default(config.log_std, -1.2 if large else 0.0)
        self.log_std_drop = get_or_default(config.log_std_drop, 2.5 if short else 1.0)

        # A larger batch is faster per step, but leaves a small budget too few updates.
        batch = config.batch or int(np.clip(steps // 200, 1024, 8192))
        slots = config.slots or max(16, batch // (64 if short else 128))
        self.n_slots = n_envs * max(1, round(min(slots, steps // MIN_ROLLOUT_LENGTH) / n_envs))
        self.n_updates = max(1, round(steps / max(batch, self.n_slots * MIN_ROLLOUT_LENGTH)))
        self.rollout_length = steps // (self.n_updates * self.n_slots)
        minibatch = config.minibatch or max(256, batch // 8)
        self.n_minibatches = math.ceil(self.rollout_length * self.n_slots / minibatch - 0.25) or 1

    def get_max_log_std(self, progress: float) -> float:
        """The upper bound of the log standard deviation after a fraction `progress` of training."""
        return self.log_std - progress * self.log_std_drop
