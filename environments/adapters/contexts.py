"""Encodes a user's contexts as the vectors that privileged methods receive."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from ..family import FamilyError


def convert_to_json(contexts: Sequence[Any]) -> list[Any]:
    """Return `contexts` as JSON values."""

    def convert_numpy(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        raise FamilyError(
            f"a context holds a {type(value).__name__}: contexts must be numbers or strings, "
            "or lists, dicts or dataclasses of them"
        )

    return [to_jsonable_python(context, fallback=convert_numpy) for context in contexts]


def encode_contexts(
    contexts: Sequence[Any], train_count: int, angle_keys: Sequence[str] = ()
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return an array with one row per JSON context, and the name of each column.

    Numbers are scaled so that the first `train_count` contexts span [-1, 1], so their encoding is
    independent of the test contexts. The angles in degrees at `angle_keys` become (cos, sin).
    Other values are one-hot encoded.
    """
    rows = [dict(_iterate_leaves(context, "")) for context in contexts]
    for context, row in zip(contexts, rows, strict=True):
        if not row or row.keys() != rows[0].keys():
            raise FamilyError(
                f"every context must have the same fields, and at least one: "
                f"compare {contexts[0]!r} with {context!r}"
            )
    columns: dict[str, np.ndarray] = {}
    for path in rows[0]:
        values, name = [row[path] for row in rows], path.lstrip(".") or "context"
        if name in angle_keys:
            radians = np.radians(values)
            columns |= {f"{name}.cos": np.cos(radians), f"{name}.sin": np.sin(radians)}
        elif all(isinstance(value, int | float) for value in values):
            columns[name] = _scale_column(np.array(values, np.float64), train_count, name)
        else:
            for category in dict.fromkeys(values):
                columns[f"{name}={category!r}"] = np.array(
                    [float(value == category) for value in values]
                )
    return np.stack(list(columns.values()), axis=1), tuple(columns)


def _iterate_leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _iterate_leaves(item, f"{path}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _iterate_leaves(item, f"{path}[{index}]")
    else:
        yield path, value


def _scale_column(values: np.ndarray, train_count: int, name: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise FamilyError(f"{name} must be finite, not {values[~np.isfinite(values)][0]}")
    train = values[:train_count]
    centered = values - (train.min() + train.max()) / 2
    return centered / (np.ptp(train) / 2 or np.abs(centered).max() or 1.0)
