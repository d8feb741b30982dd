"""The contents of the tables and of the summary."""

import json

import numpy as np
import pytest
import scipy.stats
from synthetic_runs import (
    FAMILIES,
    SKILLS,
    get_estimate,
    load_returns,
    read_rows,
    select_rows,
    write_run,
)

from adaptbench.benchmark import AdaptbenchError, export


def read_table(result, name):
    return read_rows(result.out / "tables" / f"{name}.csv")


def expect_interval(samples):
    return pytest.approx(
        [samples.mean(), *scipy.stats.ttest_1samp(samples, 0).confidence_interval()]
    )


def test_raw_returns_by_family_and_environment(demo, demo_run):
    returns = load_returns(demo_run, "poor", "swim", 3)
    filters = {"method": "poor", "family": "swim", "episode": 3}
    assert get_estimate(read_table(demo, "returns"), **filters) == expect_interval(
        returns.mean(axis=1)
    )
    assert get_estimate(read_table(demo, "environments"), env=17, **filters) == expect_interval(
        returns[:, 2]
    )
    continuous, discrete = (demo.out / "tables/returns.md").read_text().split("Discrete dynamics")
    assert "swim, ep. 3" in continuous and "legs" not in continuous and "legs, ep. 1" in discrete


def test_the_gap_is_paired_by_seed(demo, demo_run):
    train, test = (
        load_returns(demo_run, "good", "wind", 1, s).mean(axis=1) for s in ("train", "test")
    )
    actual = get_estimate(
        read_table(demo, "gap"), method="good", family="wind", episode=1, metric="gap"
    )
    assert actual == expect_interval(train - test)
    assert not select_rows(read_table(demo, "gap"), method="per-env")


def test_headroom_is_found_from_privileges_and_anchors(demo, demo_run):
    flat = load_returns(demo_run, "flat", "legs", 1).mean()
    for method in ("per-env", "oracle"):
        filters = {"method": method, "against": "flat", "family": "legs", "metric": "return"}
        expected = load_returns(demo_run, method, "legs", 1).mean() - flat
        assert get_estimate(read_table(demo, "headroom"), **filters)[0] == pytest.approx(expected)
    ship = get_estimate(
        read_table(demo, "headroom"), method="per-env", family="ship", metric="return"
    )
    assert (
        "| ship | {:.3f} [{:.3f}, {:.3f}]".format(*ship)
        in (demo.out / "tables/headroom.md").read_text()
    )
    assert demo.contents.summary["Where does adaptation matter?"][0].startswith(
        "Adapting pays on ship"
    )


def test_negative_headroom_is_not_clipped(tmp_path, write_tables):
    result = write_tables(write_run(tmp_path / "run", SKILLS | {"flat": 1.5}, ["swim"]))
    assert get_estimate(read_table(result, "headroom"), metric="return")[2] < 0
    assert (
        "not shown to pay on swim (−" in result.contents.summary["Where does adaptation matter?"][0]
    )


def test_costs_and_diagnostics(demo):
    costs = {"steps": 1e6, "train_seconds": 102, "ms_per_action": 0.02, "seeds": 5}
    for metric, value in costs.items():
        assert (
            get_estimate(read_table(demo, "costs"), method="good", family="ship", metric=metric)[0]
            == value
        )
    actual = select_rows(read_table(demo, "diagnostics"), method="good", family="ship")
    assert {row["diagnostic"]: float(row["estimate"]) for row in actual} == {
        "z_d_r2": 0.9,
        "experts (mean)": 2,
        "experts (least)": 1,
    }


def test_privileged_methods_are_marked_and_never_best(demo):
    rows = read_table(demo, "aggregates")
    assert get_estimate(rows, method="oracle", episode=1, metric="iqm")[0] > 1
    assert [row["method"] for row in select_rows(rows, best=True)] == ["good"] * 8
    assert {row["method"] for row in select_rows(rows, privileged=True)} == {"per-env", "oracle"}
    for path in (demo.out / "tables").glob("*.md"):
        assert "| per-env |" not in path.read_text()
    assert "| per-env† |" in (demo.out / "tables/headline.md").read_text()
    assert demo.contents.summary["Who wins?"][0].startswith("Episode 1: good wins")


@pytest.mark.parametrize(("status", "expected"), [(None, "good"), ("failed", "none")])
def test_the_terminal_output_ends_with_the_ranking(tmp_path, write_tables, status, expected):
    def get_status(method, family, seed):
        return status if (method, family, seed) == ("good", "ship", 0) else None

    skills = {"level": 0.502, "zero": 0, "poor": 0.5, "good": 0.9, "per-env": 1}
    run = write_run(tmp_path / "run", skills, noise=0.2, get_status=get_status)
    result = write_tables(run, against="poor")
    order, above = result.contents.ranking
    titles = [entry.split()[0] for entry in order.partition(": ")[2].split(", ")]
    assert [titles[0], {*titles[1:3]}, *titles[3:]] == ["good", {"poor", "level"}, "zero"]
    assert above.startswith("Above poor") and above.endswith(f": {expected}.")
    assert str(result).endswith(f"- {above}\n\nReport: {result.out / 'index.html'}")


