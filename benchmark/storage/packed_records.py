"""Stores the records of one method on one family as one archive, to commit and ship them."""

import io
import lzma
import tarfile
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..core.errors import AdaptbenchError
from .files import write_atomic
from .layout import PACKED_RECORDS_FILE, RECORD_FILE

_RECORD_PATTERN = f"seed-*/{RECORD_FILE}"


def read_record_bytes(job_directory: Path) -> bytes:
    """Read the job's record file, or else its packed copy. Raises `FileNotFoundError`."""
    with suppress(FileNotFoundError):
        return (job_directory / RECORD_FILE).read_bytes()
    records = _read_archive(job_directory.with_name(PACKED_RECORDS_FILE))
    if (record := records.get(f"{job_directory.name}/{RECORD_FILE}")) is None:
        raise FileNotFoundError(job_directory / RECORD_FILE)
    return record


def pack_records(root: Path) -> None:
    """Move every record of the run directory into archives. Requires `lock_run_directory`."""
    for directory in root.glob("jobs/*/*/"):
        if not (paths := sorted(directory.glob(_RECORD_PATTERN))):
            continue
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:xz") as archive:
            for path in paths:
                # Without owners and times, equal records give an equal archive.
                member = tarfile.TarInfo(path.relative_to(directory).as_posix())
                member.size = path.stat().st_size
                archive.addfile(member, io.BytesIO(path.read_bytes()))
        write_atomic(directory / PACKED_RECORDS_FILE, buffer.getvalue())
        for path in paths:
            path.unlink()
            if not any(path.parent.iterdir()):
                path.parent.rmdir()


def unpack_records(root: Path) -> None:
    """Undo `pack_records`. A record file that exists is kept."""
    for path in list(root.glob(f"jobs/*/*/{PACKED_RECORDS_FILE}")):
        for name, record in _read_archive(path).items():
            if not (path.parent / name).exists():
                write_atomic(path.parent / name, record)
        path.unlink()


def _read_archive(path: Path) -> Mapping[str, bytes]:
    try:
        return _decompress_records(path.read_bytes())
    except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
        raise AdaptbenchError(f"{path} is damaged ({error}): restore or delete it") from None


@lru_cache(maxsize=1)  # the seeds of one archive are read consecutively
def _decompress_records(data: bytes) -> Mapping[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(lzma.decompress(data)), mode="r:") as archive:
        return {
            member.name: file.read()
            for member in archive
            if Path(member.name).full_match(_RECORD_PATTERN)
            if (file := archive.extractfile(member))
        }
