"""Checks the tuned options of `core` against the committed trials."""

import csv
import tomllib

from doc_pages import REPO

from adaptbench.benchmark.core.flatten import flatten_table


def test_core_has_the_options_of_each_best_trial_and_equal_trial_counts():
    suite = tomllib.loads((REPO / "benchmark/suites/core.toml").read_text())
    rows = list(csv.DictReader((REPO / "results/tuning.csv").read_text().splitlines()))
    learners = set(suite["methods"]) - {"random", "zero", "ppo-env", "ppo-oracle", *suite["labels"]}
    assert suite["tuning_trials"] == dict.fromkeys(learners, 12)
    for method in learners:
        trials = [row for row in rows if row["method"] == method]
        assert len(trials) == 12
        best = max(trials, key=lambda row: float(row["score"]))
        expected = {
            column.removeprefix("option:"): float(value)
            for column, value in best.items()
            if column.startswith("option:") and value != trials[0][column]
        }
        if method in ("ppo-all", "rl2", "cadm"):  # trial 0 was better at the full budget
            expected = {}
        assert flatten_table(suite["options"].get(method, {})) == expected
