"""Anchors, the word `reference`, and the committed reports."""

import re

import numpy as np
import pytest
from synthetic_runs import SKILLS, get_estimate, load_returns, read_rows, select_rows, write_run

from adaptbench.benchmark import AdaptbenchError
from adaptbench.benchmark.reporting import derive_anchors, rebuild_reference

TWO_FAMILIES = ["ship", "swim"]
SORTED_METHODS = ["good", "flat", "poor", "zero", "random", "per-env"]


@pytest.fixture
def standard(shipped):
    run = write_run(shipped / "standard", families=TWO_FAMILIES, seeds=range(3), name="standard")
    derive_anchors(shipped, shipped / "anchors.csv")
    return run


def write_plugin_run(tmp_path, skills=None, **options):
    return write_run(tmp_path / "mine", skills or {"mine": 0.5}, ["swim"], range(3), **options)


def list_methods(result):
    return list(
        dict.fromkeys(row["method"] for row in read_rows(result.out / "tables/returns.csv"))
    )


@pytest.mark.parametrize("others", [{}, {"flat": 1.5, "random": 0.2}])
def test_anchors_are_the_better_mean_and_the_better_median(shipped, others):
    run = write_run(shipped / "run", SKILLS | others, ["wind"])
    derive_anchors(run, shipped / "anchors.csv")
    rows = read_rows(shipped / "anchors.csv")
    lows = np.array([load_returns(run, m, "wind").mean(axis=0) for m in ("random", "zero")])
    highs = np.array([np.median(load_returns(run, m, "wind"), axis=0) for m in ("per-env", "flat")])
    assert [float(row["low"]) for row in rows] == pytest.approx(lows.max(axis=0))
    assert [float(row["high"]) for row in rows] == pytest.approx(highs.max(axis=0))
    assert list(rows[0].values())[:6] == ["wind", "0", "euler", "100", "(0.000000 -1.000000)", "15"]


def test_anchors_come_only_from_finished_families_of_real_runs(shipped):
    def get_status(*job):
        return "pending" if job == ("flat", "swim", 4) else None

    write_run(shipped / "a", families=TWO_FAMILIES, get_status=get_status)
    better = write_run(shipped / "b", SKILLS | {"flat": 2}, ["ship"])
    write_run(shipped / "c", families=["wind"], preview=True)
    write_run(shipped / "d", {"flat": 1}, ["ship"])
    written = derive_anchors(shipped, shipped / "anchors.csv")
    rows = read_rows(shipped / "anchors.csv")
    assert [row["family"] for row in rows] == ["ship"] * 5
    assert [float(row["high"]) for row in rows] == pytest.approx(
        np.median(load_returns(better, "flat", "ship"), 0)
    )
    assert "swim: jobs of flat are unfinished" in str(written) and "c is a preview" in str(written)
    assert "random or zero" in str(written)
    with pytest.raises(AdaptbenchError, match="no anchors can be derived"):
        derive_anchors(shipped / "c", shipped / "anchors.csv")
    assert read_rows(shipped / "anchors.csv") == rows


def test_kept_anchors_stay_as_they_are_and_new_families_are_added(shipped, tmp_path):
    first = write_run(tmp_path / "first", families=["ship", "wind"])
    later = write_run(tmp_path / "later", SKILLS | {"flat": 2}, TWO_FAMILIES)
    file = shipped / "anchors.csv"
    derive_anchors(first, file)
    existing = read_rows(file)
    derive_anchors(later, file, keep_existing=True)
    assert [row for row in read_rows(file) if row["family"] != "swim"] == existing
    assert [float(row["high"]) for row in select_rows(read_rows(file), family="swim")] == (
        pytest.approx(np.median(load_returns(later, "flat", "swim"), axis=0))
    )


