"""The evaluation protocol, which is the same for every method in a run."""

from pydantic import BaseModel, ConfigDict, Field

PROTOCOL_VERSION = 1
"""Incremented whenever a change to the harness could change a score."""


class Protocol(BaseModel):
    """The settings of scoring.

    Attributes:
        episodes: The number of consecutive episodes in a trial.
        test_trials: The number of trials in each test environment.
        train_trials: The number of trials in each training environment.
        curve_trials: The number of trials in each test environment at a checkpoint. 0 disables
            learning curves.
        max_steps: A limit on the episode length, in training too. None keeps the family's horizon.
        rewards_visible: If false, agents observe zero rewards during trials.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    episodes: int = Field(default=3, ge=1, le=100)
    test_trials: int = Field(default=10, ge=1, le=1000)
    train_trials: int = Field(default=2, ge=0, le=1000)
    curve_trials: int = Field(default=2, ge=0, le=1000)
    max_steps: int | None = Field(default=None, ge=1)
    rewards_visible: bool = True
