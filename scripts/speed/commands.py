"""Measurements of the command line, from outside."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import psutil

Table = list[list[str]]

ADAPTBENCH = str(Path(sys.executable).with_name("adaptbench"))


def pin_command(command: list[str], n_cores: int) -> list[str]:
    cpu_ids = sorted(os.sched_getaffinity(0))[:n_cores]
    return ["taskset", "--cpu-list", ",".join(map(str, cpu_ids)), *command]


def time_command(arguments: str, n_cores: int = 2) -> tuple[float, float]:
    """Return the seconds that `adaptbench ARGUMENTS` takes, and a worker's peak RSS in MB."""
    start_time = time.perf_counter()
    process = psutil.Popen(
        pin_command([ADAPTBENCH, *arguments.split()], n_cores),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    rss_samples, finished = [0], threading.Event()

    def sample_memory() -> None:
        while not finished.wait(0.05):
            try:
                rss_samples.extend(
                    child.memory_info().rss for child in process.children(recursive=True)
                )
            except psutil.NoSuchProcess:
                continue

    threading.Thread(target=sample_memory).start()
    status = process.wait()
    finished.set()
    if status:
        raise SystemExit(f"adaptbench {arguments} failed")
    return time.perf_counter() - start_time, max(rss_samples) / 1e6


def time_new_run(arguments: str, n_cores: int) -> tuple[float, float, float]:
    """Return the results of `time_command`, then the seconds before the first job starts."""
    with tempfile.TemporaryDirectory() as run_directory:
        start_time = time.time()
        seconds, peak_memory = time_command(
            f"run {arguments} --no-report --workers {n_cores} --out {run_directory}", n_cores
        )
        first_job_time = min(
            path.stat().st_mtime - json.loads(path.read_text())["seconds"]
            for path in Path(run_directory).glob("jobs/*/*/*/record.json")
        )
    return seconds, peak_memory, first_job_time - start_time


def time_bare_jobs(job_count: int) -> float:
    """Return the mean training time of `job_count` concurrent copies of one job."""
    command = [sys.executable, str(Path(__file__).with_name("bare_job.py"))]

    def time_job(cpu_id: int) -> float:
        return float(subprocess.check_output(["taskset", "--cpu-list", str(cpu_id), *command]))

    with ThreadPoolExecutor(job_count) as executor:
        return fmean(executor.map(time_job, sorted(os.sched_getaffinity(0))[:job_count]))


def measure_core_scaling() -> Table:
    """Seconds on one core and on two. Start-up takes as long for any number of jobs."""
    runs = {
        "16 short jobs on Spaceship and Ant-wind": str(Path(__file__).with_name("short_jobs.toml")),
        "one `ppo-env` job on Ant with RK4": (
            "paper --methods ppo-env --families ant-wind --seeds 1 --budget 40000 --trials 1"
        ),
    }

    def format_cells(one_core: float, two_cores: float) -> list[str]:
        return [f"{one_core:.1f}", f"{two_cores:.1f}", f"{one_core / two_cores:.2f}x"]

    rows = [["run", "one core", "two cores", "gain"]]
    control = format_cells(2 * time_bare_jobs(1), time_bare_jobs(2))
    rows.append(["control: two bare copies of one job", *control])
    for title, arguments in runs.items():
        times = [time_new_run(arguments, n_cores) for n_cores in (1, 2)]
        rows.append([title, *format_cells(*(total for total, _, _ in times))])
        job_times = (total - startup for total, _, startup in times)
        rows.append(["the same, from the start of the first job", *format_cells(*job_times)])
    return rows


def measure_command_latency() -> Table:
    """Seconds for a command, on two cores."""
    with tempfile.TemporaryDirectory() as run_directory:
        commands = {
            "`adaptbench --help`": "--help",
            "`adaptbench run smoke`, with its report": f"run smoke --out {run_directory}",
            "the same again, without the report": (f"run smoke --no-report --out {run_directory}"),
            "`adaptbench report` of that run": (
                f"report {run_directory} --out {run_directory}/again"
            ),
        }
        rows = [
            [title, f"{time_command(arguments)[0]:.2f}"] for title, arguments in commands.items()
        ]
    return [["command", "seconds"], *rows]


def measure_worker_memory() -> Table:
    """The peak resident memory of a worker in MB, on Spaceship."""
    rows = [["method", "200,000 steps", "2,000,000 steps"]]
    for method in ("pdvf", "ppo-all"):
        run = f"standard --methods {method} --families spaceship --seeds 1 --budget"
        rows.append(
            [method, *(f"{time_new_run(f'{run} {budget}', 1)[1]:.0f}" for budget in ("2e5", "2e6"))]
        )
    return rows
