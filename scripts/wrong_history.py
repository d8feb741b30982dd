"""Is a gain really adaptation? Scores stored agents on the history of another trial.

adaptbench run core --split validation --methods ppo-all rl2 --families puck --out results/check
python scripts/wrong_history.py results/check

For each job it prints the mean return of episode 1 in the held-out environments, when the agent
acts on its true observations, but `observe` gets the transitions of:

own        its own trial
same_env   another trial in the same environment. This is the control: it has the right dynamics
other_env  a trial in the held-out environment whose context is the most distant

MAML does not adapt in episode 1, so its three returns are equal.
"""

import sys
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.distance import cdist

from adaptbench.benchmark import Agent, Step, load_agent
from adaptbench.benchmark.agents.stored import StoredAgent
from adaptbench.benchmark.core.seeding import seed_global_generators
from adaptbench.benchmark.harness.scoring import get_privileged_inputs
from adaptbench.benchmark.harness.trials import Trials, run_trials

TRIALS_PER_ENV = 20


class ReplayedHistoryAgent(Agent):
    """In slot i, `agent` observes the transitions of trial `sources[i]` of `trials`, in a cycle."""

    def __init__(self, agent: Agent, trials: Trials, sources: np.ndarray) -> None:
        self.agent, self.trials, self.sources = agent, trials, sources

    def begin(self, n_trials: int) -> None:
        self.agent.begin(n_trials)
        self.step_count = 0

    def act(self, obs: np.ndarray) -> np.ndarray:
        return self.agent.act(obs)

    def observe(self, step: Step) -> None:
        indices = self.step_count % self.trials.lengths[self.sources].sum(1), self.sources
        columns = {each.name: getattr(self.trials.steps, each.name) for each in fields(Step)}
        self.agent.observe(Step(**{name: column[indices] for name, column in columns.items()}))
        self.step_count += 1


def compute_returns(stored: StoredAgent) -> list[float]:
    family = stored.family.limit_horizon(stored.protocol.max_steps)
    envs = np.repeat(family.test, TRIALS_PER_ENV).tolist()

    def run_agent(agent: Agent) -> Trials:
        with closing(family.create_simulator(envs)) as simulator, seed_global_generators(0):
            return run_trials(
                agent,
                simulator,
                family.action_space,
                episodes=1,
                get_episode_rng=lambda slot, _: np.random.default_rng(slot),
                rewards_visible=stored.protocol.rewards_visible,
                keep_steps=True,
            )

    own = run_agent(stored.agent)
    assert own.steps is not None
    own.steps.reward[:] *= stored.protocol.rewards_visible
    slots = np.arange(len(envs)).reshape(-1, TRIALS_PER_ENV)
    contexts, other_trials = family.contexts[list(family.test)], np.roll(slots, 1, axis=1)
    replayed = (
        run_agent(ReplayedHistoryAgent(stored.agent, own, sources.ravel()))
        for sources in (other_trials, other_trials[cdist(contexts, contexts).argmax(1)])
    )
    return [trials.returns.mean() for trials in (own, *replayed)]


def main(run_directory: Path) -> None:
    torch.set_num_threads(1)
    print("method,family,seed,own,same_env,other_env")
    for weights in sorted(run_directory.glob("jobs/*/*/seed-*/weights.safetensors")):
        method, family, seed_name = weights.parts[-4:-1]
        stored = load_agent(run_directory, method, family, int(seed_name.removeprefix("seed-")))
        if get_privileged_inputs(stored.family, stored.privileges, []) is None:
            returns = (f"{value:.4g}" for value in compute_returns(stored))
            print(method, family, stored.seed, *returns, sep=",")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
