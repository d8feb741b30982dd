"""The names of the files and directories in a run directory.

manifest.json   a `Manifest`
scores.csv      the scores of every finished job in the manifest
stages/         the stage cache
superseded/     results that a later run replaced
jobs/LABEL/FAMILY/seed-N/
    job.json    the job's specification
    record.json a `JobRecord`; it is written last, and marks the job as finished
jobs/LABEL/FAMILY/records.tar.xz    in the reference results, replaces each seed's record.json
"""

import re
from pathlib import Path

from ..core.seeding import compute_digest

MANIFEST_FILE, SCORES_FILE, LOCK_FILE = "manifest.json", "scores.csv", "run.lock"
STAGES_DIRECTORY, SUPERSEDED_DIRECTORY = "stages", "superseded"

SPEC_FILE, RECORD_FILE, WEIGHTS_FILE = "job.json", "record.json", "weights.safetensors"
LOG_FILE, METRICS_FILE, PROGRESS_FILE = "log.txt", "metrics.jsonl", "progress"
TENSORBOARD_DIRECTORY, PACKED_RECORDS_FILE = "tensorboard", "records.tar.xz"
JOB_OUTPUT_FILES = (WEIGHTS_FILE, LOG_FILE, METRICS_FILE, PROGRESS_FILE)


def get_directory_name(name: str) -> str:
    """A safe path component that is unique to `name`, even on a case-insensitive file system."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name):
        return name
    return f"{'-'.join(re.findall('[a-z0-9]+', name.lower()))[:40]}+{compute_digest(name)[:10]}"


def get_job_path(label: str, family: str, seed: int) -> str:
    """The path of a job's directory, relative to the run directory."""
    return f"jobs/{get_directory_name(label)}/{get_directory_name(family)}/seed-{seed}"


def get_stage_directory(job_directory: Path) -> Path:
    """The stage cache of the run directory that contains `job_directory`."""
    return job_directory.parents[3] / STAGES_DIRECTORY