@pytest.mark.parametrize(("weak_rivals", "bold"), [(0, ["a"]), (4, [])])
def test_bold_is_corrected_for_the_number_of_rivals(tmp_path, write_tables, weak_rivals, bold):
    noise = np.array([-2, -1, 0, 1, 2.0])
    runs = {"a": noise + 2.8, "b": noise} | {f"w{i}": noise - 50 for i in range(weak_rivals)}
    assert 0.05 / 5 < scipy.stats.ttest_ind(runs["a"], runs["b"], equal_var=False).pvalue < 0.05
    lines = [f"{m},f,{seed},{x}" for m, xs in runs.items() for seed, x in enumerate(xs)]
    (tmp_path / "s.csv").write_text("\n".join(["method,family,seed,return", *lines]))
    result = write_tables(tmp_path / "s.csv")
    assert [row["method"] for row in select_rows(read_table(result, "headline"), best=True)] == bold
    assert ("**2.8" in (result.out / "tables/headline.md").read_text()) == bool(bold)
    assert ("no clear winner" in result.contents.summary["Who wins?"][0]) == (not bold)


@pytest.mark.parametrize("status", ["failed", "pending"])
def test_a_method_with_missing_jobs_is_marked_and_never_wins(tmp_path, write_tables, status):
    def get_status(method, family, seed):
        is_missing = method in ("good", "oracle") and family == "ship" and seed > 2
        return status if is_missing else None

    result = write_tables(
        write_run(tmp_path / "run", SKILLS | {"oracle": 1.1}, get_status=get_status)
    )
    for name in ("headline", "returns", "scores"):
        bold = select_rows(read_table(result, name), best=True)
        assert {row["family"] for row in bold} == {"swim", "wind", "legs"}
    assert not select_rows(read_table(result, "aggregates"), best=True)
    for sentence in (
        *result.contents.summary["Who wins?"],
        result.contents.summary["Who wins on each family?"][0],
    ):
        assert "no clear winner" in sentence and "jobs of good are missing" in sentence
    assert (
        "is not shown to pay on ship"
        in result.contents.summary["Where does adaptation matter?"][-1]
    )
    for name in ("headline", "aggregates", "differences", "scores", "environments", "gap", "costs"):
        lines = (result.out / f"tables/{name}.md").read_text().splitlines()
        marked = {line.split("|")[1].strip() for line in lines if "(2 jobs missing) |" in line}
        assert marked == {"good", "oracle†"}, name
    missing = select_rows(read_rows(result.out / "missing.csv"), method="good", family="ship")
    assert [row["seed"] for row in missing] == ["3", "4"]


def test_table_csvs_count_the_missing_jobs_of_each_cell(tmp_path, write_tables):
    def get_status(method, family, seed):
        missing_count = {"good": 2, "flat": 1}.get(method, 0)
        return "pending" if family == "ship" and seed < missing_count else None

    result = write_tables(write_run(tmp_path / "run", get_status=get_status))
    for name, filters, expected in [
        ("aggregates", {"method": "good"}, 2),
        ("returns", {"method": "good", "family": "ship"}, 2),
        ("returns", {"method": "good", "family": "swim"}, 0),
        ("returns", {"method": "poor"}, 0),
        ("diagnostics", {"method": "good", "family": "ship"}, 2),
        ("differences", {"method": "good", "against": "flat", "family": "ship"}, 3),
        ("headroom", {"against": "flat", "family": "ship"}, 1),
        ("headroom", {"against": "flat", "family": "swim"}, 0),
    ]:
        rows = select_rows(read_table(result, name), **filters)
        assert {int(row["missing_jobs"]) for row in rows} == {expected}, (name, filters)
    assert all("missing_jobs" in read_rows(path)[0] for path in result.out.glob("tables/*.csv"))


def test_headroom_includes_methods_that_are_not_selected(demo_run, write_tables):
    result = write_tables(demo_run, methods=["good"])
    assert "per-env" in result.contents.summary["Where does adaptation matter?"][0]


def test_a_method_with_no_finished_job_keeps_its_row(tmp_path, write_tables):
    def get_status(method, family, seed):
        return "failed" if method == "poor" else None

    result = write_tables(write_run(tmp_path / "run", families=["ship"], get_status=get_status))
    assert "| poor | – (5 jobs missing) |" in (result.out / "tables/headline.md").read_text()
    assert not select_rows(read_table(result, "headline"), best=True)


def test_fewer_than_three_families_lead_with_their_own_results(demo, demo_run, write_tables):
    assert "| IQM, episode 1 | IQM, episode 3 |" in (demo.out / "tables/headline.md").read_text()
    two = write_tables(demo_run, families=["ship", "wind"])
    head = (two.out / "tables/headline.md").read_text().splitlines()[0]
    assert head == "| Method | ship, ep. 1 | ship, ep. 3 | wind, ep. 1 | wind, ep. 3 |"
    assert two.contents.summary["Who wins?"][0].startswith("ship, episode 1")
    assert read_rows(two.out / "summary.csv")


