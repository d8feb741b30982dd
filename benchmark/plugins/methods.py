"""Discovers methods in the `methods` package, in entry points and in users' files."""

import dataclasses
import inspect
import pkgutil
from importlib import import_module, invalidate_caches
from pathlib import Path

from ..core.contract import PRIVILEGES, Method
from ..core.errors import ContractError, create_unknown_name_error
from ..core.names import validate_name
from .registry import PluginKind, PluginRegistry
from .sources import BUILTIN_METHODS


def _get_method_name(value: object, module_name: str) -> str | None:
    """Return the name of `value` if it is a method class, after validating its declaration."""
    if not (isinstance(value, type) and issubclass(value, Method) and "name" in vars(value)):
        return None
    if module_name and not f"{value.__module__}.".startswith(f"{module_name}."):
        return None  # a base class imported from another plugin
    name = validate_name(value.name)
    if inspect.isabstract(value):
        raise ContractError(f"{name} does not define {', '.join(value.__abstractmethods__)}")
    if not isinstance(value.privileges, tuple | list):
        raise ContractError(f'{name}.privileges must be a tuple, such as ("train_context",)')
    for privilege in value.privileges:
        if privilege not in PRIVILEGES:
            raise create_unknown_name_error("privilege", privilege, PRIVILEGES)
    if value.Config is not None:
        if not (isinstance(value.Config, type) and dataclasses.is_dataclass(value.Config)):
            raise ContractError(f"{name}.Config must be a dataclass")
        parameters = inspect.signature(value.Config).parameters.values()
        if any(parameter.default is parameter.empty for parameter in parameters):
            raise ContractError(f"each option of {name}.Config needs a default")
    return name


METHODS: PluginKind[type[Method]] = PluginKind(
    noun="method",
    entry_point_group="adaptbench.methods",
    hint="it needs a subclass of Method that sets its own `name`",
    get_plugin_name=_get_method_name,
)


def create_method_registry() -> PluginRegistry[type[Method]]:
    invalidate_caches()
    modules = pkgutil.iter_modules(import_module(BUILTIN_METHODS).__path__)
    names = [f"{BUILTIN_METHODS}.{name}" for _, name, _ in modules if not name.startswith("_")]
    return PluginRegistry(METHODS, names)


def find_methods(name_or_file: str | Path) -> list[type[Method]]:
    """Return the method class with that name, or every method class in that file."""
    return [plugin.value for plugin in create_method_registry().find_plugins(str(name_or_file))]
