"""Scripted trials, whose observations, rewards and episode lengths do not depend on the actions.

Any difference between an agent's actions in two such trials is caused by the agent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adaptbench.environments import Family, Rows, Simulator, Transition

from ..core.contract import Agent, Step
from ..core.seeding import seed_global_generators
from ..harness.scoring import get_privileged_inputs, get_training_envs
from ..harness.trials import run_trials

Seeds = Sequence[int]


class _ScriptedSimulator(Simulator):
    """Slot i samples `observations` with `value_seeds[i]`, and lengths with `length_seeds[i]`."""

    def __init__(
        self, observations: np.ndarray, horizon: int, value_seeds: Seeds, length_seeds: Seeds
    ) -> None:
        super().__init__(len(value_seeds), horizon)
        self._observations = observations
        self._value_rngs = np.array([np.random.default_rng([0, seed]) for seed in value_seeds])
        self._length_rngs = np.array([np.random.default_rng([1, seed]) for seed in length_seeds])
        self._lengths = np.zeros(len(value_seeds), np.int64)

    def _sample_observations(self, rows: Rows) -> np.ndarray:
        return np.array([rng.choice(self._observations) for rng in self._value_rngs[rows]])

    def _reset(self, slots: np.ndarray) -> np.ndarray:
        # A length past the horizon makes the episode end by truncation.
        max_length = self.horizon + self.horizon // 4 + 1
        self._lengths[slots] = [1 + rng.integers(max_length) for rng in self._length_rngs[slots]]
        return self._sample_observations(slots)

    def _step(self, actions: np.ndarray, rows: Rows) -> Transition:
        reward = np.array([rng.random() for rng in self._value_rngs[rows]])
        terminated = self.elapsed[rows] >= self._lengths[rows]
        return self._sample_observations(rows), reward, terminated, np.zeros_like(terminated)


@dataclass(frozen=True)
class TrialRunner:
    """Runs an agent in scripted trials, or in real ones, with a method's privileges."""

    family: Family
    privileges: tuple[str, ...]
    episodes: int
    observations: np.ndarray
    """The observations to sample from. Shape `(n_samples, obs_dim)`."""

    def run_batch(self, agent: Agent, simulator: Simulator, envs: list[int], seed: int) -> Step:
        """Run a trial in each slot, whose environment is in `envs`, and return every transition."""
        with seed_global_generators(seed):
            steps = run_trials(
                agent,
                simulator,
                self.family.action_space,
                self.episodes,
                get_episode_rng=lambda slot, episode: np.random.default_rng([slot, episode]),
                privileged_inputs=get_privileged_inputs(self.family, self.privileges, envs),
                keep_steps=True,
            ).steps
        assert steps is not None
        return steps

    def collect_actions(
        self, agent: Agent, value_seeds: Seeds, length_seeds: Seeds = (), seed: int = 0
    ) -> list[np.ndarray]:
        """Run a scripted trial for each of `value_seeds`, and return each trial's actions.

        `length_seeds` defaults to `value_seeds`. `seed` is for the agent's random generators.
        """
        training_envs = get_training_envs(self.family, self.privileges)
        envs = [training_envs[value % len(training_envs)] for value in value_seeds]
        seeds = value_seeds, length_seeds or value_seeds
        simulator = _ScriptedSimulator(self.observations, self.family.horizon, *seeds)
        steps = self.run_batch(agent, simulator, envs, seed)
        return [steps.action[steps.active[:, slot], slot] for slot in range(len(envs))]


def are_actions_close(expected: Sequence[np.ndarray], actual: Sequence[np.ndarray]) -> bool:
    """Compare each trial's actions, within the rounding error of float32 batches."""
    pairs = zip(expected, actual, strict=True)
    return all(np.allclose(*pair, rtol=1e-4, atol=1e-5) for pair in pairs)
