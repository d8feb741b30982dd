"""A run keeps the jobs outside its plan, and the files that it did not write."""

import shutil
from pathlib import Path

import pytest
from runner_tools import (
    TOY_PLUGIN,
    read_all_files,
    read_manifest_json,
    read_score_rows,
    read_scores_csv,
    run_tiny_suite,
    write_plugin,
)

from adaptbench.benchmark import AdaptbenchError, report


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("finished") / "run"
    run_tiny_suite(
        out, methods=[f"My toy={TOY_PLUGIN}", "zero"], families=["spaceship", "spaceship-thrust"]
    )
    return out


@pytest.fixture
def out(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


def test_another_number_of_trials_keeps_the_other_methods(out, finished_run):
    assert run_tiny_suite(out, methods=["zero"], trials=2).ran == 2
    assert read_score_rows(out, method="My toy") == read_score_rows(finished_run, method="My toy")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"budget": 9000}, "budget"),
        ({"max_steps": 5}, "max_steps"),
        ({"split": "interleaved"}, "family"),
        ({"methods": [f"My toy={TOY_PLUGIN}"], "set": {"My toy.scale": 2}}, "options"),
        ({"methods": ["My toy=random"]}, "method"),
    ],
)
def test_settings_that_conflict_with_other_jobs_are_refused(out, flags, cause):
    before = read_all_files(out)
    with pytest.raises(AdaptbenchError, match=f"{cause}.*another --out"):
        run_tiny_suite(out, **{"methods": ["zero"]} | flags)
    assert read_all_files(out) == before


@pytest.mark.parametrize("content", [None, "", "{}", "[1]", '{"format": "two"}'])
def test_other_jobs_survive_any_manifest(out, finished_run, content):
    (out / "manifest.json").unlink()
    if content is not None:
        (out / "manifest.json").write_text(content)
    assert run_tiny_suite(out, methods=["zero"], seeds=1).ran == 0
    assert sorted(read_scores_csv(out).splitlines()) == sorted(
        read_scores_csv(finished_run).splitlines()
    )
    assert read_manifest_json(out)["families"] == read_manifest_json(finished_run)["families"]


def test_a_directory_with_the_users_jobs_and_scores_is_refused(tmp_path):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "scores.csv").write_text("method,family,seed,return\nours,hopper,0,2210.5\n")
    before = read_all_files(tmp_path)
    with pytest.raises(AdaptbenchError, match="run directory"):
        run_tiny_suite(tmp_path)
    assert read_all_files(tmp_path) == before


def test_edited_scores_and_notes_in_a_job_directory_are_kept(out):
    edited = read_scores_csv(out) + "theirs,spaceship,test,15,0,1,0.5,1\n"
    (out / "scores.csv").write_text(edited)
    job = out / "jobs/zero/spaceship/seed-0"
    (job / "record.json").unlink()
    for file in (job / "notes.txt", out / ".draft.partial"):
        file.write_text("mine")
    assert run_tiny_suite(out, methods=["zero"]).ran == 1
    assert (out / "superseded/scores.csv").read_text() == edited
    assert (job / "notes.txt").exists() and (out / ".draft.partial").exists()


def test_failed_seeds_stay_visible_until_the_method_is_deleted(out, tmp_path):
    file = write_plugin(tmp_path / "p.py", "p", "assert ctx.seed == 0")
    assert len(run_tiny_suite(out, methods=[file]).failed) == 1
    for flags in ({"methods": ["zero"]}, {"methods": [file], "seeds": 1}):
        run_tiny_suite(out, **flags)
        statuses = [
            job["status"] for job in read_manifest_json(out)["jobs"] if job["method"] == "p"
        ]
        assert statuses == ["done", "failed"]
    shutil.rmtree(out / "jobs/p")
    run_tiny_suite(out, methods=["zero"])
    assert "p" not in read_manifest_json(out)["methods"]


def test_a_report_pools_only_options_that_one_suite_declares(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    base = "seeds = 1\nbudget = 100\nprotocol = { test_trials = 1, train_trials = 0 }\n"
    Path("plain.toml").write_text(base)
    Path("tuned.toml").write_text(base + "family.spaceship.options.toy.scale = 2")
    run_tiny_suite("thrust", "plain.toml", families=["spaceship-thrust"])
    run_tiny_suite("declared", "tuned.toml")
    run_tiny_suite("undeclared", "plain.toml", set={"toy.scale": 2})
    assert report(["declared", "thrust"], "out", figures=False).files
    with pytest.raises(AdaptbenchError, match=r"options.*scale"):
        report(["undeclared", "thrust"], "out", figures=False)
    Path("edited.py").write_text(TOY_PLUGIN.read_text().replace("np.sin", "np.cos"))
    run_tiny_suite("edited", "plain.toml", methods=["edited.py"])
    with pytest.raises(AdaptbenchError, match="source code"):
        report(["edited", "thrust"], "out", figures=False)
