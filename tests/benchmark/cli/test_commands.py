"""The command line, and the commands that read a finished run."""

import json
import shutil
import subprocess
import sys

import pytest
from runner_tools import (
    CLI_COMMAND,
    TINY_FLAGS,
    TINY_SUITE,
    TOY_PLUGIN,
    read_record_json,
    read_score_rows,
    read_scores_csv,
    run_tiny_suite,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adaptbench.benchmark import AdaptbenchError, load_agent
from adaptbench.benchmark.cli import main

JOB_PATH = "jobs/toy/spaceship/seed-0"


def run_cli(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    file, suite = shutil.copy(TOY_PLUGIN, directory / "deleted.py"), directory / "curves.toml"
    suite.write_text(f"extends = '{TINY_SUITE}'\nprotocol.curve_trials = 1")
    flags = ["--methods", file, "ppo-all", "--set", "toy.scale=2", "ppo-all.hidden=[8]"]
    flags += ["--seeds", 1, "--tensorboard", "--out", directory / "run"]
    assert run_cli("run", suite, *TINY_FLAGS[1:], *flags) == 0
    file.unlink()
    return directory / "run"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *CLI_COMMAND[1:], "run", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "--dry-run" in process.stdout and "argparse" in imported
    assert not imported & {"numpy", "pydantic", "rich", "torch", "gymnasium"}


def test_bad_input_exits_with_2_and_one_line(capsys):
    assert run_cli("run", "smoke", "--set", "oops") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("adaptbench: error:") and "--set" in line and "'oops'" in line


def test_list_shows_what_run_accepts(capsys):
    assert run_cli("list") == 0
    assert {"pdvf", "per_env", "ant-legs,", "standard"} <= set(capsys.readouterr().out.split())
    assert run_cli("list", TOY_PLUGIN) == 0
    assert capsys.readouterr().out == "toy.scale=1.0\ntoy.inner.shift=0.0\ntoy.inner.steps=7\n"


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    (tmp_path / "script.py").write_text(
        "from adaptbench.benchmark import run\nprint('started')\n"
        "print(run('smoke', methods='zero', families='spaceship', report=False).ran)"
    )
    process = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.stdout == "started\n2\n"
    assert (tmp_path / "results/smoke/jobs/zero/spaceship/seed-0/log.txt").read_text() == ""


def test_a_terminal_gets_a_live_view_with_the_time_left(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    run_tiny_suite(tmp_path)
    assert "2 of 2 jobs in " in (output := capsys.readouterr().err) and "about 0 s left" in output


def test_logs_and_curves_reach_the_run_directory_and_tensorboard(out):
    assert (out / JOB_PATH / "log.txt").read_text() == "trained\n"
    first_line = json.loads((out / JOB_PATH / "metrics.jsonl").read_text().splitlines()[0])
    assert first_line == {"steps": 14, "metrics": {"scale": 2}}
    events = EventAccumulator(str(out / JOB_PATH / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("scale")] == [(14, 2)]
    (point,) = read_record_json(out)["findings"]["curve"]
    assert events.Scalars("test/episode_3")[0].value == pytest.approx(point["returns"][2])


@pytest.mark.parametrize("label", ["toy", "ppo-all"])
def test_a_stored_agent_acts_as_it_did_in_its_job(out, label):
    scores = load_agent(out, label, "spaceship").score()
    assert [score.model_dump() for score in scores] == read_record_json(out, label)["scores"]


def test_a_stored_agent_is_scored_on_more_trials_as_a_new_run_would_score_it(out, tmp_path, capsys):
    run_tiny_suite(tmp_path, seeds=1, set={"toy.scale": 2}, trials=4)
    assert run_cli("score", out, "toy", "spaceship", "--trials", 4) == 0
    assert capsys.readouterr().out == read_scores_csv(tmp_path)
    assert read_score_rows(tmp_path, split="test")[0]["trials"] == "4"


def test_load_errors_name_their_cause(out, tmp_path):
    with pytest.raises(AdaptbenchError, match="did you mean 'toy'"):
        load_agent(out, "tyo", "spaceship")
    with pytest.raises(AdaptbenchError, match=r"\[0\].*3"):
        load_agent(out, "toy", "spaceship", 3)
    with pytest.raises(AdaptbenchError, match="not a run directory"):
        load_agent(tmp_path, "toy", "spaceship")
    run_copy = shutil.copytree(out, tmp_path / "run")
    weights = run_copy / JOB_PATH / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(AdaptbenchError, match="damaged"):
        load_agent(run_copy, "toy", "spaceship")
    weights.unlink()
    with pytest.raises(AdaptbenchError, match="no weights"):
        load_agent(run_copy, "toy", "spaceship")


@pytest.mark.parametrize("arguments", [["run", "smoke"], ["check", "zero"]])
def test_windows_is_directed_to_wsl_in_one_line(arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "win32")
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "WSL" in line
