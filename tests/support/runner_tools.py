"""Helpers for tests that call `run`: a tiny suite, plugin files, result readers and processes."""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from adaptbench.benchmark import run
from adaptbench.benchmark.runner.plan import make_plan
from adaptbench.benchmark.runner.selection import select_plugins
from adaptbench.benchmark.suites.loading import load_suite

TOY_PLUGIN = Path(__file__).with_name("toy_plugin.py")
TINY_SUITE = Path(__file__).with_name("tiny.toml")
CLI_COMMAND = [
    sys.executable,
    "-c",
    "from adaptbench.benchmark.cli import main; raise SystemExit(main())",
]
TINY_ARGUMENTS = {"methods": [TOY_PLUGIN], "families": ["spaceship"], "workers": 2, "report": False}
TINY_FLAGS = [TINY_SUITE, "--methods", TOY_PLUGIN, "--families", "spaceship", "--no-report"]


def run_tiny_suite(out, suite=TINY_SUITE, **overrides):
    return run(suite, out=out, **TINY_ARGUMENTS | overrides)


def plan_suite(name_or_file, methods=None, families=None):
    suite = load_suite(name_or_file)
    return make_plan(suite, select_plugins(suite, methods, families), suite)


def read_scores_csv(out):
    return (out / "scores.csv").read_text()


def read_score_rows(out, **filters):
    rows = csv.DictReader(read_scores_csv(out).splitlines())
    return [row for row in rows if all(row[key] == str(value) for key, value in filters.items())]


def read_manifest_json(out):
    return json.loads((out / "manifest.json").read_text())


def read_record_json(out, label="toy", family="spaceship", seed=0):
    return json.loads((out / f"jobs/{label}/{family}/seed-{seed}/record.json").read_text())


def read_all_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def write_suite(directory, text, name="suite.toml"):
    directory.mkdir(exist_ok=True)
    (directory / name).write_text(text)
    return directory / name


def write_plugin(path, name, train="pass", act="np.zeros((len(obs), 2))", top="", body=""):
    """Write a minimal plugin with the agent class `A` and the method class `M`.

    `train` is a statement of `M.train`, `act` is the expression that `A.act` returns, `top` is
    module-level code, and `body` is a statement in the class body of `M`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"import os, signal\nimport numpy as np\nfrom adaptbench.benchmark import Agent, Method\n"
        f"{top}\n"
        f"class A(Agent):\n    def act(self, obs):\n        return {act}\n"
        f"class M(Method):\n    name = {name!r}\n    {body}\n"
        f"    def train(self, ctx):\n        {train}\n        return A()\n"
    )
    return path


def start_cli(*arguments):
    """Start the CLI in a subprocess that handles SIGINT, even if the test process ignores it."""
    return subprocess.Popen(
        [*CLI_COMMAND, *map(str, arguments)],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "timed out waiting for the condition"
        time.sleep(0.05)


def wait_for_blocked_job(sync_directory):
    """Wait until a toy job blocks. Return its process, its supervisor and its child process."""
    wait_until((sync_directory / "pids").exists)
    pids = (sync_directory / "pids").read_text().split()
    (sync_directory / "pids").unlink()
    return [psutil.Process(int(pid)) for pid in pids]


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
