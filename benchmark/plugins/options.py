"""Validates the options of a suite against a method's `Config` dataclass."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Annotated, Any, TypedDict, get_type_hints

from pydantic import AfterValidator, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from ..core.contract import Method
from ..core.errors import AdaptbenchError, create_unknown_name_error
from ..core.flatten import flatten_table


def make_method(method_class: type[Method], options: Mapping[str, Any], label: str) -> Method:
    """Instantiate `method_class` with `options` replacing its defaults. Errors name `label`."""
    if method_class.Config is None:
        if options:
            raise AdaptbenchError(f"{label} has no options, so {min(options)!r} cannot be set")
        return method_class()
    defaults = method_class.Config()
    adapter = TypeAdapter(_create_schema(defaults, options))
    try:
        config = adapter.validate_python(options, extra="forbid")
    except ValidationError as error:
        details, valid_names = error.errors()[0], list(_iterate_option_names(defaults))
        location = ".".join(map(str, details["loc"]))  # may end in a list index or a union member
        name = next((name for name in valid_names if f"{location}.".startswith(f"{name}.")), None)
        if name is None and details["type"] == "extra_forbidden":
            raise create_unknown_name_error(f"option of {label}", location, valid_names) from None
        value = flatten_table(options).get(name or location, details["input"])
        subject = f"{label}.{name or location}" if location else f"the options of {label}"
        reason = details["msg"].removeprefix("Value error, ")
        raise AdaptbenchError(f"{subject} cannot be {value!r}: {reason}") from None
    return method_class(config)


def resolve_options(method: Method) -> dict[str, Any]:
    """Return every option as JSON, by dotted name. A non-JSON value is replaced by its name."""
    options = to_jsonable_python(
        method.config, fallback=lambda value: getattr(value, "__name__", type(value).__name__)
    )
    return flatten_table(options or {})


def find_non_default_options(method: Method) -> dict[str, Any]:
    """Return the options of `method` that differ from the defaults, by dotted name."""
    options, defaults = resolve_options(method), resolve_options(make_method(type(method), {}, ""))
    return {
        name: options.get(name)
        for name in sorted(options | defaults)
        if name not in options.keys() & defaults.keys()
        or json.dumps(options[name]) != json.dumps(defaults[name])
    }


def _create_schema(defaults: Any, options: Mapping[str, Any]) -> Any:
    """Return a type that validates `options` into a copy of the dataclass instance `defaults`.

    It has only the fields that `options` sets. Validating the whole dataclass would coerce or
    reject its defaults, and would reset a nested instance to its own class's defaults.
    """
    annotations = {}
    for name in (field.name for field in fields(defaults) if field.init and field.name in options):
        if is_dataclass(nested := getattr(defaults, name)) and isinstance(options[name], Mapping):
            annotations[name] = _create_schema(nested, options[name])
        else:
            annotations[name] = get_type_hints(type(defaults), include_extras=True)[name]
    schema = TypedDict("schema", annotations)  # type: ignore[misc]
    return Annotated[schema, AfterValidator(lambda changes: replace(defaults, **changes))]


def _iterate_option_names(config: Any, prefix: str = "") -> Iterator[str]:
    for field in fields(config):
        if is_dataclass(value := getattr(config, field.name)):
            yield from _iterate_option_names(value, f"{prefix}{field.name}.")
        elif field.init:
            yield prefix + field.name
