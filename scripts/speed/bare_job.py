"""Prints the seconds that one job of `short_jobs.toml` trains for, with no runner or start-up."""

from adaptbench.benchmark.core.protocol import Protocol
from adaptbench.benchmark.harness.training import train_agent
from adaptbench.environments import FamilyOptions, build_builtin_family
from adaptbench.methods.plain_ppo import PPOAll

if __name__ == "__main__":
    family = build_builtin_family("ant-wind", FamilyOptions(physics="euler"))
    protocol = Protocol(curve_trials=0)
    train_agent(PPOAll(), family, protocol, 256, seed=0)  # torch imports some modules on first use
    print(train_agent(PPOAll(), family, protocol, 70_000, seed=0).seconds)
