"""Snapshots of a plugin's source. Jobs hash and run the snapshot, so later edits have no effect."""

import ast
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import decode_source, find_spec, resolve_name, spec_from_file_location
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import Any

from ..core.checksums import compute_checksum, load_released_checksums
from ..core.seeding import compute_digest
from ..storage.records import StoredModel
from .fingerprint import compute_fingerprint

BUILTIN_METHODS = "adaptbench.methods"
# These are never part of a snapshot, even if they are installed from a checkout.
_LIBRARIES = {"adaptbench", "gymnasium", "mujoco", "numpy", "pydantic", "scipy", "torch"}


@dataclass(frozen=True)
class PluginOrigin:
    """The location of a plugin: an importable module, or a file with a generated module name."""

    module: str
    file: str | None = None
    attribute: str | None = None
    """The object within the module, if an entry point names one."""

    @classmethod
    def from_file(cls, file: Path) -> PluginOrigin:
        return cls(module=f"adaptbench_plugin_{compute_digest(str(file))[:8]}", file=str(file))

    @property
    def is_builtin(self) -> bool:
        return self.module.startswith(f"{BUILTIN_METHODS}.")

    def get_portable_name(self, module: str) -> str:
        """Return a name for `module` that does not depend on the path of the plugin's file."""
        return module.replace(self.module, "<plugin>") if self.file else module

    def __str__(self) -> str:
        return self.file or self.module

    def load_module(self) -> ModuleType:
        """Import the module. A file is executed again on each call."""
        return self.read_source().load_module() if self.file else import_module(self.module)

    def read_source(self) -> SourceSnapshot:
        return _SnapshotBuilder(self).build_snapshot()


class ModuleSnapshot(StoredModel):
    path: str
    text: str
    checksum: str


class SourceSnapshot(StoredModel):
    origin: PluginOrigin
    modules: dict[str, ModuleSnapshot]
    """Every local module that loading the plugin may execute, by name."""
    fingerprints: dict[str, str]
    """Of the unreleased modules that the plugin imports transitively, by portable name."""
    imports_torch: bool

    @property
    def unreleased_modules(self) -> dict[str, ModuleSnapshot]:
        """The user's modules and edited built-in modules, by portable name."""
        return {
            self.origin.get_portable_name(name): module
            for name, module in sorted(self.modules.items())
            if not _is_released(name, module)
        }

    @contextmanager
    def redirect_imports(self) -> Iterator[None]:
        """Within this context, importing one of `modules` executes its stored text."""
        sys.meta_path.insert(0, importer := _SnapshotImporter(self.modules))
        try:
            yield
        finally:
            sys.meta_path.remove(importer)

    def load_module(self) -> ModuleType:
        if self.origin.file:
            if (import_root := _get_import_root(self.origin.file)) not in sys.path:
                sys.path.append(import_root)
            for name in self.modules:
                loader = getattr(sys.modules.get(name), "__loader__", None)
                if isinstance(loader, _SnapshotImporter) and not name.startswith(BUILTIN_METHODS):
                    del sys.modules[name]
        with self.redirect_imports():
            return import_module(self.origin.module)


def _is_released(name: str, module: ModuleSnapshot) -> bool:
    return load_released_checksums().get(name) == module.checksum


class _SnapshotImporter(MetaPathFinder, Loader):
    """Modules keep their original `__file__`, so that they find adjacent data files."""

    def __init__(self, modules: dict[str, ModuleSnapshot]) -> None:
        self._modules = modules

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        file = Path(self._modules[name].path)
        paths = [str(file.parent)] if file.stem == "__init__" else None
        loader: Any = self  # the type stubs still require the removed `load_module`
        return spec_from_file_location(name, file, loader=loader, submodule_search_locations=paths)

    def exec_module(self, module: ModuleType) -> None:
        snapshot = self._modules[module.__name__]
        exec(compile(snapshot.text, snapshot.path, "exec", dont_inherit=True), vars(module))


