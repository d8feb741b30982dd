"""What a search finds, what it builds, and how it survives interruptions and failures."""

import json
import shutil

import pytest
from runner_tools import read_all_files, start_cli, wait_until
from tuning_tools import FLAGS, TOYS, read_trainings, read_trial_rows, tune_toys, write_toy_suite
from tuning_toys import compute_loss

from adaptbench.benchmark import AdaptbenchError, run
from adaptbench.benchmark.cli import main

TRIAL_COUNT = 20


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """An uninterrupted search with two workers, on a copy of the toys."""
    directory = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("TOY_SYNC_DIRECTORY", str(directory))
        return tune_toys(directory, n_trials=TRIAL_COUNT)


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished.out, tmp_path / "out")


def test_search_recovers_the_planted_optimum(finished):
    best = finished.best["planted"]
    assert 0.0015 < best.options["lr"] < 0.006
    assert best.options["inner.shift"] == pytest.approx(0.7, abs=0.1)
    assert (finished.ran, finished.failed, finished.warnings) == (TRIAL_COUNT + 2, [], [])


def test_each_trial_changes_two_options_of_the_best_earlier_trial(tmp_path):
    toys = tmp_path / "wide.py"
    extra_options = '"epochs": Choice(1, 2, 3), "hidden": Choice((4,), (8,)), "inner.shift": '
    toys.write_text(TOYS.read_text().replace('"inner.shift": ', extra_options))
    result = tune_toys(
        tmp_path, write_toy_suite(tmp_path, toys=toys), n_trials=9, parallel_trials=1
    )
    rows, changed_columns = read_trial_rows(result.out), set()
    for index, row in list(enumerate(rows))[3:]:
        best_row = max(rows[:index], key=lambda row: float(row["score"]))
        changed = {key for key in row if key.startswith("option:") and row[key] != best_row[key]}
        assert 1 <= len(changed) <= 2
        changed_columns |= changed
    assert len(changed_columns) == 4


def test_scores_are_normalized_by_the_validation_anchors(finished):
    rows = read_trial_rows(finished.out)
    assert [int(row["trial"]) for row in rows] == list(range(TRIAL_COUNT))
    assert (rows[0]["option:lr"], rows[0]["option:inner.shift"]) == ("none", "0.0")
    for row in rows:
        lr = float(row["option:lr"].replace("none", "1e-5"))
        gain = 0.6 - compute_loss(lr, float(row["option:inner.shift"]))
        # In both environments, `zero` plays 0 and `expert` 0.7, and the return is gain - target.
        assert float(row["score"]) == pytest.approx(gain / 0.7, abs=1e-5)
        assert float(row["return:near"]) == pytest.approx(gain - 0.8, abs=1e-5)
    (best_row,) = (row for row in rows if row["status"] == "best")
    assert best_row == max(rows, key=lambda row: float(row["score"]))
    assert int(best_row["trial"]) == finished.best["planted"].index


def test_no_test_environment_is_built(tmp_path):
    """The toy family raises if one is, and the suite asks for the test split and seeds 0 and 1."""
    suite = write_toy_suite(tmp_path, "validation = false")
    with pytest.raises(AdaptbenchError, match="a test environment was built"):
        run(suite, methods=["zero"], out=tmp_path / "run")
    child = tmp_path / "child.toml"
    child.write_text('extends = "suite.toml"\nanchors.high = ["ppo-env", "expert"]')
    result = tune_toys(tmp_path, child, n_trials=2, seeds=2)
    assert (result.ran, result.failed) == (10, [])
    records = [json.loads(path.read_text()) for path in result.out.rglob("record.json")]
    assert {record["inputs"]["seed"] for record in records} == {100, 101}
    assert {score["env"] for record in records for score in record["scores"]} == {2, 3}


