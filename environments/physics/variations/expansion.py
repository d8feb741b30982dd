"""Expands grids into contexts that all have the same keys."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
lazy import mujoco

from ...family import MAX_ENVS, FamilyError
from .effects import STOCK_VALUES, SWITCH_PREFIX, SWITCH_STEP, Context, get_parameter
from .grids import Grid, Parameters, Range
from .parts import PART_KINDS, find_part, list_parts

MAX_GRAVITY = 5.0

_Axis = list[float] | Range


def expand_grids(grids: Sequence[Grid], split_name: str, model: mujoco.MjModel) -> list[Context]:
    """Return the contexts of `grids`, each with only the keys that its grid sets.

    Raises:
        FamilyError: If there are more than `MAX_ENVS`, or a name or a value is invalid.
    """
    contexts: list[Context] = []
    for grid_index, grid in enumerate(grids):
        axes = dict(_iterate_axes(grid, model, ""))
        if grid.switch is not None:
            axes |= _iterate_axes(grid.switch, model, SWITCH_PREFIX)
            axes[SWITCH_STEP] = _convert_to_axis(grid.switch.step)
        for key, axis in axes.items():
            _check_axis(key, axis, grid)
        size = grid.samples or math.prod(len(_list_values(axis)) for axis in axes.values())
        if (total := len(contexts) + size) > MAX_ENVS:
            count = f"{total:,}" if total < 10**12 else "too many"
            raise FamilyError(f"{split_name} has {count} environments (limit {MAX_ENVS:,})")
        if grid.samples is None:
            points = list(product(*map(_list_values, axes.values())))
        else:
            # One stream for each key, so that another key or more samples change no earlier value.
            columns = [
                _sample_values(axis, size, f"{grid.seed}/{split_name}/{grid_index}/{key}")
                for key, axis in axes.items()
            ]
            points = [tuple(column[row] for column in columns) for row in range(size)]
        contexts += [dict(zip(axes, point, strict=True)) for point in points]
    return contexts


class ContextSchema:
    """The keys that `contexts` set, and the values that a context takes for those that it omits."""

    def __init__(self, contexts: Sequence[Context], model: mujoco.MjModel) -> None:
        keys = dict.fromkeys(key for context in contexts for key in context)
        self._first_step = min(
            (round(context[SWITCH_STEP]) for context in contexts if SWITCH_STEP in context),
            default=None,
        )
        keys.pop(SWITCH_STEP, None)
        if not keys:
            raise FamilyError(f"it varies none of: {', '.join(Parameters.model_fields)}")

        def get_sort_key(key: str) -> tuple[str, int]:
            parameter, _, part = key.partition(".")
            return parameter, list_parts(model, PART_KINDS[parameter])[part] if part else 0

        self._keys = sorted({key.removeprefix(SWITCH_PREFIX) for key in keys}, key=get_sort_key)
        self._switched_keys = [key for key in self._keys if SWITCH_PREFIX + key in keys]

    def complete_context(self, context: Context) -> Context:
        """Return `context` with every key: stock values, which persist after the switch."""
        if "target_velocity" in self._keys and "target_velocity" not in context:
            raise FamilyError("target_velocity has no stock value, so every context must set it")
        before = {
            key: context.get(key, STOCK_VALUES.get(get_parameter(key), 1.0)) for key in self._keys
        }
        after = {key: context.get(SWITCH_PREFIX + key, before[key]) for key in self._switched_keys}
        result = before | {SWITCH_PREFIX + key: value for key, value in after.items()}
        if self._first_step is not None:
            # Without a change the step is irrelevant, and must not make equal contexts differ.
            has_change = before | after != before
            result[SWITCH_STEP] = round(context[SWITCH_STEP]) if has_change else self._first_step
        return result | {key: value for key, value in context.items() if key not in result}


def _iterate_axes(
    table: Parameters, model: mujoco.MjModel, prefix: str
) -> Iterator[tuple[str, _Axis]]:
    for parameter in Parameters.model_fields:
        key, values = prefix + parameter, getattr(table, parameter)
        if isinstance(values, dict):
            parts = list_parts(model, PART_KINDS[parameter])
            named = {find_part(parts, name, key): values[name] for name in values if name != "*"}
            if len(named) < len(values.keys() - {"*"}):
                raise FamilyError(f"{key} has both the name and the index of one part")
            for name in parts:
                if (part_values := named.get(name, values.get("*"))) is not None:
                    yield f"{key}.{name}", _convert_to_axis(part_values)
        elif values is not None:
            yield key, _convert_to_axis(values)


def _convert_to_axis(values: Any) -> _Axis:
    if isinstance(values, Range):
        return values
    return list(map(float, values if isinstance(values, list) else [values]))


def _check_axis(key: str, axis: _Axis, grid: Grid) -> None:
    if isinstance(axis, Range) and axis.n is None and grid.samples is None:
        raise FamilyError(f"the range of {key} needs n, or its table needs samples")
    values = (axis.low, axis.high) if isinstance(axis, Range) else axis
    parameter, minimum = get_parameter(key), min(values)
    if key == SWITCH_STEP:
        if minimum < 1:
            raise FamilyError(f"{key} must be at least 1, not {minimum:g}")
    elif parameter not in STOCK_VALUES and (
        minimum < 0 or (parameter in ("mass", "body_mass") and minimum == 0)
    ):
        raise FamilyError(f"{key} is a factor, and cannot be {minimum}")
    if parameter == "gravity" and max(values) > MAX_GRAVITY:
        raise FamilyError(f"{key} is a factor of at most {MAX_GRAVITY:g}, not m/s²")


def _list_values(axis: _Axis) -> list[float]:
    if not isinstance(axis, Range):
        return axis
    assert axis.n is not None
    bounds = axis.low, axis.high
    values = np.geomspace(*bounds, axis.n) if axis.log else np.linspace(*bounds, axis.n)
    return [float(f"{value:.12g}") for value in values]


def _sample_values(axis: _Axis, count: int, stream_name: str) -> list[float]:
    quantiles = np.random.default_rng(list(stream_name.encode())).random(count)
    if not isinstance(axis, Range) or axis.n is not None:
        choices = _list_values(axis)
        return [choices[int(quantile * len(choices))] for quantile in quantiles]
    if axis.log:
        values = axis.low * (axis.high / axis.low) ** quantiles
    else:
        values = axis.low + (axis.high - axis.low) * quantiles
    # Rounded, because the last bits of a power differ between machines.
    return [float(f"{value:.8g}") for value in values]
