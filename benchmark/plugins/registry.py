"""A registry of one kind of plugin, filled from modules, entry points and files."""

import traceback
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from ..core.errors import AdaptbenchError, create_unknown_name_error, describe_error
from .sources import PluginOrigin


class BrokenPluginError(AdaptbenchError):
    """A plugin exists but cannot be loaded."""


@dataclass(frozen=True)
class Plugin[T]:
    name: str
    value: T
    origin: PluginOrigin


@dataclass(frozen=True)
class PluginKind[T]:
    """How to recognize methods, or families, among the members of a module."""

    noun: str
    entry_point_group: str
    hint: str
    """What a module must define, for error messages."""
    get_plugin_name: Callable[[object, str], str | None]
    """Maps (object, module name) to a name, or None for a non-plugin. Raises if it is invalid."""
    import_context: Callable[[], AbstractContextManager[None]] = nullcontext
    """Active while a plugin's module is imported."""

    def list_plugins(self, origin: PluginOrigin, module: ModuleType) -> list[Plugin[T]]:
        attribute, module_name = origin.attribute, "" if origin.attribute else origin.module
        values = [attrgetter(attribute)(module)] if attribute else vars(module).values()
        unique_values = {id(value): value for value in values}.values()
        pairs = ((self.get_plugin_name(value, module_name), value) for value in unique_values)
        return [Plugin(name, value, origin) for name, value in pairs if name is not None]

    def select_plugin(self, origin: PluginOrigin, module: ModuleType, name: str) -> T:
        values = {plugin.name: plugin.value for plugin in self.list_plugins(origin, module)}
        if name not in values:
            raise AdaptbenchError(f"{origin} has no {self.noun} {name!r}")
        return values[name]


def is_file_reference(reference: str) -> bool:
    """Return whether `reference` is the path of a file or package directory, not a name."""
    return reference.endswith((".py", "/"))


class PluginRegistry[T]:
    """Plugins by name. `reserved_names` are valid names that no plugin may take."""

    def __init__(
        self, kind: PluginKind[T], modules: Iterable[str] = (), reserved_names: Iterable[str] = ()
    ) -> None:
        self.kind, self._reserved_names = kind, list(reserved_names)
        self.plugins: dict[str, Plugin[T]] = {}
        self.load_errors: dict[PluginOrigin, str] = {}
        self._plugins_by_file: dict[Path, list[Plugin[T]]] = {}
        for module in modules:
            self._register_origin(PluginOrigin(module))
        for entry_point in entry_points(group=kind.entry_point_group):
            self._register_origin(PluginOrigin(entry_point.module, attribute=entry_point.attr))

    @property
    def names(self) -> list[str]:
        return [*self._reserved_names, *self.plugins]

    def find_plugins(self, reference: str) -> list[Plugin[T]]:
        """Return the plugin with that name, or every plugin in that file."""
        if is_file_reference(reference):
            return self._load_file(reference)
        if reference in self.plugins:
            return [self.plugins[reference]]
        if message := self.find_load_error(reference):
            raise BrokenPluginError(f"{self.kind.noun} {reference!r}: {message}")
        raise create_unknown_name_error(self.kind.noun, reference, self.names)

    def find_load_error(self, name: str) -> str | None:
        """Return the error of a broken plugin whose source contains `name`, if there is one."""
        errors = self.load_errors.items()
        return next((message for origin, message in errors if _contains_name(origin, name)), None)

    def find_one(self, reference: str) -> Plugin[T]:
        """Like `find_plugins`, but raise unless there is exactly one."""
        if len(plugins := self.find_plugins(reference)) > 1:
            names = ", ".join(plugin.name for plugin in plugins)
            raise AdaptbenchError(f"{reference} has more than one {self.kind.noun}: {names}")
        return plugins[0]

    def _load_file(self, reference: str) -> list[Plugin[T]]:
        file = Path(reference).expanduser().resolve()
        file = file / "__init__.py" if file.is_dir() else file
        if not file.is_file():
            raise AdaptbenchError(f"there is no {self.kind.noun} file {file}")
        origin = PluginOrigin.from_file(file)
        if file not in self._plugins_by_file and origin not in self.load_errors:
            self._register_origin(origin)
        if origin in self.load_errors:
            raise BrokenPluginError(self.load_errors[origin])
        if not self._plugins_by_file[file]:
            raise AdaptbenchError(f"{reference} has no {self.kind.noun}: {self.kind.hint}")
        return self._plugins_by_file[file]

    def _register_origin(self, origin: PluginOrigin) -> None:
        try:
            with self.kind.import_context():
                module = origin.load_module()
            plugins = self.kind.list_plugins(origin, module)
        except (Exception, SystemExit) as error:
            self.load_errors[origin] = f"{origin} is broken: {_describe_load_error(error)}"
            return
        self._plugins_by_file.setdefault(Path(module.__file__ or "").resolve(), []).extend(plugins)
        for plugin in plugins:
            existing = self.plugins.setdefault(plugin.name, plugin)
            if existing.value is not plugin.value or plugin.name in self._reserved_names:
                other = "a built-in one" if existing is plugin else f"one in {existing.origin}"
                raise AdaptbenchError(
                    f"the {self.kind.noun} {plugin.name!r} in {origin} has the same name as {other}"
                )


def _describe_load_error(error: BaseException) -> str:
    """Describe `error`, with the innermost module-level line of its traceback."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.name == "<module>":
            return f"{describe_error(error)} ({Path(frame.filename).name}, line {frame.lineno})"
    return describe_error(error)


def _contains_name(origin: PluginOrigin, name: str) -> bool:
    """Return whether the source at `origin` contains `name` as a string literal."""
    try:
        file = Path(origin.file or getattr(find_spec(origin.module), "origin", None) or "")
        files = file.parent.rglob("*.py") if file.stem == "__init__" else [file]
        code = b"".join(map(Path.read_bytes, files))
    except Exception:  # find_spec imports the parent package, which may be the broken code
        return False
    return f'"{name}"'.encode() in code.replace(b"'", b'"')