def test_frozen_anchors_normalize_a_run_without_anchor_methods(tmp_path, standard, write_tables):
    run = write_plugin_run(tmp_path)
    rows = select_rows(read_rows(standard.parent / "anchors.csv"), family="swim")
    low, high = (np.array([float(row[end]) for row in rows]) for end in ("low", "high"))
    expected = ((load_returns(run, "mine", "swim", 1) - low) / (high - low)).mean()
    actual = get_estimate(
        read_rows(write_tables(run).out / "summary.csv"), episode=1, metric="mean"
    )
    assert actual[0] == pytest.approx(expected)
    imported = (run / "scores.csv").rename(tmp_path / "imported.csv")
    assert not read_rows(write_tables(imported).out / "summary.csv")
    summary = read_rows(
        write_tables(imported, anchors=standard.parent / "anchors.csv").out / "summary.csv"
    )
    assert get_estimate(summary, episode=1, metric="mean") == actual


@pytest.mark.parametrize(
    "other",
    [
        {"physics": "rk4"},
        {"version": "1"},
        {"protocol": {"max_steps": 50}},
        {"contexts": [[2.0, 0.0]] * 20},
    ],
)
def test_frozen_anchors_are_for_the_same_environments_only(tmp_path, standard, write_tables, other):
    result = write_tables(write_plugin_run(tmp_path, **other), "reference")
    assert list_methods(result) == ["mine"] and not read_rows(result.out / "summary.csv")
    assert re.search("No reference.*swim.*reference/standard", result.notes[0])
    assert "swim: raw returns only" in result.notes[1]


def test_an_anchors_file_takes_precedence(tmp_path, standard, write_tables):
    run, file = write_plugin_run(tmp_path), tmp_path / "anchors.csv"
    file.write_text("family,env,low,high\nswim,,100,300\nswim,16,0,50\n")
    low, high = np.array([100, 0, 100, 100, 100]), np.array([300, 50, 300, 300, 300])
    actual = get_estimate(
        read_rows(write_tables(run, anchors=file).out / "summary.csv"), episode=1, metric="mean"
    )
    assert actual[0] == pytest.approx(
        ((load_returns(run, "mine", "swim", 1) - low) / (high - low)).mean()
    )
    for rows, note in [
        ("swim,15,0,1", "no anchors for environment 16"),
        ("swim,,2,2", "not clearly"),
    ]:
        file.write_text(f"family,env,low,high\n{rows}\n")
        assert note in write_tables(run, anchors=file).notes[0]
    for rows, error in [
        ("swim,,0,1\nswim,,0,2", "conflict with those on line 2"),
        ("x,,0,1", "none of swim"),
    ]:
        file.write_text(f"family,env,low,high\n{rows}\n")
        with pytest.raises(AdaptbenchError, match=error):
            write_tables(run, anchors=file)
    with pytest.raises(AdaptbenchError, match="not derived from runs"):
        derive_anchors(standard, file)


@pytest.mark.parametrize(
    ("skills", "reason"),
    [
        (SKILLS | {"per-env": 0.01, "flat": 0.0}, "not clearly above"),
        ({"good": 0.9, "zero": 0.0}, "takes scores of per-env or flat"),
    ],
)
def test_a_family_without_valid_anchors_is_not_normalized(tmp_path, write_tables, skills, reason):
    result = write_tables(write_run(tmp_path / "run", skills, ["wind"]))
    assert not read_rows(result.out / "summary.csv") and reason in result.notes[0]
    assert set(list_methods(result)) == set(skills)


def compute_mean_score(run, method, low_method, high_method):
    low = load_returns(run, low_method, "wind").mean(axis=0)
    high = np.median(load_returns(run, high_method, "wind"), axis=0)
    return ((load_returns(run, method, "wind", 1) - low) / (high - low)).mean()


