"""A job that makes no progress is killed, and one that does is not."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

from runner_tools import (
    TINY_SUITE,
    read_manifest_json,
    run_tiny_suite,
    wait_for_blocked_job,
    write_plugin,
)

TIMEOUT = 2
IMPORTS = "import ctypes, sys, time"
HUNG_JOBS = {
    "busy-loop": {"train": "while True: print('alive', end=''); time.sleep(0.01)"},
    # PyDLL keeps the GIL, so that no Python thread or signal handler of the job can run.
    "compiled-code": {"train": "while True: ctypes.PyDLL(None).sleep(100)"},
    "import": {"top": f"{IMPORTS}\nif 'forkserver' in sys.argv[0]: time.sleep(100)"},
    "scoring": {"act": "time.sleep(100)"},
    "checkpoint": {"train": "ctx.checkpoint(A())", "act": "time.sleep(100)"},
}
HUNG_FUNCTIONS = {"import": "<module>", "scoring": "act", "checkpoint": "act"}
SLOW_ACTION = "(time.sleep(0.3 * next(DELAYS, 0)), np.zeros((len(obs), 2)))[1]"
SLOW_JOBS = {
    "log": {"train": "for _ in range(12): time.sleep(0.3); ctx.log(loss=0)"},
    "steps": {
        "train": "envs = ctx.make_envs([0]); envs.reset()\n"
        "        for _ in range(12): time.sleep(0.3); envs.step(np.zeros((1, 2)))"
    },
    "scoring": {"act": SLOW_ACTION},
    "checkpoint": {"train": "ctx.checkpoint(A())", "act": SLOW_ACTION},
}


def test_only_jobs_without_progress_are_killed(tmp_path):
    jobs = {f"hung-{name}": code for name, code in HUNG_JOBS.items()}
    jobs |= {f"slow-{name}": code for name, code in SLOW_JOBS.items()}
    defaults = {"top": f"{IMPORTS}\nDELAYS = iter([1] * 10)"}
    files = [
        write_plugin(tmp_path / f"{name.replace('-', '_')}.py", name, **defaults | code)
        for name, code in jobs.items()
    ]
    output_directory = tmp_path / "out"
    suite = tmp_path / "curves.toml"
    suite.write_text(TINY_SUITE.read_text().replace("curve_trials = 0", "curve_trials = 1"))
    run_tiny_suite(
        output_directory, suite, methods=files, seeds=1, workers=len(jobs), timeout=TIMEOUT
    )
    entries = {job["method"]: job for job in read_manifest_json(output_directory)["jobs"]}
    assert {name for name, job in entries.items() if job["status"] == "done"} == {
        f"slow-{name}" for name in SLOW_JOBS
    }
    for name in HUNG_JOBS:
        assert "--timeout" in str(entries[f"hung-{name}"])
        log = (output_directory / f"jobs/hung-{name}/spaceship/seed-0/log.txt").read_text()
        innermost_frame = next(line for line in log.splitlines() if "/hung_" in line)
        assert innermost_frame.endswith(f"in {HUNG_FUNCTIONS.get(name, 'train')}")


def test_time_spent_suspended_does_not_count(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_SYNC_DIRECTORY", str(tmp_path))
    (block_file := tmp_path / "block-train-0").touch()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(run_tiny_suite, tmp_path / "out", seeds=1, timeout=TIMEOUT)
        job, supervisor, _ = wait_for_blocked_job(tmp_path)
        for process in (supervisor, job):
            process.send_signal(signal.SIGSTOP)
        time.sleep(TIMEOUT + 0.5)
        supervisor.send_signal(signal.SIGCONT)
        time.sleep(0.7)
        block_file.unlink()
        job.send_signal(signal.SIGCONT)
    assert not future.result().failed
