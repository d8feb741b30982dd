"""Installation from a wheel or a git URL, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE_DIRECTORIES = {
    "benchmark": "adaptbench/benchmark",
    "environments": "adaptbench/environments",
    "methods": "adaptbench/methods",
    "results/reference": "adaptbench/reference",
}
PIP = [sys.executable, "-m", "pip", "--quiet"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def run_git(directory, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree's source, so that builds leave nothing in the checkout."""
    directory = tmp_path_factory.mktemp("clone")
    paths = [*PACKAGE_DIRECTORIES, "pyproject.toml", "README.md", "LICENSE"]
    tracked_files = run_git(
        ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *paths
    )
    for name in tracked_files.split("\0"):
        if (ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name)
    run_git(directory, "init")
    run_git(directory, "add", ".")
    run_git(directory, "commit", "-m", "Snapshot")
    return directory


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", directory, clone], check=True)
    (wheel_file,) = directory.glob("*.whl")
    return wheel_file


def test_wheel_contains_every_module_and_data_file(clone, wheel):
    expected = {
        name.replace(directory, package, 1)
        for directory, package in PACKAGE_DIRECTORIES.items()
        for name in run_git(clone, "ls-files", directory).splitlines()
        if not (directory == "results/reference" and ("/report/" in name or "/." in name))
    }
    assert {"adaptbench/benchmark/py.typed", "adaptbench/methods/references.py"} <= expected
    actual = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert actual == expected
    assert wheel.stat().st_size < 10e6


def install_and_run(source, directory, *flags):
    """Install into `directory`, which precedes the checkout on the path, and run `smoke` there."""
    site = directory / "site-packages"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", site, source], check=True)
    command = [sys.executable, site / "bin/adaptbench", "run", "smoke", *flags]
    subprocess.run(command, cwd=directory, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    out = directory / "results/smoke"
    spec = json.loads(next(out.glob("jobs/*/*/*/job.json")).read_text())
    assert all(
        Path(module["path"]).is_relative_to(site) for module in spec["source"]["modules"].values()
    )
    assert (out / "report/index.html").exists()
    return json.loads((out / "manifest.json").read_text())


def test_the_wheel_runs_every_method_of_smoke(wheel, tmp_path):
    manifest = install_and_run(wheel, tmp_path, "--families", "spaceship", "--seeds", "1")
    assert [job["status"] for job in manifest["jobs"]] == ["done"] * 8
    assert manifest["commit"] is None


def test_a_git_url_runs_every_family_of_smoke_and_records_its_commit(clone, tmp_path):
    manifest = install_and_run(f"git+{clone.as_uri()}", tmp_path, "--methods", "random")
    assert [job["status"] for job in manifest["jobs"]] == ["done"] * 8
    assert {job["commit"] for job in manifest["jobs"]} == {
        run_git(clone, "rev-parse", "HEAD").strip()
    }
