"""PD-VF's options, and the division of the budget among its rollouts."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from adaptbench.benchmark import Task
from adaptbench.methods.dynamics.probe import ProbeConfig

CHECKPOINTS_PER_ENV = 3
"""The number of policies kept from each environment's training. The last one is its expert."""
MAX_SWEEPS = 45


@dataclass(frozen=True)
class PDVFConfig(ProbeConfig):
    warm_start: bool = True
    """Fine-tune the experts from one base policy. The paper trains each from scratch."""
    parent_share: Annotated[float, Field(ge=0.05, le=0.95)] = 0.7
    """The fraction of the ensemble's steps that trains the base policy."""
    fine_tune_rate: PositiveFloat = 0.25
    """The experts' learning rate, as a multiple of `ppo.lr`."""
    experience_share: Annotated[float, Field(gt=0, le=0.2)] = 0.06
    """The maximum fraction of the budget for the ensemble's rollouts across environments."""
    aggregation_share: Annotated[float, Field(gt=0, le=0.2)] = 0.06
    """The maximum fraction of the budget for aggregation."""
    rounds: PositiveInt = 8
    """The maximum number of rounds of aggregation."""
    round_episodes: PositiveInt = 6
    """The maximum number of episodes per environment in a round of aggregation."""
    z_pi_size: Annotated[int, Field(ge=2)] = 8
    """The dimension of z_pi."""
    value_power: PositiveFloat = 4.0
    """W's targets are the scaled returns to this power, which emphasizes the best policies."""
    trace_weight: NonNegativeFloat = 0.01
    """The weight of a penalty on the trace of A, which shrinks A in directions without data."""
    alignment_weight: NonNegativeFloat = 0.1
    """The weight of W's prior that the best z_pi interpolates between the experts as z_d does."""


class RolloutPlan:
    """The sizes of the rollouts. A sweep is one episode in each training environment."""

    def __init__(self, task: Task, config: PDVFConfig) -> None:
        sweep_steps = task.n_train_envs * task.horizon
        budget_sweeps = task.budget / sweep_steps
        max_sweeps = min(MAX_SWEEPS, CHECKPOINTS_PER_ENV * task.n_train_envs)
        self.sweeps = int(np.clip(config.experience_share * budget_sweeps, 2, max_sweeps))
        self.rounds = int(np.clip(config.aggregation_share * budget_sweeps, 1, config.rounds))
        episodes = config.aggregation_share * budget_sweeps / self.rounds
        self.round_episodes = int(np.clip(episodes, 1, config.round_episodes))
        self.reserved_steps = (self.sweeps + 1 + self.rounds * self.round_episodes) * sweep_steps
        """The maximum steps of these rollouts, and of one sweep that evaluates the decoder."""
