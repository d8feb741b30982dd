"""The admission rule against hand-computed values, and `adaptbench check --admission`."""

import math
import os
from statistics import fmean

import pytest
from runner_tools import plan_suite, read_score_rows

from adaptbench.benchmark.authoring import check_admission, evaluate_admission
from adaptbench.benchmark.cli import main

# Range 100, headroom 50, and standard error sqrt(27 / 3 + 48 / 3) = 5.
RETURNS = {
    "random": [-31, -30, -29],
    "zero": [-10, -10, -10],
    "ppo-all": [37, 37, 46],
    "ppo-oracle": [70, 80, 90],
    "ppo-env": [86, 86, 98],
}
FAMILY_SOURCE = """
import os
import gymnasium, numpy as np
from adaptbench.environments import GymFamily

class GainEnv(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-9, 9, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, gain):
        assert abs(gain) < 5, "a test environment was built"
        assert not {crash_in_jobs} or os.getpid() == {pid}, "crash in a job"
        self.gain = gain

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {{}}

    def step(self, action):
        position = self.gain * np.clip(action, -1, 1)
        return position.astype(np.float32), float(position[0]), True, False, {{}}

train = [-1.2, -1, -0.8, 0.8, 1, 1.2]
family = GymFamily({name!r}, GainEnv, train, test=[-7, 7], validation=[-1, 1], horizon=1)
"""


def write_family(path, crash_in_jobs=False):
    path.write_text(
        FAMILY_SOURCE.format(name=path.stem, crash_in_jobs=crash_in_jobs, pid=os.getpid())
    )
    return str(path)


def test_statistics_equal_hand_computed_values():
    cells = evaluate_admission(RETURNS).format_cells()
    assert cells == ["-10.0", "40.0", "80.0", "90.0", "0.50", "10.0", "0.80", "pass"]


@pytest.mark.parametrize(
    ("changes", "expected_failures"),
    [
        ({"ppo-all": [65] * 3}, []),  # headroom 25 of 100
        ({"ppo-all": [66] * 3}, ["headroom"]),
        ({"ppo-all": [69] * 3, "random": [20] * 3}, []),  # 21 of 70, above the higher low anchor
        ({"ppo-all": [42] * 3, "ppo-env": [74, 74, 122]}, []),  # 48 / 16 standard errors
        ({"ppo-all": [42] * 3, "ppo-env": [73, 73, 124]}, ["std errors"]),  # 48 / 17
        ({"ppo-all": [23, 23, 74]}, ["std errors"]),  # 50 / sqrt(17² + 4²)
        ({"ppo-oracle": [65] * 3}, []),  # recovers 25 of 50
        ({"ppo-oracle": [64] * 3}, ["recovered"]),
        ({"ppo-all": [40] * 3, "ppo-env": [90] * 3}, []),  # no variance
        ({"ppo-all": [90] * 3, "ppo-env": [90] * 3}, ["headroom", "std errors"]),
        ({"ppo-all": [95] * 3, "ppo-env": [90] * 3}, ["headroom", "std errors"]),
        ({"random": [90] * 3}, ["ppo-env <= low"]),
        ({"ppo-all": [37, 37]}, ["missing results of ppo-all"]),
        ({"zero": [], "ppo-env": [86, math.nan, 98]}, ["missing results of zero and ppo-env"]),
    ],
)
def test_each_criterion_at_its_threshold(changes, expected_failures):
    admission = evaluate_admission(RETURNS | changes)
    assert [failure.partition(" < ")[0] for failure in admission.failures] == expected_failures
    assert (admission.format_cells()[-1] == "pass") == (not expected_failures)


def test_family_file_is_admitted_and_failed_jobs_fail_only_their_family(tmp_path, capsys):
    out, family_file = tmp_path / "run", write_family(tmp_path / "signed.py")
    flags = ["check", "--admission", "core", "--budget", "4000", "--out", str(out)]
    options = {"ppo-oracle.lr": 0.01, "ppo-env.lr": 0.01, "ppo-all.lr": 0.01}
    flags += ["--set", *(f"{key}={value}" for key, value in options.items())]

    assert main([*flags, "--family", write_family(tmp_path / "crashing.py", True)]) == 1
    output = capsys.readouterr()
    assert "fail: missing results" in output.out
    assert "crash in a job" in output.err

    assert main([*flags, "--family", family_file]) == 0
    _, row, note = capsys.readouterr().out.splitlines()
    assert (row.split()[0], row.split()[-1], note.split()[0]) == ("signed", "pass", "Preview:")

    result = check_admission(families=family_file, budget=4000, set=options, out=out)
    assert "0 of 15 jobs" in capsys.readouterr().err
    rows = read_score_rows(out, method="ppo-oracle", split="test", episode=1)
    assert {(row["env"], row["seed"]) for row in rows} == {
        (env, seed) for env in "14" for seed in ("100", "101", "102")
    }
    admission = result.families["signed"]
    assert admission.ppo_oracle == pytest.approx(fmean(float(row["return"]) for row in rows))
    assert admission.ppo_all == pytest.approx(0)  # one action for the gains -1 and 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ppo-all", "--out", "run"], "--admission"),
        (["ppo-all", "--workers", "0"], "--admission"),
        (["--admission", "ppo-all"], "suite"),
        (["--admission", "core", "--family", "pukc"], "puck"),
        (["--admission", "core", "--set", "ppo-all.rl=1"], "rl"),
    ],
)
def test_invalid_arguments_write_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["check", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_core_plans_the_same_spaceship_thrust_anchor_jobs_as_interleaved():
    core, interleaved = (
        [job.inputs for job in plan_suite(name, methods, ["spaceship-thrust"]).jobs]
        for methods in [["ppo-all", "ppo-env", "ppo-oracle"]]
        for name in ("core", "interleaved")
    )
    assert len(core) == 15
    assert core == interleaved
