"""The registry agrees with the family modules, and imports them only on demand."""

import subprocess
import sys
from importlib import import_module

import gymnasium
import pytest

from adaptbench.environments import BUILTIN_FAMILIES, build_builtin_family, get_family_module


@pytest.mark.parametrize("name", BUILTIN_FAMILIES)
def test_gymnasium_time_limit_equals_the_horizon(name):
    spec = gymnasium.spec(f"adaptbench/{name.title().replace('-', '')}-v0")
    expected = None if name.startswith("spaceship") else build_builtin_family(name).horizon
    assert (spec.kwargs["family"], spec.max_episode_steps) == (name, expected)


def test_each_family_is_defined_in_a_separate_module():
    modules = [get_family_module(name) for name in BUILTIN_FAMILIES]
    assert len(set(modules)) == len(BUILTIN_FAMILIES)
    assert [import_module(module).build_family.__module__ for module in modules] == modules


def test_spaceship_needs_no_heavy_import():
    script = (
        "import sys, gymnasium, adaptbench.environments;"
        "gymnasium.make('adaptbench/Spaceship-v0').reset();"
        "print({'mujoco', 'torch', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
