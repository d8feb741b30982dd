"""The jobs and settings that suites and flags produce."""

import pytest
from runner_tools import (
    TOY_PLUGIN,
    plan_suite,
    read_manifest_json,
    read_record_json,
    read_score_rows,
    run_tiny_suite,
    write_plugin,
    write_suite,
)

from adaptbench.benchmark.suites.loading import list_builtin_suites, load_suite


def find_job(plan, label, family):
    return next(job for job in plan.jobs if (job.label, job.family.name) == (label, family))


@pytest.fixture(scope="module")
def plans():
    return {name: plan_suite(name) for name in list_builtin_suites()}


def test_built_in_suites_have_their_jobs(plans):
    assert {name: len(plan.jobs) for name, plan in plans.items()} == {
        "smoke": 8 * 4 * 2,
        "quick": 8 * 4 * 3,
        "standard": 12 * 4 * 5,
        "paper": 12 * 4 * 5,
        "core": (15 * 8 + 3 * 2) * 5,
        "literature": (8 * 4 + 2) * 5,
        "few-shot": 7 * 3 * 5,
        "hard": 10 * 2 * 5,
        "interleaved": (10 * 2 + 3) * 5,
        "interleaved-no-rewards": 3 * 5,
    }
    assert {name for name, plan in plans.items() if plan.suite.preview} == {"smoke", "quick"}


def test_built_in_suites_have_their_budgets_physics_and_splits(plans):
    def get_settings(suite, family):
        entry = plans[suite].family_entries[family]
        return entry.budget, entry.per_env_budget, entry.physics, entry.test

    held_out = [15, 16, 17, 18, 19]
    assert get_settings("standard", "swimmer") == (4_500_000, 1_000_000, "euler", held_out)
    assert get_settings("standard", "ant-wind") == (7_500_000, 1_000_000, "euler", held_out)
    assert get_settings("paper", "ant-wind") == (50_000_000, 3_000_000, "rk4", held_out)
    assert get_settings("hard", "swimmer-motors") == (3_000_000, 600_000, "euler", held_out)
    assert get_settings("interleaved", "swimmer-motors")[3] == [3, 7, 11, 15, 19]


def test_built_in_suites_set_the_options_of_probing_methods(plans):
    for label in ("pdvf", "pdvf-kmeans", "ppo-dyn"):
        jobs = [find_job(plans["paper"], label, family) for family in plans["paper"].families]
        assert [job.resolved_options["probe_steps"] for job in jobs] == [1, 1, 2, 4]
    assert find_job(plans["paper"], "pdvf-nn", "swimmer").resolved_options["warm_start"] is False
    assert (
        find_job(plans["interleaved"], "pdvf-probe-4", "spaceship-thrust").options["probe_steps"]
        == 4
    )


@pytest.mark.parametrize("method", ["pdvf", "ppo-dyn", "rl2"])
def test_cores_concatenation_labels_differ_from_their_methods_in_one_option(plans, method):
    for family in ("puck", "reacher-motors"):
        options, label_options = (
            find_job(plans["core"], label, family).resolved_options
            for label in (method, f"{method}-concat")
        )
        changed = [value for name, value in label_options.items() if value != options[name]]
        assert changed == ["concatenation"]


def test_options_go_from_group_to_method_to_label_and_from_suite_to_family(tmp_path):
    write_suite(
        tmp_path / "lab",
        f"""
        methods = ["toy", "big", "{TOY_PLUGIN}"]
        families = ["spaceship", "spaceship-thrust"]
        budget = 1_000
        groups.toys = ["toy"]
        labels.big = {{ method = "toy", title = "Big" }}
        options.toy.inner.shift = 1
        options.toys = {{ scale = 2, inner.shift = 9 }}
        options.big.scale = 10
        [family.spaceship]
        budget = 2e3
        options.toys.scale = 3
        """,
        "base.toml",
    )

    def get_settings(text):
        plan = plan_suite(write_suite(tmp_path, f"extends = 'lab/base.toml'\n{text}"))
        jobs = [job for job in plan.jobs if job.seed == 0]
        for job in jobs:  # the nested default keeps its own `steps`
            assert job.resolved_options["inner.shift"] == 1
            assert job.resolved_options["inner.steps"] == 7
        return [(job.resolved_options["scale"], job.budget) for job in jobs]

    assert get_settings("") == [(3, 2000), (10, 2000), (2, 1000), (10, 1000)]
    assert get_settings("budget = 500\noptions.toy.scale = 4") == [(4, 500), (10, 500)] * 2


