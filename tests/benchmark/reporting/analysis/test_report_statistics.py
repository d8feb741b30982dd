"""The estimates, against rliable and SciPy called directly."""

import tracemalloc

import coverage_study
import numpy as np
import pytest
import scipy.stats
from arch.bootstrap import IIDBootstrap, IndependentSamplesBootstrap
from rliable import library, metrics
from synthetic_runs import (
    FAMILIES,
    SKILLS,
    get_estimate,
    load_returns,
    read_rows,
    select_rows,
    write_run,
)

from adaptbench.benchmark.core.seeding import seed_global_generators
from adaptbench.benchmark.reporting.analysis import bootstrap, stats


@pytest.fixture(autouse=True)
def patch_arch_for_rliable(monkeypatch):
    """rliable passes `random_state`, which arch 9 calls `seed`."""
    for base in (IIDBootstrap, IndependentSamplesBootstrap):

        def initialize(self, *args, random_state=None, original=base.__init__, **kwargs):
            original(self, *args, **{"seed": random_state} | kwargs)

        monkeypatch.setattr(base, "__init__", initialize)


def compute_metrics(scores):
    return np.array(
        [
            metrics.aggregate_iqm(scores),
            metrics.aggregate_mean(scores),
            metrics.aggregate_median(scores),
            metrics.aggregate_optimality_gap(scores),
        ]
    )


def estimate_with_rliable(scores, function, reps):
    with seed_global_generators(0):
        points, intervals = library.get_interval_estimates({"m": scores}, function, reps=reps)
    return np.vstack([points["m"], intervals["m"]]).T


def get_values(estimate):
    return [estimate.value, estimate.low, estimate.high]


def compute_score_matrix(run, method, episode):
    """Normalised by hand, from scores.csv."""
    columns = []
    for family in sorted(FAMILIES):
        low = np.max(
            [load_returns(run, m, family).mean(axis=0) for m in ("random", "zero")], axis=0
        )
        high = np.max(
            [np.median(load_returns(run, m, family), axis=0) for m in ("per-env", "flat")], 0
        )
        columns.append(
            ((load_returns(run, method, family, episode) - low) / (high - low)).mean(axis=1)
        )
    return np.column_stack(columns)


@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (5, 4), (7, 3), (10, 26)])
def test_aggregates_and_intervals_match_rliable(shape):
    scores = np.random.default_rng(shape).normal(0.8, 0.4, shape).round(1)  # with ties
    actual = [
        get_values(estimate)
        for estimate in stats.estimate_aggregates(list(scores.T), 150, "percentile").values()
    ]
    np.testing.assert_allclose(
        actual, estimate_with_rliable(scores, compute_metrics, 150), atol=1e-12
    )


def test_chunked_resampling_matches_rliable(monkeypatch):
    monkeypatch.setattr(bootstrap, "CHUNK_SIZE", 100)
    scores = np.random.default_rng(0).normal(size=(4, 3))
    actual = [
        get_values(estimate)
        for estimate in stats.estimate_aggregates(list(scores.T), 151, "percentile").values()
    ]
    np.testing.assert_allclose(
        actual, estimate_with_rliable(scores, compute_metrics, 151), atol=1e-12
    )


def test_summary_csv_matches_rliable_on_normalized_scores(demo_run, write_tables):
    summary = read_rows(write_tables(demo_run, interval="percentile").out / "summary.csv")
    assert list(summary[0]) == ["method", "episode", "metric", "estimate", "ci_low", "ci_high"]
    for method, episode in [("good", 1), ("per-env", 1), ("poor", 3)]:
        actual = [
            get_estimate(summary, method=method, episode=episode, metric=m)[0]
            for m in stats.METRICS
        ]
        np.testing.assert_allclose(
            actual, compute_metrics(compute_score_matrix(demo_run, method, episode)), atol=1e-9
        )
    expected = estimate_with_rliable(
        compute_score_matrix(demo_run, "good", 3), metrics.aggregate_mean, 10_000
    )
    np.testing.assert_allclose(
        [get_estimate(summary, method="good", episode=3, metric="mean")], expected
    )


def test_profiles_match_rliable():
    scores, taus = np.random.default_rng(1).random((5, 4)).round(1), np.linspace(0, 1, 11)
    with seed_global_generators(0):
        shares, bands = library.create_performance_profile({"m": scores}, taus, reps=200)
    share, band = stats.estimate_profile(list(scores.T), taus, 200, "percentile")
    np.testing.assert_allclose(share, shares["m"], atol=1e-12)
    np.testing.assert_allclose(band, bands["m"], atol=1e-12)


