"""Jobs that fail, and runs that are stopped."""

import errno
import os
import signal

import pytest
from runner_tools import (
    TINY_FLAGS,
    TINY_SUITE,
    has_exited,
    read_manifest_json,
    read_score_rows,
    read_scores_csv,
    run_tiny_suite,
    start_cli,
    wait_for_blocked_job,
    wait_until,
    write_plugin,
)

from adaptbench.benchmark import AdaptbenchError
from adaptbench.benchmark.cli import main

DISK_FULL_CODE = "def fail(_): raise OSError(28, 'No space left on device')"
FAILING_PLUGINS = {
    "raises": ({"train": "1 / 0"}, "ZeroDivisionError"),
    "exits": ({"train": "raise SystemExit(0)"}, "SystemExit"),
    "exits-abruptly": ({"train": "os._exit(0)"}, "exited with code 0"),
    "is-killed": ({"train": "os.kill(os.getpid(), signal.SIGKILL)"}, "died of signal 9"),
    "acts-nan": ({"act": "obs * np.nan"}, "NaN"),
    "acts-flat": ({"act": "obs[:, 0]"}, "must have shape (20, 2)"),
    "exceeds-budget": ({"train": "ctx.rollout(A(), [0] * 200)"}, "the budget is 8,000 steps"),
    "fills-disk": ({"top": DISK_FULL_CODE, "train": "os.fsync = fail"}, "No space left on device"),
}


def test_a_failing_job_reports_its_name_cause_and_log_and_stops_no_other(tmp_path, capsys):
    files = [
        write_plugin(tmp_path / f"{name}.py", name, **code)
        for name, (code, _) in FAILING_PLUGINS.items()
    ]
    out = tmp_path / "run"
    flags = ["--methods", *files, "zero", "--families", "spaceship", "--seeds", 1, "--out", out]
    assert main(["run", str(TINY_SUITE), *map(str, flags)]) == 1
    errors = [line for line in capsys.readouterr().err.splitlines() if line.startswith("error:")]
    jobs = {job["method"]: job for job in read_manifest_json(out)["jobs"]}
    for name, (_, cause) in FAILING_PLUGINS.items():
        (line,) = [line for line in errors if f"{name} on spaceship, seed 0 failed" in line]
        assert cause in line and f"{jobs[name]['path']}/log.txt" in line
        assert jobs[name]["status"] == "failed" and cause in jobs[name]["error"]
        assert name in (out / "report/report.md").read_text()
    assert "1 / 0" in (out / jobs["raises"]["path"] / "log.txt").read_text()
    assert {row["method"] for row in read_score_rows(out)} == {"zero"}


def test_a_diverged_simulation_fails_its_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its own log here
    diverge = (
        "envs = ctx.make_envs([0]); envs.reset(); envs._simulator._qvel[:] = 1e30; "
        "envs.step(np.zeros((1, 2)))"
    )
    file = write_plugin(tmp_path / "p.py", "p", diverge)
    result = run_tiny_suite(tmp_path / "run", methods=[file, "zero"], families=["swimmer"], seeds=1)
    assert result.ran == 1 and "diverged" in result.failed[0]


def test_a_failed_job_runs_again(tmp_path):
    file = write_plugin(
        tmp_path / "p.py", "p", f"assert os.path.exists({str(tmp_path / 'fixed')!r})"
    )
    assert run_tiny_suite(tmp_path / "run", methods=[file], seeds=1).failed
    (tmp_path / "fixed").touch()
    assert run_tiny_suite(tmp_path / "run", methods=[file], seeds=1).ran == 1
    assert read_manifest_json(tmp_path / "run")["jobs"][0]["error"] is None


def test_a_full_disk_is_a_clear_error_and_corrupts_no_file(tmp_path, monkeypatch):
    run_tiny_suite(tmp_path, seeds=1)
    before = read_scores_csv(tmp_path), read_manifest_json(tmp_path)

    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(AdaptbenchError, match=r"No space left on device.*resumes"):
        run_tiny_suite(tmp_path, seeds=2)
    assert (read_scores_csv(tmp_path), read_manifest_json(tmp_path)) == before
    assert not list(tmp_path.rglob("*.partial"))


@pytest.fixture(scope="module")
def uninterrupted_scores(tmp_path_factory):
    out = tmp_path_factory.mktemp("uninterrupted")
    run_tiny_suite(out, seeds=3)
    return read_scores_csv(out)


@pytest.mark.parametrize(
    ("signal_number", "phase", "exit_code"),
    [(signal.SIGINT, "train", 130), (signal.SIGTERM, "stage", 143), (signal.SIGKILL, "stage", -9)],
)
def test_a_stopped_run_leaves_no_process_and_resumes_to_the_same_scores(
    tmp_path, monkeypatch, uninterrupted_scores, signal_number, phase, exit_code
):
    monkeypatch.setenv("TOY_SYNC_DIRECTORY", str(tmp_path))
    out, block_file = tmp_path / "run", tmp_path / f"block-{phase}-1"
    block_file.touch()
    with start_cli("run", *TINY_FLAGS, "--seeds", 3, "--workers", 1, "--out", out) as process:
        try:
            processes = wait_for_blocked_job(tmp_path)
            processes.append(processes[1].parent())  # the fork server
            with pytest.raises(AdaptbenchError, match="another run is using"):
                run_tiny_suite(out)
            wait_until(lambda: read_score_rows(out, seed=0))
        finally:
            process.send_signal(signal_number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == exit_code
    wait_until(lambda: all(map(has_exited, processes)))
    block_file.unlink()
    result = run_tiny_suite(out, seeds=3)
    assert (result.reused, result.ran) == (1, 2)
    assert read_scores_csv(out) == uninterrupted_scores
    stage_run_count = (tmp_path / "phases").read_text().count("stage 1")
    assert stage_run_count == (1 if phase == "train" else 2)