def test_files_are_relative_to_the_suite_that_names_them(tmp_path):
    write_plugin(tmp_path / "lab/mine.py", "mine")
    write_suite(tmp_path / "lab", "extends = 'smoke'\nmethods = ['mine.py']", "base.toml")
    plan = plan_suite(write_suite(tmp_path, "extends = 'lab/base.toml'"))
    assert (plan.suite.name, list(plan.methods)) == ("suite", ["mine"])


def test_a_suite_saved_on_windows_means_the_same(tmp_path):
    text = "extends = 'hard'\n\nbudget = '1e6'\n"
    expected = load_suite(write_suite(tmp_path, text))
    (tmp_path / "suite.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert load_suite(tmp_path / "suite.toml") == expected and expected.budget == 1_000_000


def test_validation_holds_out_training_environments_with_other_seeds(tmp_path):
    run_tiny_suite(
        tmp_path, "interleaved", split="validation", seeds=1, budget="1_500", max_steps=5
    )
    family = read_manifest_json(tmp_path)["families"]["spaceship"]
    assert (family["split"], family["validation"]) == ("interleaved", True)
    assert (family["test"], family["per_env_budget"]) == ([1, 9, 17], 500)
    assert {row["seed"] for row in read_score_rows(tmp_path)} == {"100"}
    assert not {int(row["env"]) for row in read_score_rows(tmp_path)} & {3, 7, 11, 15, 19}
    assert read_manifest_json(tmp_path)["preview"]


def test_a_run_is_a_preview_while_any_family_has_a_lowered_budget(tmp_path):
    suite, out = write_suite(tmp_path, "budget = 100\nseeds = 1"), tmp_path / "run"
    previews = []
    for family, budget in (("spaceship", 50), ("spaceship-thrust", None), ("spaceship", 200)):
        run_tiny_suite(out, suite, families=[family], budget=budget)
        previews.append(read_manifest_json(out)["preview"])
    assert previews == [True, True, False]


@pytest.mark.parametrize(
    ("suite", "is_visible"), [("interleaved", True), ("interleaved-no-rewards", False)]
)
def test_rewards_are_withheld_if_the_suite_hides_them(tmp_path, suite, is_visible):
    spy = "A.observe = lambda self, step: step.reward.any() and print('saw a reward')"
    out = tmp_path / "run"
    run_tiny_suite(out, suite, methods=[write_plugin(tmp_path / "spy.py", "spy", spy)], seeds=1)
    assert ("saw a reward" in (out / "jobs/spy/spaceship/seed-0/log.txt").read_text()) == is_visible
    assert all(score["returns"][0] > 0 for score in read_record_json(out, "spy")["scores"])


def test_a_variation_in_a_suite_runs(tmp_path):
    table = "env = 'InvertedPendulum-v5'\ntrain.mass = [1, 2]\ntest.mass = 3\nbudget = 77"
    suite = write_suite(tmp_path, f"extends = 'smoke'\n[family.heavy]\n{table}")
    out = tmp_path / "run"
    assert run_tiny_suite(out, suite, methods=["zero"], families=["heavy"], seeds=1).ran == 1
    assert {(row["split"], row["env"]) for row in read_score_rows(out)} == {
        ("train", "0"),
        ("train", "1"),
        ("test", "2"),
    }
    assert read_manifest_json(out)["families"]["heavy"]["budget"] == 77


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_suite_file_is_decoded_as_saved(tmp_path, encoding, newline):
    text = "extends = 'smoke'\ndescription = 'Müller: RL²'\n"
    (tmp_path / "suite.toml").write_text(text, encoding, newline=newline)
    assert load_suite(tmp_path / "suite.toml").description == "Müller: RL²"


def test_a_variation_may_be_named_like_a_file(tmp_path):
    text = "extends = 'smoke'\nmethods = ['zero']\nfamilies = ['heavy.py']\n[family.'heavy.py']\n"
    variation = "env = 'Hopper-v5'\ntrain = { mass = [1.0, 1.1] }\ntest = { mass = [1.3] }"
    assert list(plan_suite(write_suite(tmp_path, text + variation)).families) == ["heavy.py"]
