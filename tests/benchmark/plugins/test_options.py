"""Options are validated against a plain dataclass, whose other defaults stay untouched."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from adaptbench.benchmark import AdaptbenchError, Method
from adaptbench.benchmark.plugins.options import find_non_default_options, make_method


class Schedule:
    """A type for which pydantic has no schema."""


@dataclass(frozen=True)
class OptimizerConfig:
    lr: float = 0.1
    epochs: int = 5


class Example(Method):
    @dataclass(frozen=True)
    class Config:
        gain: float = 1  # an int, which validation would convert
        hidden: tuple[int, ...] = (8,)
        batch: int | float = 2
        activation: Callable = math.tanh
        schedule: Schedule = field(default_factory=Schedule)
        optimizer: OptimizerConfig = field(default_factory=lambda: OptimizerConfig(epochs=7))
        derived: int = field(default=0, init=False)

        def __post_init__(self):
            if self.gain < 0:
                raise ValueError("gain is negative")

    def train(self, ctx):
        raise NotImplementedError


def test_only_the_given_options_are_converted():
    method = make_method(Example, {"hidden": [4.0, 2], "optimizer": {"lr": "3e-4"}}, "example")
    config = method.config
    assert config.hidden == (4, 2) and config.optimizer == OptimizerConfig(lr=3e-4, epochs=7)
    assert type(config.gain) is int and config.activation is math.tanh
    assert find_non_default_options(method) == {"hidden": [4, 2], "optimizer.lr": 3e-4}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": {"epoch": 1}}, "did you mean 'optimizer.epochs'"),
        ({"derived": 1}, "unknown option of example 'derived'"),
        ({"hidden": [4, "x"]}, r"example.hidden cannot be \[4, 'x'\]"),
        ({"batch": "x"}, "example.batch cannot be 'x'"),
        ({"optimizer": 3}, "example.optimizer cannot be 3"),
        ({"gain": -1}, "options of example.*gain is negative"),
    ],
)
def test_an_invalid_option_is_named(options, message):
    with pytest.raises(AdaptbenchError, match=message):
        make_method(Example, options, "example")
