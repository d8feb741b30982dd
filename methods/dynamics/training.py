"""Trains the probe policy, then the dynamics encoder E_d with its decoder D_d."""

from contextlib import closing

import numpy as np
import torch
from torch import Tensor, nn

from adaptbench.benchmark import Arrays, Step, Task, TrainContext
from adaptbench.methods.common.networks import create_mlp
from adaptbench.methods.common.supervised import add_noise, fit_network, get_fit_steps
from adaptbench.methods.ppo import PPO

from .probe import DynamicsEncoder, ProbeConfig, ProbingAgent

PROBE_BUDGET_FRACTION = 0.02
MAX_PROBES = 30_000
MAX_HELD_OUT_PROBES = 64
Z_D_NOISE_STD = 0.05
MAX_SLOTS = 128
OFFSET_BUDGET_FRACTION = 0.01
OFFSET_NOISE_STD = 0.5
MAX_OFFSET_UPDATES = 128
OFFSET_PSEUDOCOUNT = 10
"""It shrinks an update of the probe's offsets that rests on few terminations."""
MAX_IDLE_UPDATES = 8
"""The offsets are final after this many consecutive batches without a termination."""


def get_min_encoder_budget(task: Task, config: ProbeConfig) -> int:
    """The budget for one step of the probe policy's training, and two probes, per environment."""
    return task.n_train_envs * (int(1 / config.scout_share) + 1 + 4 * config.probe_steps)


def train_dynamics_encoder(
    ctx: TrainContext, config: ProbeConfig
) -> tuple[DynamicsEncoder, np.ndarray]:
    """Return the encoder, and a table of its embeddings of shape (environments, probes, z_d)."""

    def build_stage() -> Arrays:
        encoder = DynamicsEncoder(ctx.task, config).to(ctx.device)
        steps = int(config.scout_share * ctx.budget)
        PPO(ctx, config.ppo, steps=steps, policy=encoder.probe_policy).train_policy()
        if not encoder.transitions.actions.discrete:
            _minimize_terminations(ctx, encoder)
        probes = _collect_probes(ctx, encoder)
        # The table embeds held-out probes, since the probes of a trial are also unseen.
        n_held_out = min(MAX_HELD_OUT_PROBES, probes.shape[1] // 2)
        loss = _fit_autoencoder(ctx, config, encoder, probes[:, n_held_out:])
        z_d_table = np.stack([encoder.compute_z_d(batch) for batch in probes[:, :n_held_out]])
        envs = np.repeat(range(ctx.n_train_envs), min(8, n_held_out))
        ctx.embedding("z_d", np.concatenate(z_d_table[:, :8]), envs)
        ctx.diagnose(dynamics_loss=loss)
        return encoder.to_arrays() | {"bank": z_d_table}

    options = {name: getattr(config, name) for name in ProbeConfig.__dataclass_fields__}
    arrays = ctx.stage("dynamics", options, build_stage)
    return DynamicsEncoder(ctx.task, config).load_arrays(arrays).to(ctx.device), arrays["bank"]


def _minimize_terminations(ctx: TrainContext, encoder: DynamicsEncoder) -> None:
    """Move the probe's offsets away from random perturbations that terminate an episode.

    The probe policy is trained on whole episodes, so it leaves no margin in the first steps.
    """
    n_slots = ctx.n_train_envs * max(1, MAX_SLOTS // ctx.n_train_envs)
    n_updates = int(OFFSET_BUDGET_FRACTION * ctx.budget / (n_slots * encoder.probe_steps))
    idle_count, noise_shape = 0, (n_slots, encoder.transitions.actions.size)
    with closing(ctx.make_envs(np.arange(n_slots) % ctx.n_train_envs)) as envs:
        for _ in range(min(n_updates, MAX_OFFSET_UPDATES)):
            noise = encoder.to_tensor(ctx.rng.normal(0, OFFSET_NOISE_STD, noise_shape))
            obs, has_terminated = envs.reset()[0], np.zeros(n_slots, bool)
            for timestep in range(encoder.probe_steps):
                action = encoder.compute_probe_action(obs, timestep, noise.T)
                obs, _, terminated, _, _ = envs.step(action)
                has_terminated |= terminated
            failed_noise = noise[torch.from_numpy(has_terminated)]
            encoder.probe_offsets -= failed_noise.sum(0) / (len(failed_noise) + OFFSET_PSEUDOCOUNT)
            idle_count = 0 if len(failed_noise) else idle_count + 1
            if idle_count == MAX_IDLE_UPDATES:
                break


def _collect_probes(ctx: TrainContext, encoder: DynamicsEncoder) -> np.ndarray:
    """Return probes of shape (environments, probes, probe_steps, transition)."""
    n_envs, agent, batches = ctx.n_train_envs, ProbingAgent(encoder), []
    n_probes = min(int(PROBE_BUDGET_FRACTION * ctx.budget / encoder.probe_steps), MAX_PROBES)
    probes_per_env = max(2, n_probes // n_envs)
    slots_per_env = min(probes_per_env, max(2, MAX_SLOTS // n_envs))
    with closing(ctx.make_envs(np.repeat(range(n_envs), slots_per_env))) as envs:
        for _ in range(probes_per_env // slots_per_env):
            obs, _ = envs.reset()
            agent.begin(len(obs))
            for _ in range(encoder.probe_steps):
                action, last_obs, active = agent.act(obs), obs, np.ones(len(obs), bool)
                obs, reward, terminated, truncated, info = envs.step(action)
                next_obs = info.get("final_obs", obs)
                agent.observe(
                    Step(last_obs, action, reward, next_obs, terminated, truncated, active)
                )
            batches.append(agent.probes.reshape(n_envs, slots_per_env, encoder.probe_steps, -1))
    return np.concatenate(batches, axis=1)


def _fit_autoencoder(
    ctx: TrainContext, config: ProbeConfig, encoder: DynamicsEncoder, probes: np.ndarray
) -> float:
    """D_d predicts *other* probes of the same environment, so z_d cannot just copy E_d's input."""
    encoder.transitions.fit_model(probes)
    features, input_dim = encoder.transitions(probes), encoder.transitions.input_dim
    n_envs, n_probes, n_steps, size = features.shape
    decoder = create_mlp(input_dim + config.z_d_size, 128, 128, size - input_dim).to(ctx.device)

    def compute_loss() -> Tensor:
        envs = torch.randint(n_envs, (128, 1))
        support = features[envs[:, 0], torch.randint(n_probes, (128,))]
        z_d = add_noise(encoder.encoder(add_noise(support, 0.1)), Z_D_NOISE_STD)
        query = features[envs, torch.randint(n_probes, (128, 4)), torch.randint(n_steps, (128, 4))]
        inputs, residuals = query.tensor_split([input_dim], 2)
        predicted = decoder(torch.cat((inputs, z_d[:, None].expand(-1, 4, -1)), 2))
        return nn.functional.huber_loss(predicted, residuals)

    steps = get_fit_steps(ctx.task, config.fit_steps)
    return fit_network(nn.ModuleList([encoder.encoder, decoder]), compute_loss, steps)
