"""Writes output files, without overwriting files that the user created or edited.

A ledger beside the files has a line `CHECKSUM  NAME` for each, as `sha256sum` prints them. Only a
file that still has a recorded checksum is replaced or removed. Older ledgers hold names alone, so
an edit cannot be detected: such a file is moved to a backup directory instead.
"""

import logging
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from rich.text import Text

from ..core.checksums import compute_sha256
from ..core.errors import AdaptbenchError
from ..core.text_format import format_list
from .files import write_atomic

_LEDGER_PREFIX = ".adaptbench"

Checksums = dict[str, set[str]]
"""By file name. A file has two while it is being replaced, and none in a names-only ledger."""

_LEDGER_LINE = re.compile(r"(?:([0-9a-f]{64})  )?([^\0]+)")
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutputSummary:
    """The result of a command that writes files. `str` gives the notes, then the summary.

    Attributes:
        files: The paths of the files that were written.
        summary: The text that the command prints last.
        notes: Warnings about the input, such as missing jobs.
    """

    files: list[Path]
    summary: str
    notes: list[str]

    def __str__(self) -> str:
        return "\n".join([*self.notes, self.summary])

    def __rich__(self) -> Text:
        return Text(str(self))


def write_output_directory(
    directory: Path, files: Mapping[str, str | bytes], kind: str
) -> list[Path]:
    """Write `files` in `directory`, and remove the unedited files of an earlier output of `kind`.

    Raises `AdaptbenchError`, before writing anything, if an edited or unrecorded file would be
    replaced.
    """
    _write_files(directory / f"{_LEDGER_PREFIX}-{kind}", files, kind)
    return [directory / name for name in files]


def write_file(path: Path, content: str, kind: str) -> None:
    """Write one file, with a separate ledger. A file at `path` with no checksum is backed up."""
    ledger = path.parent / f"{_LEDGER_PREFIX}-{kind}-{path.name}.sha256"
    _write_files(ledger, {path.name: content}, kind, assumed_names=[path.name])


def archive_output(directory: Path, kind: str, destination: Path) -> None:
    """Move the ledger of `kind`, and the files that it lists, from `directory` to `destination`.

    Edited files move too, and other files stay. Does nothing if there is no ledger. Raises
    `AdaptbenchError`, before moving anything, if a file in `destination` would be replaced.
    """
    ledger = directory / f"{_LEDGER_PREFIX}-{kind}"
    try:
        if ledger.is_file():
            names = [name for name in _read_ledger(ledger) if _is_file_inside(directory, name)]
            _move_files(directory, [*names, ledger.name], destination)
    except OSError as error:
        raise AdaptbenchError(
            f"cannot move the {kind} in {directory} to {destination}: {error.strerror}"
        ) from None


def _write_files(
    ledger: Path, files: Mapping[str, str | bytes], kind: str, assumed_names: Collection[str] = ()
) -> None:
    """`assumed_names` count as listed in `ledger` without a checksum, unless it has one."""
    directory = ledger.parent
    contents = {
        name: data.encode() if isinstance(data, str) else data for name, data in files.items()
    }
    new = {name: compute_sha256(content) for name, content in contents.items()}
    try:
        recorded: Checksums = {name: set() for name in assumed_names} | _read_ledger(ledger)
        obsolete = {name for name in recorded.keys() - new if _is_file_inside(directory, name)}
        paths = {name: directory / name for name in (*new, *sorted(obsolete))}
        current = {name: compute_sha256(path) for name, path in paths.items() if path.is_file()}
        changed = [name for name in new if current.get(name) != new[name]]
        # A symbolic link always belongs to the user, whatever its target is.
        tracked = [
            name
            for name in (*changed, *obsolete)
            if name in recorded and name in current and not paths[name].is_symlink()
        ]
        unedited = {name: current[name] for name in tracked if current[name] in recorded[name]}
        unverified = [name for name in tracked if not recorded[name]]
        existing = {name for name in changed if paths[name].exists(follow_symlinks=False)}
        if conflicts := sorted(existing.difference(unedited, unverified)):
            raise AdaptbenchError(
                f"nothing was written, because files in {directory} were edited or are not from an "
                f"earlier {kind} command: {format_list(conflicts, 50)}. Move or delete them, or "
                "choose another --out"
            )
        if unverified:
            _back_up_files(directory, unverified)
        # Both versions are recorded first, so that the next call recognizes either after a crash.
        write_atomic(ledger, _format_ledger([*unedited.items(), *new.items()]))
        for name in changed:
            write_atomic(paths[name], contents[name])
        for name in unedited.keys() - new:
            paths[name].unlink()
        write_atomic(ledger, _format_ledger(new.items()))
    except OSError as error:
        raise AdaptbenchError(f"cannot write to {directory}: {error.strerror}") from None
    if kept := sorted(obsolete.difference(unedited, unverified)):
        message = "Edited files in %s were kept, but are not part of this %s: %s"
        _logger.warning(message, directory, kind, format_list(kept))


def _read_ledger(ledger: Path) -> Checksums:
    """Skips lines that name no file under the ledger's directory."""
    recorded: Checksums = {}
    text = ledger.read_text("utf-8", errors="replace") if ledger.is_file() else ""
    for match in filter(None, map(_LEDGER_LINE.fullmatch, text.splitlines())):
        checksum, path = match[1], Path(match[2])
        if not path.is_absolute() and ".." not in path.parts and path != Path(ledger.name):
            recorded.setdefault(path.as_posix(), set()).update([checksum] if checksum else [])
    return recorded


def _format_ledger(entries: Iterable[tuple[str, str]]) -> str:
    return "".join(f"{checksum}  {name}\n" for name, checksum in sorted(entries))


def _is_file_inside(directory: Path, name: str) -> bool:
    """Whether `name` is a file that no symbolic link puts outside `directory`."""
    path = directory / name
    return path.is_file() and path.resolve().is_relative_to(directory.resolve())


def _back_up_files(directory: Path, names: list[str]) -> None:
    candidates = (directory / f"backup-{index}" for index in count(1))
    backup = next(path for path in candidates if not path.exists(follow_symlinks=False))
    _move_files(directory, names, backup)
    _logger.warning("Files with no recorded checksum may be edited, and were moved to %s", backup)


def _move_files(source: Path, names: list[str], destination: Path) -> None:
    """Moves `names` in order, and removes the subdirectories of `source` that this empties."""
    if conflicts := [name for name in names if (destination / name).exists(follow_symlinks=False)]:
        raise AdaptbenchError(f"{destination} already has {format_list(conflicts)}: move them")
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, destination / name)
    for parent in {Path(name).parent for name in names} - {Path()}:
        with suppress(OSError):  # not empty
            (source / parent).rmdir()
