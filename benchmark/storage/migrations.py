"""Reads the files of a run directory, in any released format."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from ..core.checksums import compute_checksum
from ..core.errors import AdaptbenchError
from ..core.flatten import flatten_table
from .layout import MANIFEST_FILE, RECORD_FILE, SPEC_FILE
from .packed_records import read_record_bytes
from .records import FORMAT_VERSION, JobRecord, Manifest


def read_manifest(run_directory: Path) -> Manifest | None:
    """None if `run_directory` has no valid manifest."""
    try:
        return Manifest.model_validate(_read_table(run_directory / MANIFEST_FILE))
    except OSError, ValueError, TypeError:
        return None


def read_record(job_directory: Path) -> JobRecord | None:
    """None if the job has no valid record. A format-1 record keeps its `format` and `inputs`."""
    try:
        table = _parse_table(read_record_bytes(job_directory), job_directory / RECORD_FILE)
        if table["format"] == 1:
            table["options"] = flatten_table(table["inputs"]["options"])
            table["fingerprints"] = _drop_released_modules(table["inputs"]["source"])
        return JobRecord.model_validate(table)
    except FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError:
        return None


def read_job_table(job_directory: Path) -> dict[str, Any]:
    """The contents of job.json. Raises `OSError`, `ValueError` or `LookupError` if damaged."""
    table = _read_table(job_directory / SPEC_FILE)
    if table["format"] == 1:
        for source in filter(None, (table["source"], table["family"]["source"])):
            source["fingerprints"] = _drop_released_modules(source.pop("hashes"))
            for module in source["modules"].values():
                module["checksum"] = compute_checksum(module["text"].encode())
        table["inputs"]["family"]["version"] = _get_declared_version(table)
    return table


def _get_declared_version(job: dict[str, Any]) -> str:
    """Format 1 appended a hash of a family file's code to the version in a job's inputs."""
    version = job["inputs"]["family"]["version"]
    return str(version.rpartition("+")[0] if job["family"]["source"] else version)


def _read_table(path: Path) -> dict[str, Any]:
    return _parse_table(path.read_bytes(), path)


def _parse_table(data: bytes, path: Path) -> dict[str, Any]:
    table = {"format": 1} | json.loads(data)
    if table["format"] > FORMAT_VERSION:
        raise AdaptbenchError(f"{path} is in format {table['format']}, from a later adaptbench")
    return dict(table)


def _drop_released_modules(fingerprints: dict[str, str]) -> dict[str, str]:
    released = _load_format_1_fingerprints()
    return {name: value for name, value in fingerprints.items() if released.get(name) != value}


@cache
def _load_format_1_fingerprints() -> dict[str, str]:
    """The fingerprints of the built-in methods' modules, all at version 1, in format 1."""
    return dict(json.loads(Path(__file__).with_name("format_1_fingerprints.json").read_bytes()))