@pytest.mark.parametrize("seeds", [(5, 5), (3, 6)])
def test_probability_of_improvement_matches_rliable(seeds):
    x, y = (
        np.random.default_rng(i).normal(i / 3, 1, (seed_count, 3)).round()
        for i, seed_count in enumerate(seeds)
    )
    expected = estimate_with_rliable((x, y), metrics.probability_of_improvement, 60)
    np.testing.assert_allclose(
        [get_values(stats.estimate_improvement(list(x.T), list(y.T), 60, "percentile"))], expected
    )


def test_families_with_unequal_seeds_count_equally():
    few, many = np.array([0.0, 0.4]), np.array([0.5, 0.6, 0.7, 0.9, 1.3, 1.5])
    results = stats.estimate_aggregates([few, many], interval="percentile")
    evened = np.column_stack([np.repeat(few, 3), many])  # both trim a quarter from each end
    np.testing.assert_allclose(
        [estimate.value for estimate in results.values()], compute_metrics(evened)
    )
    rng = np.random.default_rng(0)
    means = sum(rng.choice(s, (20_000, len(s))).mean(axis=1) for s in (few, many)) / 2
    assert get_values(results["mean"])[1:] == pytest.approx(
        np.quantile(means, [0.025, 0.975]), abs=0.01
    )


def test_means_and_differences_have_students_and_welchs_intervals():
    a, b = np.array([3.0, 4.5, 7.0, 2.0]), np.array([1.0, 1.5, 0.2, 0.9, 2.2, 1.1])
    one_sample = scipy.stats.ttest_1samp(a, 0).confidence_interval()
    assert get_values(stats.estimate_mean(a))[1:] == pytest.approx(one_sample)
    assert stats.compute_mean_band(a[:, None])[1] == pytest.approx(
        (one_sample.high - one_sample.low) / 2
    )
    welch = scipy.stats.ttest_ind(a, b, equal_var=False)
    for rivals in (1, 5):
        actual = stats.estimate_difference(stats.estimate_mean(a), stats.estimate_mean(b), rivals)
        assert get_values(actual)[1:] == pytest.approx(welch.confidence_interval(1 - 0.05 / rivals))


def test_equal_constants_are_a_tie_whatever_the_rounding():
    a, b = stats.estimate_mean(np.full(3, 0.1)), stats.estimate_mean(np.full(5, 0.1))
    assert a.value != b.value
    assert not stats.is_significantly_greater(a, b) and not stats.is_significantly_greater(b, a)


def test_differences_csv(demo_run, write_tables):
    rows = read_rows(write_tables(demo_run, against="poor", episode=3).out / "differences.csv")
    assert {row["against"] for row in rows} == {"poor"}
    a, b = (load_returns(demo_run, method, "wind", 3).mean(axis=1) for method in ("good", "poor"))
    for metric, test in [
        ("return", scipy.stats.ttest_ind(a, b, equal_var=False)),
        ("return_paired", scipy.stats.ttest_rel(a, b)),
    ]:
        assert get_estimate(rows, method="good", family="wind", metric=metric) == pytest.approx(
            [a.mean() - b.mean(), *test.confidence_interval()]
        )
    x, y = (compute_score_matrix(demo_run, method, 3) for method in ("good", "poor"))
    value, low, high = get_estimate(rows, method="good", family="", metric="iqm")
    assert value == pytest.approx(metrics.aggregate_iqm(x) - metrics.aggregate_iqm(y))
    assert 0 < low < value < high
    x = compute_score_matrix(demo_run, "=2+2", 3)
    probability = get_estimate(rows, method="'=2+2", metric="probability_of_improvement")[0]
    assert probability == pytest.approx(metrics.probability_of_improvement(x, y))


def test_more_environments_or_trials_do_not_narrow_an_interval(tmp_path, write_tables):
    anchors = tmp_path / "anchors.csv"
    anchors.write_text("family,low,high\nf,0,1\n")
    results = []
    for envs, trials in [(1, 1), (50, 100)]:
        lines = [
            f"m,f,{seed},{env},{value},{trials}"
            for seed, value in enumerate([0.2, 0.5, 0.9, 0.6])
            for env in range(envs)
        ]
        (tmp_path / "s.csv").write_text("\n".join(["method,family,seed,env,return,trials", *lines]))
        out = write_tables(tmp_path / "s.csv", anchors=anchors).out
        results.append([read_rows(out / name) for name in ("summary.csv", "tables/returns.csv")])
    assert results[0] == results[1]
    assert get_estimate(results[0][0], metric="mean")[1] < 0.4


