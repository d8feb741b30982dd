"""Stored results are keyed by versions, so behavior must not change under an unchanged version."""

import json
import pkgutil
from importlib import import_module

import pytest
from golden_runs import (
    CASES,
    METHODS,
    compute_entry,
    list_changed_values,
    read_entries,
    update_entries,
)

import adaptbench.methods
from adaptbench.benchmark import Method

REGENERATE = "run `make golden`"


@pytest.mark.parametrize("case", CASES)
def test_behavior_matches_the_recorded_versions(case):
    expected, actual = read_entries().get(case), compute_entry(case)
    assert expected is not None, f"{case} has no entry: {REGENERATE}"
    assert actual["versions"] == expected["versions"], f"a version changed: {REGENERATE}"
    assert not list_changed_values(case, expected, actual), (
        f"{case} changed: raise the version of the method, learner or family, then {REGENERATE}"
    )


def test_every_builtin_method_has_a_golden_run():
    modules = pkgutil.iter_modules(adaptbench.methods.__path__, "adaptbench.methods.")
    names = {
        value.name
        for module in modules
        for value in vars(import_module(module.name)).values()
        if isinstance(value, type) and issubclass(value, Method) and "name" in vars(value)
    }
    assert names == set(METHODS)


def test_regeneration_changes_an_entry_only_with_its_versions(tmp_path):
    case, path = "defaults/ppo", tmp_path / "golden.json"
    entry = compute_entry(case)
    entry["values"]["lr"][0] *= 2
    path.write_text(content := json.dumps({case: entry}))
    with pytest.raises(ValueError, match=r"raise the version.*\n.*defaults/ppo: lr"):
        update_entries(path, [case])
    assert path.read_text() == content

    entry["versions"]["learner"] -= 1
    path.write_text(json.dumps({case: entry}))
    update_entries(path, [case])
    assert read_entries(path) == {case: compute_entry(case)}
