"""Recomputes the comparisons in docs/results.md from the committed scores with SciPy."""

import re
import runpy
from functools import cache

import pandas as pd
import pytest
from doc_pages import REPO, parse_tables
from scipy import stats

METHODS = {
    "PD-VF": "pdvf",
    "PPOenv†": "ppo-env",
    "PPOall": "ppo-all",
    "PPOdyn": "ppo-dyn",
    "MAML": "maml",
    "RL²": "rl2",
    "PPOstack": "ppo-stack",
    "Transformer": "transformer",
    "CaDM": "cadm",
    "VariBAD": "varibad",
    "PEARL": "pearl",
    "nearest expert": "pdvf-nn",
    "k-means": "pdvf-kmeans",
    "no DAgger on value": "pdvf-no-dagger-value",
    "no DAgger on policy": "pdvf-no-dagger-policy",
}


@cache
def load_seed_means(suite):
    scores = pd.read_csv(REPO / "results" / "reference" / suite / "scores.csv")
    test_scores = scores[scores.split == "test"]
    return test_scores.groupby(["family", "method", "episode", "seed"])["return"].mean()


def get_returns(case, title, episode=1):
    """`case` is a family of the `standard` suite, or "family, suite"."""
    family, _, suite = case.replace("`", "").partition(", ")
    return load_seed_means(suite or "standard")[family, METHODS.get(title, title), episode]


def read_cells(first_header):
    """(row, column, text) of the table whose first heading is `corner`."""
    (table,) = [
        table for table in parse_tables(REPO / "docs" / "results.md") if table[0][0] == first_header
    ]
    header, *rows = table
    assert rows
    return [
        (row[0], column, text)
        for row in rows
        for column, text in zip(header[1:], row[1:], strict=True)
    ]


def parse_numbers(text):
    """Each number of `text`, to within the rounding of its last digit."""
    return [
        pytest.approx(float(integer + decimals), abs=0.5 * 10 ** -len(decimals[1:]))
        for integer, decimals in re.findall(r"(-?\d+)(\.\d+)?", text.replace("−", "-"))
    ]


def compute_welch_interval(first, second):
    interval = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    return [first.mean() - second.mean(), *interval]


def get_compared_episode(title):
    return 3 if title == "MAML" else 1


def test_the_generated_tables_are_current():
    script = runpy.run_path(str(REPO / "scripts/update_results_page.py"))
    text = script["PAGE"].read_text()
    assert script["TABLE_PATTERN"].search(text)
    assert script["replace_tables"](text) == text, "run `make report`"


def test_pdvf_against_each_baseline():
    for case, title, text in read_cells("PD-VF minus"):
        episode = get_compared_episode(title)
        expected = compute_welch_interval(
            get_returns(case, "PD-VF", episode), get_returns(case, title, episode)
        )
        assert expected == parse_numbers(text), (case, title)
        assert text.startswith("**") == (expected[1] > 0 or expected[2] < 0), (case, title)


def test_pdvf_against_each_ablation():
    for case, title, text in read_cells("PD-VF minus, by seed"):
        full, ablated = get_returns(case, "PD-VF"), get_returns(case, title)
        interval = stats.ttest_rel(full, ablated).confidence_interval()
        assert [(full - ablated).mean(), *interval] == parse_numbers(text), (case, title)


def test_returns_quoted_next_to_the_papers():
    for title, case, text in read_cells("Ours (the paper's)"):
        seeds = get_returns(case, title, get_compared_episode(title))
        low, high = stats.ttest_1samp(seeds, 0).confidence_interval()
        assert [seeds.mean(), (high - low) / 2] == parse_numbers(text.partition("(")[0]), (
            case,
            title,
        )


def test_headroom():
    raw = [cell for cell in read_cells("PPOenv minus PPOall") if cell[1] == "return"]
    assert raw
    for case, _, text in raw:
        assert compute_welch_interval(
            get_returns(case, "PPOenv†"), get_returns(case, "PPOall")
        ) == parse_numbers(text), case


def test_the_hypernetwork_head_against_concatenation():
    for title, family, text in read_cells("Head minus concatenation"):
        labels = METHODS[title], f"{METHODS[title]}-concat"
        returns = (get_returns(f"{family}, core", label) for label in labels)
        assert compute_welch_interval(*returns) == parse_numbers(text), (title, family)


def test_kinds_of_method_by_kind_of_family():
    reference = REPO / "results/reference"
    scores = pd.read_csv(reference / "core/scores.csv").query("split == 'test'")
    scores = scores.merge(pd.read_csv(reference / "anchors.csv"), on=["family", "env"])
    scores["score"] = (scores["return"] - scores["low"]) / (scores["high"] - scores["low"])
    means = scores.groupby(["family", "method", "episode", "seed"])["score"].mean()
    for row, column, text in read_cells("Kind of family"):
        samples = [
            means[family, METHODS[title], get_compared_episode(title)]
            for family in re.findall("`(.+?)`", row)
            for title in re.search(r"\((.+)\)", column)[1].split(", ")
        ]
        seeds = (sum(samples) / len(samples)).dropna()
        low, high = stats.ttest_1samp(seeds, 0).confidence_interval()
        assert [seeds.mean(), (high - low) / 2] == parse_numbers(text), (row, column)