def test_adding_or_leaving_out_a_method_changes_no_other_row(
    tmp_path, demo, demo_run, write_tables
):
    fewer = write_tables(write_run(tmp_path / "fewer", dict(reversed(SKILLS.items()))))
    selected = write_tables(demo_run, methods=["good", "flat"])
    for name in ("summary.csv", "differences.csv"):
        all_rows = read_rows(demo.out / name)
        for part in (fewer, selected):
            assert (
                select_rows(read_rows(part.out / name), method="good")
                == select_rows(all_rows, method="good")
                != []
            )


def test_one_seed_gets_no_interval_and_no_bold(tmp_path, write_tables):
    result = write_tables(write_run(tmp_path / "run", seeds=[0]))
    rows = read_rows(result.out / "summary.csv") + read_rows(result.out / "differences.csv")
    assert rows and all(row["estimate"] and not row["ci_low"] + row["ci_high"] for row in rows)
    assert not select_rows(read_rows(result.out / "tables/headline.csv"), best=True)
    assert "one seed gives no interval" in result.contents.summary["Who wins?"][0]


@pytest.mark.parametrize(
    ("scenario", "seeds"), [("1 family, above 1", 3), ("4 families, one noisy", 3)]
)
def test_default_intervals_cover(scenario, seeds):
    """With 400 experiments, a true 95% falls below 92% about once in 300 seeds."""
    result = coverage_study.measure_coverage(scenario, seeds, experiment_count=400)
    assert result.pop("false bold") < 5
    assert min(result.values()) >= 92, result


def test_a_difference_of_3_seeds_and_10_covers():
    """Welch's own interval covers 92.7% here."""
    samples = np.random.default_rng(0).normal(size=(10_000, 13))
    differences = (
        stats.estimate_difference(stats.estimate_mean(s[:3]), stats.estimate_mean(0.6 * s[3:]))
        for s in samples
    )
    assert coverage_study.compute_coverage(differences, 0) > 93.3


def test_default_intervals_of_one_family_match_scipy():
    x, y = np.array([0.2, 0.5, 0.9, 0.6, 0.7]), np.array([0.1, 0.15, 0.8, 0.0, 0.05])
    student = scipy.stats.ttest_1samp(x, 0).confidence_interval()
    assert get_values(stats.estimate_aggregates([x])["mean"])[1:] == pytest.approx(student)
    _, band = stats.estimate_profile([x], np.array([0, 0.55, 1]))
    exact = [scipy.stats.binomtest(count, 5).proportion_ci() for count in (5, 3, 0)]
    np.testing.assert_allclose(band.T, exact, atol=1e-9)
    assert get_values(stats.estimate_improvement([x + 1], [y])) == pytest.approx([1, *exact[0]])


def test_an_optimality_gap_of_zero_has_an_interval_above_zero():
    gap = stats.estimate_aggregates([np.array([1.05, 1.1, 1.3])])["optimality_gap"]
    assert gap.value == gap.low == 0 < gap.high


def test_an_outlier_hardly_widens_the_iqms_interval():
    scores = np.random.default_rng(0).normal(0.5, 0.1, (4, 10))
    scores[0, 0] = -1000
    iqm = stats.estimate_aggregates(list(scores))["iqm"]
    assert 0.4 < iqm.low < 0.5 < iqm.high < 0.6


@pytest.mark.parametrize(
    ("interval", "aggregate_name", "probability_name"),
    [("student", "Student's", "Clopper–Pearson"), ("percentile", "percentile", "percentile")],
)
def test_captions_name_the_interval(
    tmp_path, write_tables, interval, aggregate_name, probability_name
):
    run = write_run(tmp_path / "run", families=["ship"], seeds=range(3))
    tables = write_tables(run, interval=interval).out / "tables"
    assert aggregate_name in (tables / "aggregates.md").read_text()
    assert probability_name in (tables / "differences.md").read_text()


def test_memory_is_not_quadratic_in_seeds_and_draws_are_not_kept():
    """A matrix of all pairs would take 800 MB, and the draws 160 MB."""
    x, y = np.random.default_rng(0).normal(size=(2, 1, 10_000))
    tracemalloc.start()
    try:
        stats.estimate_improvement(x, y, 200, "percentile")
        stats.estimate_aggregates(x)
        retained, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 100e6 and retained < 1e6
