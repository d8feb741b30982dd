"""The agent that a built-in method returns is scored on the device that it was trained on."""

import pytest
from golden_runs import METHODS
from method_toys import PROTOCOL, create_slider_family
from torch import nn

from adaptbench.benchmark import Agent
from adaptbench.benchmark.harness.training import train_agent
from adaptbench.benchmark.plugins.methods import find_methods

DEVICE = "cpu:0"


def list_modules(value):
    if isinstance(value, nn.Module):
        return list(value.modules())
    attributes = vars(value).values() if isinstance(value, Agent) else []
    return [module for attribute in attributes for module in list_modules(attribute)]


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("random", "zero")])
def test_every_network_of_the_returned_agent_was_moved_to_the_device(name, monkeypatch):
    def record_device(module, device):
        """Tensors do not distinguish `DEVICE` from the default device, so modules record it."""
        for submodule in module.modules():
            submodule.recorded_device = device
        return module

    monkeypatch.setattr(nn.Module, "to", record_device)
    agent = train_agent(
        find_methods(name)[0](), create_slider_family(), PROTOCOL, 300, seed=0, device=DEVICE
    ).agent
    assert {vars(module).get("recorded_device") for module in list_modules(agent)} == {DEVICE}