def _get_import_root(file: str) -> str:
    """Return the directory whose modules a plugin file or package can import by name."""
    path = Path(file)
    return str(path.parents[1] if path.stem == "__init__" else path.parent)


class _SnapshotBuilder:
    """Follows import statements through local modules without executing them."""

    def __init__(self, origin: PluginOrigin) -> None:
        self._origin = origin
        self._modules: dict[str, ModuleSnapshot] = {}
        self._get_spec = cache(self._find_local_spec)

    def build_snapshot(self) -> SourceSnapshot:
        imported_names = self._collect_imports(include_parents=False)
        self._collect_imports(include_parents=True)
        return SourceSnapshot(
            origin=self._origin,
            modules=self._modules,
            fingerprints={
                self._origin.get_portable_name(name): _parse_module(module.text, module.path)[0]
                for name, module in sorted(self._modules.items())
                if name in imported_names and not _is_released(name, module)
            },
            imports_torch="torch" in {name.partition(".")[0] for name in imported_names},
        )

    def _collect_imports(self, include_parents: bool) -> set[str]:
        """Return every transitively imported name, and store the local modules among them."""
        visited: set[str] = set()
        stack = [self._origin.module]
        while stack:
            if (name := stack.pop()) in visited:
                continue
            visited.add(name)
            spec = self._get_spec(name)
            if name == BUILTIN_METHODS or spec is None or spec.origin is None:
                continue
            if name not in self._modules:
                content = Path(spec.origin).read_bytes()
                text, checksum = decode_source(content), compute_checksum(content)
                self._modules[name] = ModuleSnapshot(path=spec.origin, text=text, checksum=checksum)
            for imported_name in _parse_module(self._modules[name].text, spec.origin)[1]:
                if not imported_name.startswith(".") or spec.parent:
                    stack.append(resolve_name(imported_name, spec.parent))
            if include_parents:
                stack += _list_prefixes(name)
        return visited

    def _find_local_spec(self, name: str) -> ModuleSpec | None:
        """Return the spec of `name` if it is a local module, package or namespace package."""
        origin = self._origin
        if origin.file and name == origin.module:
            return spec_from_file_location(name, origin.file)
        if name == BUILTIN_METHODS:
            return find_spec(name)
        if parent_name := name.rpartition(".")[0]:
            parent = self._get_spec(parent_name)
            return _search_directories(name, (parent and parent.submodule_search_locations) or [])
        if name in _LIBRARIES or name in sys.stdlib_module_names or name == "__main__":
            return None
        sibling = _search_directories(name, [_get_import_root(origin.file)] if origin.file else [])
        if sibling and sibling.origin not in (None, origin.file):
            return sibling
        spec = find_spec(name)
        if spec is None or not (spec.origin or ".py").endswith(".py"):
            return sibling
        location = spec.origin or next(iter(spec.submodule_search_locations or []), "")
        is_installed = {"site-packages", "dist-packages"} & set(Path(location).parts)
        return None if is_installed and name != origin.module.partition(".")[0] else spec


def _search_directories(name: str, directories: Sequence[str]) -> ModuleSpec | None:
    finders = (FileFinder(directory, (SourceFileLoader, [".py"])) for directory in directories)
    return next(filter(None, (finder.find_spec(name) for finder in finders)), None)


def _list_prefixes(name: str) -> list[str]:
    """Return ["a", "a.b", "a.b.c"] for "a.b.c"."""
    return list(accumulate(name.split("."), "{}.{}".format))


@cache
def _parse_module(text: str, path: str) -> tuple[str, list[str]]:
    """Return a module's fingerprint, and each imported name that could be a module."""
    tree = ast.parse(text, path)
    names: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [prefix for alias in node.names for prefix in _list_prefixes(alias.name)]
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            separator = "." if node.module else ""
            names += [base, *(f"{base}{separator}{alias.name}" for alias in node.names)]
    return compute_fingerprint(tree), names
