"""An invalid suite or flag raises an error that names its cause, before any job starts."""

import pytest
from runner_tools import TOY_PLUGIN, plan_suite, run_tiny_suite, write_suite

from adaptbench.benchmark import AdaptbenchError
from adaptbench.benchmark.suites.loading import load_suite


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 3", "unknown key 'seed'; did you mean 'seeds'"),
        ("Budget = 3", "did you mean 'budget'"),
        ("protocol.episode = 1", "protocol: unknown key 'episode'; did you mean 'episodes'"),
        ("protocol.episodes = 0", "protocol.episodes = 0"),
        ("protocol = 3", "protocol = 3"),
        ("family.swimmer.buget = 1", "family.swimmer: unknown key 'buget'; did you mean 'budget'"),
        ("family.swimer.budget = 1", "unknown family 'swimer'; did you mean 'swimmer'"),
        ("family.h = { env = 'Hopper-v5', train.mas = 1 }", "did you mean 'mass'"),
        ("family.h = { env = 'Hopper-v5', train.mass = 1 }", "family.h.test: Field required"),
        ("options.pvdf.x = 1", "did you mean 'pdvf'"),
        ("anchors.high = ['ppo-al']", "did you mean 'ppo-all'"),
        ("labels.x.metod = 'zero'", "did you mean 'method'"),
        ("physics = 'rk5'", "'euler' or 'rk4'"),
        ("budget = 1.5", "whole number of steps"),
        ("budget = true", "whole number of steps"),
        ("budget = nan", "whole number of steps"),
        ("seeds = [1, 1]", "different seeds"),
        ("seeds = 3.5", "a count from 1 to 1000"),
        ("n_envs = 5000", "8 to 1000 environments"),
        ("n_envs = 1000\nprotocol.test_trials = 1000", "at most 50,000 trials"),
        ("methods = 'zero'", "valid list"),
        ("budget 3", "not valid TOML.*line 2"),
        pytest.param("#" * 1_000_001, "limit of 1,000,000 bytes", id="huge"),
    ],
)
def test_a_bad_suite_names_its_cause(tmp_path, text, message):
    with pytest.raises(AdaptbenchError, match=message):
        run_tiny_suite(tmp_path / "run", write_suite(tmp_path, f"extends = 'smoke'\n{text}"))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("extends = 'suite.toml'", "extends itself"), ("seeds = 1", "no `budget` for spaceship")],
)
def test_a_circular_or_incomplete_suite_is_refused(tmp_path, text, message):
    with pytest.raises(AdaptbenchError, match=message):
        run_tiny_suite(tmp_path / "run", write_suite(tmp_path, text))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"suite": "smok"}, "did you mean 'smoke'"),
        ({"suite": "absent.toml"}, "no suite file"),
        ({"methods": ["PD-VF"]}, "did you mean 'pdvf'"),
        ({"methods": ["absent.py"]}, "no method file"),
        ({"methods": ["random=zero"]}, "name of another method"),
        ({"families": ["ant_wind"]}, "did you mean 'ant-wind'"),
        ({"families": [TOY_PLUGIN]}, "has no family"),
        ({"families": ["ant-legs"], "split": "interleaved"}, "no other split"),
        ({"split": "valid"}, "did you mean 'validation'"),
        ({"set": {"toy.scal": 1}}, "did you mean 'scale'"),
        ({"set": {"toy.shift": 1}}, "did you mean 'inner.shift'"),
        ({"set": {"toy.inner.steps": 1.5}}, "toy.inner.steps cannot be 1.5"),
        ({"set": {"toy.scale": -1}}, "scale must not be negative"),
        ({"set": {"ppo-all.lr": 1}}, r"unknown method.*--set 'ppo-all'"),
        ({"set": {"toy": 1}}, "names no option"),
        ({"methods": ["zero"], "set": {"zero.x": 1}}, "zero has no options"),
        ({"budget": 10}, r"toy on spaceship.*budget.*14.*10"),
        ({"budget": "lots"}, "such as 1e6 or 1_000_000"),
        ({"seeds": 0}, "a count from 1 to 1000"),
        ({"seeds": 10**9}, "a count from 1 to 1000"),
        (
            {"suite": "smoke", "methods": None, "families": None, "seeds": 1000},
            "at most 20,000 jobs",
        ),
        ({"workers": 0}, "--workers takes 1 to"),
        ({"device": "cuda:99"}, "--device cuda:99 cannot be used here"),
        ({"device": "gpu"}, "--device gpu cannot be used here"),
    ],
)
def test_bad_flags_name_their_cause_before_any_work(tmp_path, flags, message):
    with pytest.raises(AdaptbenchError, match=message):
        run_tiny_suite(tmp_path / "run", **flags)
    assert not (tmp_path / "run").exists()


def test_typographic_quotes_are_named(tmp_path):
    with pytest.raises(AdaptbenchError, match=r"line 1.*LEFT DOUBLE QUOTATION MARK"):
        load_suite(write_suite(tmp_path, "extends = “smoke”"))


def test_a_long_extends_chain_is_refused(tmp_path):
    for index in range(40):
        write_suite(tmp_path, f"extends = '{index + 1}.toml'", f"{index}.toml")
    with pytest.raises(AdaptbenchError, match="at most 32 deep"):
        load_suite(tmp_path / "0.toml")


def test_a_key_with_too_many_parts_is_refused(tmp_path):
    with pytest.raises(AdaptbenchError, match="at most 16 parts"):
        load_suite(write_suite(tmp_path, "options." + "a." * 500 + "a = 1"))


def test_a_group_that_expands_past_the_limit_is_refused(tmp_path):
    members = [f"m{index}" for index in range(1000)]
    options = "".join(f"options.all.{member} = 1\n" for member in members)
    with pytest.raises(AdaptbenchError, match="at most 500,000 option values"):
        load_suite(write_suite(tmp_path, f"groups.all = {members}\n{options}"))


def test_names_that_scores_csv_would_merge_are_refused(tmp_path):
    labels = """labels = { "=x" = { method = "zero" }, "'=x" = { method = "zero" } }"""
    with pytest.raises(AdaptbenchError, match="rename one"):
        plan_suite(
            write_suite(tmp_path, f"""extends = "smoke"\nmethods = ["=x", "'=x"]\n{labels}""")
        )