def test_search_resumes_after_sigkill_with_the_same_result(finished, tmp_path, monkeypatch):
    """It also changes the number of workers, and continues to a larger --n-trials."""
    suite, out = write_toy_suite(tmp_path), tmp_path / "out"
    monkeypatch.setenv("TOY_BLOCK_LR", read_trial_rows(finished.out)[7]["option:lr"])
    process = start_cli("tune", suite, *FLAGS, "--n-trials", 10, "--workers", 1, "--out", out)
    try:
        wait_until(lambda: (tmp_path / "blocked").exists() or process.poll() is not None)
        with pytest.raises(AdaptbenchError, match="another run is using"):
            tune_toys(tmp_path)
    finally:
        process.kill()
        process.communicate()
    monkeypatch.delenv("TOY_BLOCK_LR")
    assert tune_toys(tmp_path, n_trials=10).reused == 7 + 2
    assert tune_toys(tmp_path, n_trials=TRIAL_COUNT, workers=3).ran == TRIAL_COUNT - 10
    trainings = read_trainings(tmp_path)
    assert [line for line in trainings if trainings.count(line) > 1] == [trainings[7]] * 2
    assert read_trial_rows(out) == read_trial_rows(finished.out)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"budget": 200}, "budget changed"),
        ({"families": ["near", "far"]}, "families changed"),
        ({"seeds": 2}, "seeds changed"),
        ({"episode": 2}, "episode changed"),
        ({"set": {"planted.lr": 0.01}}, "search space changed"),
        ({"set": {"planted.epochs": 2}}, "options changed"),
        ({"methods": ["faulty"], "budget": 200}, "budget changed"),
        ({"n_trials": 5}, f"already has {TRIAL_COUNT} trials"),
    ],
)
def test_changed_settings_are_rejected(out, tmp_path, overrides, message):
    before = read_all_files(out)
    with pytest.raises(AdaptbenchError, match=message):
        tune_toys(tmp_path, **{"n_trials": TRIAL_COUNT} | overrides)
    assert read_all_files(out) == before


def test_changed_code_is_rejected(out, tmp_path):
    toys = tmp_path / "edited.py"
    toys.write_text(TOYS.read_text().replace("0.6 - loss", "0.5 - loss"))
    with pytest.raises(AdaptbenchError, match="source changed"):
        tune_toys(tmp_path, write_toy_suite(tmp_path, toys=toys), n_trials=TRIAL_COUNT)


def test_files_of_the_user_are_never_overwritten(out, tmp_path):
    (out / "best.toml").write_text("# edited")
    with pytest.raises(AdaptbenchError, match=r"were edited.*best\.toml"):
        tune_toys(tmp_path, n_trials=TRIAL_COUNT)
    assert (out / "best.toml").read_text() == "# edited"
    for name, message in (("best.toml", "neither empty"), ("tuning.json", "damaged")):
        (directory := tmp_path / f"with-{name}").mkdir()
        (directory / name).write_text("{}")
        with pytest.raises(AdaptbenchError, match=message):
            tune_toys(tmp_path, out=directory)
        assert read_all_files(directory) == {directory / name: b"{}"}


def test_failed_trials_count_and_only_a_killed_one_runs_again(tmp_path):
    """`faulty` has four settings, so its fifth trial repeats one and reuses that one's jobs."""
    result = tune_toys(tmp_path, methods=["faulty"], n_trials=5)
    errors = {row["option:fault"]: row["error"] for row in read_trial_rows(result.out)}
    assert errors[""] == "" and "planted failure" in errors["raise"]
    assert "NaN" in errors["nan"] and "signal 9" in errors["kill"]
    assert (result.best["faulty"].index, result.failed) == (0, [])
    assert "trials failed" in result.warnings[0]
    assert len(read_trainings(tmp_path)) == 4
    assert "faulty = 5" in result.suite.read_text()
    assert tune_toys(tmp_path, methods=["faulty"], n_trials=5).ran == 1
    assert len(read_trainings(tmp_path)) == 5


def test_method_whose_trials_all_fail_is_an_error_and_can_start_again(tmp_path, capsys):
    out = tmp_path / "out"
    arguments = ["tune", str(write_toy_suite(tmp_path)), *FLAGS, "--n-trials=2", f"--out={out}"]
    assert main([*arguments, "--set", "planted.fault=raise"]) == 1
    assert "every trial of planted failed" in capsys.readouterr().err
    assert not (out / "best.toml").exists()
    assert main([*arguments, "--episode", "planted=2"]) == 0
    assert f"adaptbench run {out / 'best.toml'}" in capsys.readouterr().out
    assert float(read_trial_rows(out)[0]["score"]) == pytest.approx(
        (compute_loss(1e-5, 0) - 0.6) / 0.7, abs=1e-5
    )