@pytest.mark.parametrize(("low", "high"), [("random", "flat"), ("zero", "per-env")])
def test_one_low_and_one_high_method_give_anchors(tmp_path, write_tables, low, high):
    run = write_run(tmp_path / "run", {m: SKILLS[m] for m in ("good", low, high)}, ["wind"])
    assert f"0 is {low}, 1 is {high}" in str(derive_anchors(run, tmp_path / "anchors.csv"))
    derived, from_file = write_tables(run), write_tables(run, anchors=tmp_path / "anchors.csv")
    assert f"0 is {low}, 1 is {high}" in (derived.out / "tables/scores.md").read_text()
    for result in (derived, from_file):
        score = get_estimate(read_rows(result.out / "tables/scores.csv"), method="good", episode=1)[
            0
        ]
        assert score == pytest.approx(compute_mean_score(run, "good", low, high))


def test_an_anchor_method_with_a_failed_seed_is_left_out_and_named(tmp_path, write_tables):
    def get_status(method, family, seed):
        return "failed" if (method, seed) == ("per-env", 0) else None

    skills = {"zero": 0.0, "per-env": 1.0}
    run = write_run(tmp_path / "both", skills | {"flat": 0.6}, ["wind"], get_status=get_status)
    result = write_tables(run)
    score = get_estimate(read_rows(result.out / "tables/scores.csv"), method="per-env", episode=1)[
        0
    ]
    assert score == pytest.approx(compute_mean_score(run, "per-env", "zero", "flat"))
    with pytest.raises(AdaptbenchError, match="per-env are unfinished"):
        derive_anchors(run, tmp_path / "anchors.csv")
    alone = write_tables(write_run(tmp_path / "alone", skills, ["wind"], get_status=get_status))
    assert not read_rows(alone.out / "summary.csv")
    for notes in (result.notes, alone.notes):
        assert "left out for missing jobs: per-env" in notes[1]


def test_a_plugin_is_ranked_beside_the_matching_reference(tmp_path, standard, write_tables):
    write_run(standard.parent / "other", {"stranger": 1}, ["swim"], [0], split="interleaved")
    write_run(standard.parent / "quick", {"hasty": 1}, ["swim"], [0], budget=5000, preview=True)
    result = write_tables(
        write_plugin_run(tmp_path, {"mine": 2.0}, protocol={"test_trials": 2}), "reference"
    )
    assert list_methods(result) == ["mine", *SORTED_METHODS] and result.notes == []
    assert result.contents.summary["Who wins?"][0].startswith("swim, episode 1: mine wins")
    alone = read_rows(write_tables("reference", families=["swim"]).out / "summary.csv")
    assert read_rows(result.out / "summary.csv")[8:] == alone


@pytest.mark.parametrize(
    ("suite", "families", "expected"),
    [
        ("narrow", ["swim"], "from-narrow"),
        ("wide", ["swim"], "from-wide"),
        ("narrow", TWO_FAMILIES, "from-narrow"),
        ("custom", TWO_FAMILIES, "from-wide"),
    ],
)
def test_one_shipped_suite_is_added_for_a_family_and_budget(
    tmp_path, shipped, write_tables, suite, families, expected
):
    write_run(shipped / "narrow", {"from-narrow": 1}, ["swim"], [0], name="narrow")
    write_run(shipped / "wide", {"from-wide": 1}, TWO_FAMILIES, [0], name="wide")
    mine = write_run(tmp_path / "mine", {"mine": 0.5}, families, [0], name=suite)
    rows = read_rows(write_tables(mine, "reference").out / "tables/returns.csv")
    scored = {row["method"] for row in select_rows(rows, family="swim") if row["estimate"]}
    assert scored == {"mine", expected}


def test_shipped_suites_with_other_families_are_listed_apart(tmp_path, standard, write_tables):
    write_run(standard.parent / "core", {"good": 1}, ["wind"], [0], name="core", budget=20_000)
    mine = write_run(tmp_path / "mine", {"mine": 0.5}, ["swim", "wind"], range(3), budget=5000)
    result = write_tables(mine, "reference")
    assert list_methods(result) == [
        "mine (5k)",
        *(f"{m} (1M)" for m in SORTED_METHODS),
        "good (20k)",
    ]
    scores, *advice = result.contents.summary["Beside the reference"]
    assert scores.startswith("mine scores")
    assert [sentence.rpartition(": ")[2] for sentence in advice] == [
        "adaptbench run standard --methods FILE.py --families swim",
        "adaptbench run core --methods FILE.py --families wind",
    ]