def test_every_table_states_its_provenance(tmp_path, write_tables):
    protocol = {"max_steps": 50, "rewards_visible": False}
    run = write_run(
        tmp_path / "run",
        seeds=range(2),
        name="tiny",
        budget=20_000,
        preview=True,
        protocol=protocol,
        validation=True,
    )
    result = write_tables(run)
    files = [result.out / "index.html", result.out / "report.md"]
    files += [path for path in result.out.glob("tables/*") if path.suffix != ".csv"]
    facts = ["PREVIEW", "Suite tiny", "20k steps", "2 seeds", "Euler", "cut at 50", "withheld"]
    for text in [" ".join(str(result).split()), *(path.read_text() for path in files)]:
        assert [fact for fact in (*facts, "VALIDATION") if fact not in text] == []


def list_methods(result, table):
    return list(dict.fromkeys(row["method"] for row in read_table(result, table)))


@pytest.mark.parametrize("families", [None, ["swim", "wind"]])
def test_tables_are_sorted_with_privileged_methods_last(tmp_path, write_tables, families):
    run = write_run(tmp_path / "run", SKILLS | {"oracle": 1.3}, noise=0.01)
    result = write_tables(run, families=families)
    expected = ["good", "flat", "poor", "zero", "random", "oracle", "per-env"]
    for table in ("headline", "aggregates", "returns", "scores", "environments", "costs"):
        assert list_methods(result, table) == expected, table


def test_a_partial_method_leaves_the_aggregates_of_the_others(tmp_path, write_tables):
    def get_status(method, family, seed):
        return "pending" if (method, family) == ("good", "ship") else None

    methods = ["good", "flat"]
    complete = write_tables(write_run(tmp_path / "complete"), methods=methods)
    partial = write_tables(write_run(tmp_path / "partial", get_status=get_status), methods=methods)
    for table in ("headline", "aggregates"):
        actual = select_rows(read_table(partial, table), metric="iqm")
        assert actual == select_rows(read_table(complete, table), metric="iqm", method="flat")
    assert "IQM over 4 families" in (partial.out / "index.html").read_text()


@pytest.mark.parametrize("families", [["ship"], list(FAMILIES)])
def test_a_method_on_another_family_leaves_the_aggregates(tmp_path, write_tables, families):
    run, anchors = write_run(tmp_path / "run"), tmp_path / "anchors.csv"
    other = write_run(tmp_path / "other", {"mine": 0.5}, [*families, "new"], name="other")
    anchors.write_text("family,low,high\nnew,0,1\n")
    result = write_tables(run, other, anchors=anchors)
    summary = [row for row in read_rows(result.out / "summary.csv") if row["method"] != "mine"]
    assert summary == read_rows(write_tables(run).out / "summary.csv")
    assert any("new: outside the aggregates" in note for note in result.notes)


def test_tuning_trials_are_stated_where_known(tmp_path, write_tables):
    run = write_run(tmp_path / "run", families=["ship"], seeds=range(2))
    assert "uning" not in (write_tables(run).out / "report.md").read_text()
    manifest = json.loads((run / "manifest.json").read_text())
    for method, count in {"good": 32, "flat": 32, "poor": 0}.items():
        manifest["methods"][method]["tuning_trials"] = count
    (run / "manifest.json").write_text(json.dumps(manifest))
    export(run, tmp_path / "export", raw=True)
    for result in (write_tables(run), write_tables(tmp_path / "export/json")):
        rows = select_rows(read_table(result, "costs"), metric="tuning_trials")
        counts = {row["method"]: float(row["estimate"]) for row in rows}
        assert counts == {"good": 32, "flat": 32, "poor": 0}
        caption = (result.out / "tables/headline.tex").read_text()
        assert "32 for good and flat; 0 for poor; not recorded" in caption
    assert "32 for each method" in str(
        write_tables(run, methods=["good", "flat"]).contents.provenance
    )


def test_choosing_methods_and_an_episode(demo_run, write_tables):
    result = write_tables(demo_run, methods=["poor", "good"], episode=2, against="zero")
    rows = select_rows(read_rows(result.out / "summary.csv"), metric="iqm")
    assert [(row["method"], row["episode"]) for row in rows] == [
        ("poor", "2"),
        ("good", "2"),
        ("zero", "2"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["god"]}, "did you mean 'good'"),
        ({"against": "flta"}, "did you mean 'flat'"),
        ({"families": ["shp"]}, "did you mean 'ship'"),
        ({"interval": "bca"}, "'student' or 'percentile', not 'bca'"),
        ({"episode": 0}, "no scores for episode 0"),
        ({"anchors": "nowhere.csv"}, "cannot read nowhere.csv"),
    ],
)
def test_a_bad_option_is_named(demo_run, write_tables, options, message):
    with pytest.raises(AdaptbenchError, match=message):
        write_tables(demo_run, **options)
