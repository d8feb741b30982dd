"""The tables in which a suite file declares contexts."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    TypeAdapter,
    conlist,
    model_validator,
)

from ...family import MAX_ENVS


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, table: object) -> object:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                (closest,) = get_close_matches(str(key), cls.model_fields, n=1, cutoff=0)
                raise ValueError(
                    f"unknown key {key!r}; did you mean {closest!r}? "
                    f"Choose from: {', '.join(cls.model_fields)}"
                )
        return table


class Range(FrozenModel):
    """Evenly spaced values, or an interval to sample from.

    Attributes:
        low: The first value.
        high: The last value.
        n: The number of values. Only a grid with `samples` may omit it.
        log: Whether values are spaced or sampled evenly in their logarithm.
    """

    low: StrictFloat
    high: StrictFloat
    n: int | None = Field(None, ge=2, le=MAX_ENVS)
    log: StrictBool = False

    @model_validator(mode="after")
    def _check_logarithm(self) -> Self:
        if self.log and min(self.low, self.high) <= 0:
            raise ValueError("with log = true, low and high must be positive")
        return self


def _validate_by_shape(single: Any, table: Any = None, item: Any = None) -> BeforeValidator:
    """Validate a list as a list of `item`, a table as `table`, and anything else as `single`.

    Unlike a union, this reports one error, at the key that the user wrote.
    """
    list_type: Any = conlist(item or single, min_length=1)
    types: list[Any] = [single, table or single, list_type]
    single_adapter, table_adapter, list_adapter = (TypeAdapter[Any](hint) for hint in types)

    def validate_value(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list_adapter.validate_python(value)
        is_table = isinstance(value, Mapping | BaseModel)
        return (table_adapter if is_table else single_adapter).validate_python(value)

    return BeforeValidator(validate_value)


def _check_part_table(table: object) -> object:
    if not isinstance(table, Mapping) or not table:
        raise ValueError(
            'must be a table from names to values, such as { NAME = VALUE }, with "*" for each name'
        )
    return table


_Number = Annotated[StrictFloat, Field(allow_inf_nan=False)]
Values = Annotated[float | list[float] | Range, _validate_by_shape(_Number, Range)]
Flags = Annotated[bool | list[bool], _validate_by_shape(StrictBool)]
PartValues = Annotated[dict[str, Values], BeforeValidator(_check_part_table)]
PartFlags = Annotated[dict[str, Flags], BeforeValidator(_check_part_table)]


class Parameters(FrozenModel):
    """The parameters of a context. Those that are unset keep the environment's values.

    A value is a number, a list of numbers or a `Range`. A parameter of single parts is a dict from
    a part's name or index to such a value, where "*" stands for each part separately.

    Attributes:
        mass: Factor on body masses and inertias.
        friction: Factor on friction coefficients.
        damping: Factor on joint and tendon damping.
        gravity: Factor on gravity, at most 5.
        motor_strength: Factor on actuator gears.
        wind: Wind speed in m/s.
        wind_angle: Wind direction in degrees, counterclockwise from the x axis.
        body_mass: Factor on the mass and inertia of single bodies.
        geom_friction: Factor on the friction coefficients of single geoms.
        joint_damping: Factor on the damping of single joints.
        actuator_strength: Factor on the gear of single actuators.
        disabled: Whether single actuators exert no force: a boolean or a list of them.
        reversed: Whether single actuators have a negated gear: a boolean or a list of them.
        motor_angle: Counterclockwise rotation of each pair of clipped actions, in degrees.
        target_velocity: The forward reward becomes minus the distance to this velocity, in m/s.
        target_direction: The direction in which velocity is measured, in degrees from the x axis.
    """

    mass: Values | None = None
    friction: Values | None = None
    damping: Values | None = None
    gravity: Values | None = None
    motor_strength: Values | None = None
    wind: Values | None = None
    wind_angle: Values | None = None
    body_mass: PartValues | None = None
    geom_friction: PartValues | None = None
    joint_damping: PartValues | None = None
    actuator_strength: PartValues | None = None
    disabled: PartFlags | None = None
    reversed: PartFlags | None = None
    motor_angle: Values | None = None
    target_velocity: Values | None = None
    target_direction: Values | None = None


class Switch(Parameters):
    """The `Parameters` that take new values in mid-episode.

    Attributes:
        step: The number of steps before the switch, rounded to an integer.
    """

    step: Values

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        if all(getattr(self, name) is None for name in Parameters.model_fields):
            raise ValueError(f"must also set one of: {', '.join(Parameters.model_fields)}")
        return self


class Grid(Parameters):
    """One context for each combination of the values of `Parameters`, or random samples of them.

    Attributes:
        switch: The values that replace these after a given step of each episode.
        samples: The number of contexts to draw instead, with every value drawn independently.
        seed: The seed of the samples. Each grid of a family has its own random stream.
    """

    switch: Switch | None = None
    samples: StrictInt | None = Field(None, ge=1, le=MAX_ENVS)
    seed: StrictInt = Field(0, ge=0)

    @model_validator(mode="after")
    def _check_seed(self) -> Self:
        if self.seed and self.samples is None:
            raise ValueError("seed has no effect without samples")
        return self


def _validate_index_or_grid(value: object) -> object:
    return value if type(value) is int else Grid.model_validate(value)


Grids = Annotated[Grid | list[Grid], _validate_by_shape(Grid)]
_IndexOrGrid = Annotated[int | Grid, BeforeValidator(_validate_index_or_grid)]
GridsOrIndices = Annotated[Grid | list[int | Grid], _validate_by_shape(Grid, item=_IndexOrGrid)]

RANDOM_PARAMETERS: dict[str, Any] = {
    parameter: {"*": {"low": base**-3, "high": base**3, "log": True}}
    for parameter, base in (("body_mass", 1.5), ("geom_friction", 1.5), ("joint_damping", 1.3))
}
"""ProMP's distribution as a grid to sample: a factor of base^U on each part, with U in (-3, 3)."""
