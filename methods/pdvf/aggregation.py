"""Phase 3, continued: dataset aggregation (DAgger; Ross, Gordon and Bagnell, 2011).

The agent runs in the training environments, and W and D_pi are refitted on its episodes.
"""

import numpy as np
import torch
from torch import Tensor

from adaptbench.benchmark import TrainContext
from adaptbench.methods.common.supervised import fit_network
from adaptbench.methods.ppo import Policy

from .agent import PDVFAgent
from .config import PDVFConfig
from .ensemble import compute_base_action, normalize_z_d
from .experience import STATES_PER_EPISODE, Experience, collect_rollouts, concatenate_experience
from .value import interpolate_embeddings

INITIAL_DATA_FRACTION = 0.25
"""The fraction of each batch that is sampled from the ensemble's episodes."""
Z_D_SAMPLES = 16
"""The number of noisy copies of each episode's z_d."""
INTERPOLATED_SAMPLES = 4096


class Aggregator:
    """The dataset: the ensemble's episodes, followed by the agent's, each with its z_pi."""

    def __init__(
        self, ctx: TrainContext, config: PDVFConfig, experience: Experience, z_pi: Tensor
    ) -> None:
        self._ctx, self._config, self._z_d = ctx, config, np.empty((0, config.z_d_size))
        self._experience, self._z_pi, self._n_initial = experience, z_pi, len(z_pi)

    def add_episodes(self, agent: PDVFAgent, envs: np.ndarray, ensemble: Policy) -> np.ndarray:
        """Add an episode in each of `envs`, labeled by its expert, and return their returns."""
        episodes = collect_rollouts(self._ctx, envs, ensemble.select_policies(envs), agent)
        self._experience = concatenate_experience([self._experience, episodes])
        self._z_pi = torch.cat((self._z_pi, agent.z_pi))
        self._z_d = np.vstack((self._z_d, agent.z_d))
        return episodes.returns

    def refit_value(self, agent: PDVFAgent, z_d_table: np.ndarray, steps: int) -> None:
        agent.value.fit_returns(self._experience, self._z_pi, z_d_table, self._sample_rows, steps)

    def refit_decoder(self, agent: PDVFAgent, steps: int) -> None:
        """Pair the experts' labels with the z_pi* of the current W, which the agent will decode."""
        decoder, experience, n_initial = agent.decoder, self._experience, self._n_initial
        z_d = self._ctx.rng.normal(self._z_d.repeat(Z_D_SAMPLES, 0), self._config.z_noise)
        s0 = experience.s0[n_initial:].repeat(Z_D_SAMPLES, 0)
        initial_z_pi = self._z_pi[:n_initial].repeat_interleave(Z_D_SAMPLES, 0)
        z_pi = torch.cat((initial_z_pi, agent.value.compute_optimal_embedding(s0, z_d)))
        states = decoder.normalizer(experience.states)
        actions = decoder.to_tensor(experience.actions)
        interpolated = self._create_interpolated_samples(agent, states, actions)

        def compute_loss() -> Tensor:
            rows = torch.as_tensor(self._sample_rows(512))
            columns = torch.randint(STATES_PER_EPISODE, (512,))
            batch_z_pi = z_pi[rows * Z_D_SAMPLES + torch.randint(Z_D_SAMPLES, (512,))]
            batch = [states[rows, columns], batch_z_pi, actions[rows, columns]]
            if interpolated:
                rows = torch.randint(INTERPOLATED_SAMPLES, (256,))
                batch = [torch.cat((x, y[rows])) for x, y in zip(batch, interpolated, strict=True)]
            return decoder.compute_loss(*batch)

        fit_network(decoder, compute_loss, steps)

    def _create_interpolated_samples(
        self, agent: PDVFAgent, states: Tensor, actions: Tensor
    ) -> tuple[Tensor, ...]:
        """Return states, z_pi* and labels for dynamics between the training environments.

        A sample moves the z_d of one of the agent's episodes up to halfway to another's. Its label
        is the expert's, plus the resulting change in the action of the base policy. Without a base
        policy, the result is empty.
        """
        if (base_policy := agent.decoder.base_policy) is None:
            return ()
        pairs = self._ctx.rng.integers(len(self._z_d), size=(2, INTERPOLATED_SAMPLES))
        ends = agent.decoder.to_tensor(self._z_d[pairs])
        z_d = interpolate_embeddings(ends, torch.rand_like(ends[0, :, :1]) / 2).numpy(force=True)
        rows = self._n_initial + pairs[0]
        z_pi = agent.value.compute_optimal_embedding(self._experience.s0[rows], z_d)
        indices = torch.as_tensor(rows), torch.randint(STATES_PER_EPISODE, rows.shape)
        before, after = (
            compute_base_action(base_policy, states[indices], normalize_z_d(base_policy, context))
            for context in (self._z_d[pairs[0]], z_d)
        )
        return states[indices], z_pi, actions[indices] + after - before

    def _sample_rows(self, count: int) -> np.ndarray:
        rng, initial_count = self._ctx.rng, int(INITIAL_DATA_FRACTION * count)
        agent_rows = rng.integers(self._n_initial, len(self._z_pi), count - initial_count)
        return np.concatenate((rng.integers(self._n_initial, size=initial_count), agent_rows))
