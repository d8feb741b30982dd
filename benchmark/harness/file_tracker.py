"""Records the user's files that a job reads."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import source_from_cache
from pathlib import Path
from types import CodeType
from typing import Any

from ..core.checksums import compute_path_checksum
from ..storage.records import Dependencies

_MONITORING_TOOL_ID = 4
_SYSTEM_DIRECTORIES = (
    *("/dev", "/etc", "/proc", "/run", "/sys", "/bin", "/lib", "/lib64", "/System", "/Library"),
    *("/usr/bin", "/usr/lib", "/usr/lib64", "/usr/share", "/usr/local/lib", "/usr/local/share"),
    *(Path(sysconfig.get_path("stdlib")).parent, sysconfig.get_path("scripts")),
    *("~/.cache", "~/.nv"),
)
_AUDITED_PACKAGES = {*sys.stdlib_module_names, "adaptbench"}  # they read through Python
_INSTALLATION_NAMES = {"site-packages", "dist-packages"}


class FileTracker:
    """Collects checksums, taken when a file is first read, until the process exits.

    Audit events report what Python opens, imports, lists or executes. Compiled libraries such as
    MuJoCo, safetensors and HDF5 raise no event, so a file also counts as read when its path is the
    first argument of a call outside the standard library. A file that the job writes is an output.
    """

    def __init__(self, dependencies: Dependencies, ignored: Iterable[str | Path]) -> None:
        """`dependencies` are those known at launch. `ignored` lists files and directories."""
        self._initial = dependencies
        paths = [Path(path).expanduser().absolute() for path in (*_SYSTEM_DIRECTORIES, *ignored)]
        self._ignored = {*paths, *map(Path.resolve, paths)}
        self._installed_plugins = [
            root
            for root in map(Path, dependencies.roots.values())
            if _INSTALLATION_NAMES.intersection(root.parent.parts)
        ]
        self._checksums: dict[str, str | None] = {}
        self._listed_directories: set[Path] = set()
        self._outputs: set[str] = set()

    def install_hooks(self) -> None:
        sys.addaudithook(self._handle_audit_event)
        sys.monitoring.use_tool_id(_MONITORING_TOOL_ID, "adaptbench")
        event = sys.monitoring.events.CALL
        sys.monitoring.register_callback(_MONITORING_TOOL_ID, event, self._handle_call)
        sys.monitoring.set_events(_MONITORING_TOOL_ID, event)

    def collect_dependencies(self) -> Dependencies:
        """List the files read so far, except those that the job has changed or deleted since."""
        files = {
            path: checksum
            for path, checksum in list(self._checksums.items())
            if (current := compute_path_checksum(path)) == checksum
            or (current and checksum and path not in self._outputs)
        }
        listed = (Path(path) for path in files if Path(path).parent in self._listed_directories)
        for pattern in {str(path.with_name(f"*{path.suffix}")) for path in listed}:
            files[pattern] = compute_path_checksum(pattern)
        return self._initial.model_copy(update={"files": files}).relocate_files(self._initial)

    def adopt_if_unchanged(self, stored: Dependencies) -> bool:
        """Add the dependencies of a cached result, unless one of its files has changed."""
        stored = stored.relocate_files(self._initial)
        if stored.find_changed_files():
            return False
        self._checksums = stored.files | self._checksums
        return True

    def _handle_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        match event, arguments:
            case "open", (path, _, flags) if flags & (os.O_WRONLY | os.O_TRUNC):
                self._outputs.add(str(self._resolve_path(path)))
            case "os.rename", (_, path, *_):
                self._outputs.add(str(self._resolve_path(path)))
            case "open", (str(path), *_) if "__pycache__" in path and self._resolve_path(path):
                self._record_bytecode(path)
            case "open", (path, *_):
                self._record_read(path, may_be_missing=True)
            case ("import", (_, path, *_)) | ("ctypes.dlopen" | "sqlite3.connect", (path,)):
                self._record_read(path)
            case "subprocess.Popen", (_, command, *_):
                for argument in command if isinstance(command, list) else ():
                    self._record_read(argument)
            case "os.listdir" | "os.scandir", (path,) if not _is_called_by_importlib():
                self._listed_directories.add(self._resolve_path(path or ".") or Path())

    def _handle_call(self, _code: CodeType, _offset: int, function: object, first: object) -> Any:
        if isinstance(first, str | Path):
            module = str(getattr(function, "__module__", None) or "builtins")
            if module.partition(".")[0] not in _AUDITED_PACKAGES and Path(first).is_file():
                return self._record_read(first)
        return sys.monitoring.DISABLE  # a call site without a path is no longer monitored

    def _record_read(self, path: object, may_be_missing: bool = False) -> None:
        file = self._resolve_path(path)
        if file is None or str(file) in self._checksums or str(file) in self._outputs:
            return
        if file.is_file() or (may_be_missing and not file.exists()):
            self._checksums[str(file)] = None  # hashing raises an audit event too
            self._checksums[str(file)] = compute_path_checksum(str(file))

    def _record_bytecode(self, path: str) -> None:
        with suppress(ValueError):  # not the cache of a module
            self._record_read(source := source_from_cache(path))
            # Python compares whole seconds, and so can miss an edit. It compiles after this error.
            if Path(source).stat().st_mtime_ns >= Path(path).stat().st_mtime_ns:
                raise OSError(f"{path} is older than its source")

    def _resolve_path(self, path: object) -> Path | None:
        """The absolute path of a user's file. Symbolic links stay, since they may be retargeted."""
        if not isinstance(path, str | bytes | os.PathLike) or "\0" in (name := os.fsdecode(path)):
            return None
        file = Path(os.path.abspath(name))  # noqa: PTH100
        is_in_plugin = any(map(file.is_relative_to, self._installed_plugins))
        if _INSTALLATION_NAMES.intersection(file.parts) and not is_in_plugin:
            return None
        return None if self._ignored.intersection((file, *file.parents)) else file


def _is_called_by_importlib() -> bool:
    return "importlib" in sys._getframe(2).f_code.co_filename
