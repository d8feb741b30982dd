"""Settings for every test."""

import os
import sys

# Tests run in parallel processes, on models too small to gain from threads.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def isolate_import_path(monkeypatch):
    """Loading a plugin adds its directory to `sys.path`, where later tests would find it."""
    monkeypatch.setattr(sys, "path", [*sys.path])
