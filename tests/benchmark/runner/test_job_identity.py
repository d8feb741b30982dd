"""Released code is keyed by its version, and edited code by its content."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from runner_tools import plan_suite

from adaptbench.benchmark.storage.migrations import read_manifest, read_record

ROOT = Path(__file__).parents[3]
REFERENCE_SUITES = sorted(file.parent.name for file in ROOT.glob("results/reference/*/jobs"))
PENDING_RERUNS = (
    *("pdvf", "pdvf-nn", "pdvf-kmeans", "pdvf-no-dagger-value", "pdvf-no-dagger-policy"),
    *("maml", "ppo-dyn", "ppo-oracle", "rl2", "rma"),
)
"""Methods whose version was raised after their results in `OUTDATED_SUITES` were recorded."""
OUTDATED_SUITES = ("standard", "hard", "interleaved", "interleaved-no-rewards")
INCOMPLETE_SUITES = ("core",)


def test_the_released_checksums_are_current():
    expected = json.loads(next(ROOT.glob("benchmark/**/released_checksums.json")).read_text())
    files = [*ROOT.glob("methods/**/*.py"), *ROOT.glob("environments/**/*.py")]
    actual = [hashlib.sha256(file.read_bytes()).hexdigest()[:16] for file in files]
    assert sorted(expected.values()) == sorted(actual), "run `make checksums`"


@pytest.mark.parametrize("suite", REFERENCE_SUITES)
def test_the_reference_plans_the_committed_keys(suite):
    directory = ROOT / "results/reference" / suite
    jobs = {job.path: job for job in plan_suite(suite).jobs}
    finished = [jobs[job.path] for job in read_manifest(directory).jobs if job.status == "done"]
    assert finished and (len(finished) == len(jobs) or suite in INCOMPLETE_SUITES)
    for job in finished:
        if suite not in OUTDATED_SUITES or job.method not in PENDING_RERUNS:
            assert read_record(directory / job.path).key == job.key, job.path


def test_a_learners_version_is_in_the_key_of_the_methods_that_use_it(monkeypatch):
    methods = ["rl2", "pdvf", str(ROOT / "examples/correlation_ppo.py"), "zero"]
    before = {job.method: job.key for job in plan_suite("smoke", methods).jobs}
    monkeypatch.setattr("adaptbench.methods.ppo.LEARNER_VERSION", 1000)
    after = {job.method: job.key for job in plan_suite("smoke", methods).jobs}
    assert [method for method in before if before[method] == after[method]] == ["zero"]


def test_an_edit_in_a_clone_supersedes_only_what_it_affects(tmp_path):
    clone = tmp_path / "site/adaptbench"
    for package in ("benchmark", "environments", "methods"):
        shutil.copytree(ROOT / package, clone / package)

    def plan_in_clone():
        code = (
            "from runner_tools import plan_suite\n"
            "jobs = plan_suite('smoke', ['zero', 'ppo-all'], ['spaceship']).jobs\n"
            "print(*(job.key for job in jobs))"
        )
        path = os.pathsep.join([str(clone.parent), *sys.path])
        command, environment = [sys.executable, "-c", code], os.environ | {"PYTHONPATH": path}
        keys = subprocess.check_output(command, env=environment).split()
        return keys[0], keys[-1]

    def append_comment(pattern):
        with next(clone.glob(pattern)).open("a") as file:
            file.write("# edited\n")

    zero_key, ppo_key = plan_in_clone()
    append_comment("methods/ppo/learner.py")
    append_comment("environments/**/swimmer.py")
    edited_keys = plan_in_clone()
    assert edited_keys[0] == zero_key and edited_keys[1] != ppo_key
    append_comment("environments/**/spaceship.py")
    assert plan_in_clone()[0] != zero_key
