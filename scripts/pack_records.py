"""Packs the records of the given run directories, as they are committed. Run by `make pack`."""

import sys
from pathlib import Path

from adaptbench.benchmark.storage.packed_records import pack_records
from adaptbench.benchmark.storage.run_directory import lock_run_directory

for run_directory in map(Path, sys.argv[1:]):
    with lock_run_directory(run_directory):
        pack_records(run_directory)
