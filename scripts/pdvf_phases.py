"""Which phase of PD-VF loses return on the test environments? Bypasses phases in stored agents.

adaptbench run standard --methods pdvf --families spaceship
python scripts/pdvf_phases.py results/standard spaceship

For each test environment it prints the first episode's return, averaged over seeds, of:

agent      PD-VF as it is scored
parent     the ensemble's base policy conditioned on z_d, without W, z_pi or the decoder
hindsight  the decoder, with whichever trained z_pi does best there, without z_d or W

The last column selects by test return, so it is a diagnostic and not a valid score.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import Tensor

from adaptbench.benchmark import Agent, load_agent
from adaptbench.benchmark.harness.training import make_task
from adaptbench.methods.dynamics.probe import ConditionedAgent
from adaptbench.methods.pdvf.agent import PDVFAgent
from adaptbench.methods.ppo import ContextInputs, PolicyAgent


class FixedEmbeddingProbingAgent(PDVFAgent):
    """Probes as `agent` does, and then decodes a fixed `z_pi`."""

    def __init__(self, agent: PDVFAgent, z_pi: Tensor) -> None:
        super().__init__(agent.dynamics_encoder, agent.value, agent.decoder)
        self.fixed_z_pi = z_pi

    def adapt_policy(self, s0: np.ndarray, z_d: np.ndarray) -> None:
        self.z_pi = self.fixed_z_pi.expand(len(z_d), -1)


def compute_returns(run_directory: Path, family: str, seed: int) -> dict[int, np.ndarray]:
    stored = load_agent(run_directory, "pdvf", family, seed)
    agent = stored.agent
    assert isinstance(agent, PDVFAgent)
    if (base_policy := agent.decoder.base_policy) is None:
        raise SystemExit("without `warm_start`, PD-VF has no base policy")
    task = make_task(stored.family, stored.protocol, stored.privileges, budget=0)
    inputs = ContextInputs.create_for_trials(task, base_policy.context_dim)
    base_agent = ConditionedAgent(agent.dynamics_encoder, PolicyAgent(base_policy, inputs))

    def score_candidate(candidate: Agent) -> list[float]:
        scores = replace(stored, agent=candidate).score(episodes=1, train_trials=0)
        return [score.returns[0] for score in scores]

    hindsight = np.max(
        [
            score_candidate(FixedEmbeddingProbingAgent(agent, z_pi))
            for z_pi in agent.value.ensemble_z_pi
        ],
        axis=0,
    )
    columns = np.transpose([score_candidate(agent), score_candidate(base_agent), hindsight])
    return dict(zip(sorted(stored.family.test), columns, strict=True))


def main(run_directory: Path, family: str) -> None:
    weight_files = run_directory.glob(f"jobs/pdvf/{family}/seed-*/weights.safetensors")
    returns_by_seed = [
        compute_returns(run_directory, family, int(file.parent.name.removeprefix("seed-")))
        for file in weight_files
    ]
    if not returns_by_seed:
        raise SystemExit(f"{run_directory} has no weights of pdvf on {family}")
    print("env,seeds,agent,parent,hindsight")
    for env in returns_by_seed[0]:
        means = np.mean([returns[env] for returns in returns_by_seed], axis=0)
        print(env, len(returns_by_seed), *(f"{value:.4g}" for value in means), sep=",")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