def test_a_caption_names_the_families_of_a_split_unless_all_have_it(tmp_path, write_tables):
    interleaved = write_run(tmp_path / "a", families=["swim"], split="interleaved")
    default = write_run(tmp_path / "b", families=["wind"])
    assert "; interleaved split." in write_tables(interleaved).contents.provenance
    assert "; interleaved split on swim." in write_tables(interleaved, default).contents.provenance


def test_a_preview_is_ranked_only_against_the_same_budget(tmp_path, standard, write_tables):
    write_run(
        standard.parent / "quick", {"flat": 0.1}, TWO_FAMILIES, range(3), budget=5000, preview=True
    )
    result = write_tables(write_plugin_run(tmp_path, budget=5000, preview=True), "reference")
    full_budget = [f"{method} (1M)" for method in SORTED_METHODS]
    assert list_methods(result) == ["mine (5k)", "flat (5k)", *full_budget]
    assert "(5k), in this preview: mine wins" in result.contents.summary["Who wins?"][0]
    score_sentence, advice = result.contents.summary["Beside the reference"]
    score = get_estimate(
        read_rows(result.out / "summary.csv"), method="mine (5k)", episode=1, metric="mean"
    )
    assert score_sentence.startswith(f"mine scores {score[0]:.2f} ±")
    assert "mine had 0.5% of" in advice and "adaptbench run standard" in advice


def test_a_method_of_the_same_name_is_not_pooled_with_the_reference(
    tmp_path, standard, write_tables
):
    result = write_tables(write_plugin_run(tmp_path, {"good": 0.2, "zero": 0.0}), "reference")
    expected = ["good (reference/standard)", "flat", "poor", "good", "zero", "random", "per-env"]
    assert list_methods(result) == expected  # both sources have the same scores for zero


def test_naming_shipped_runs(tmp_path, shipped, write_tables):
    with pytest.raises(AdaptbenchError, match="ships no reference results"):
        write_tables("reference")
    mine = write_plugin_run(tmp_path)
    assert "none is shipped" in write_tables(mine, "reference").notes[0]
    write_run(shipped / "quick", {"c": 1}, ["swim"], [0], budget=5000, preview=True)
    assert "reference/quick, a preview, they differ" in write_tables(mine, "reference").notes[0]
    write_run(shipped / "hard", {"a": 1}, ["wind"], [0])
    write_run(shipped / "standard", {"b": 1}, ["ship"], [0])
    assert list_methods(write_tables("reference")) == ["b"]
    assert (
        list_methods(write_tables("reference/hard"))
        == list_methods(write_tables("reference", families="wind"))
        == ["a"]
    )
    with pytest.raises(AdaptbenchError, match="did you mean 'hard'"):
        write_tables("reference/hrad")


def test_committed_reports_are_rebuilt_byte_for_byte(standard, write_tables):
    write_run(standard.parent / "waiting", seeds=[0], get_status=lambda *job: "pending")
    written = rebuild_reference(standard.parent, figures=False)
    assert "waiting: no job has finished" in str(written)
    first = {path: path.read_bytes() for path in written.files}
    moved = standard.parent.rename(standard.parent.with_name("elsewhere"))
    (moved / "standard/report/tables/headline.md").unlink()
    again = rebuild_reference(moved, figures=False).files
    assert [path.read_bytes() for path in again] == list(first.values())
    pairs = select_rows(read_rows(moved / "standard/report/pairs.csv"), episode=1, metric="iqm")
    assert len(pairs) == 15 and not (moved / "standard/report/index.html").exists()
    assert "frozen reference anchors" in (moved / "standard/report/report.md").read_text()
