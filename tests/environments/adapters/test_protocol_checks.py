"""A user's environment is either stepped correctly or rejected by `validate_family`."""

import random
from collections import OrderedDict
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from adaptbench.environments import (
    DivergenceError,
    FamilyError,
    GymFamily,
    MujocoVariation,
    validate_family,
)

UNBOUNDED = spaces.Box(-np.inf, np.inf, (2,), np.float64)


class PointEnv(gymnasium.Env):
    """Observes (position, 0). The position changes by the action plus `drift`."""

    observation_space = UNBOUNDED
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, drift):
        self.drift = drift

    def get_observation(self):
        return np.array([self.position, 0.0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.step_count = self.np_random.uniform(-1, 1), 0
        return self.get_observation(), {}

    def step(self, action):
        self.position += float(action[0]) + self.drift
        self.step_count += 1
        return self.get_observation(), -abs(self.position), False, False, {}


def build_family(make_env, **options):
    return GymFamily(
        "point", make_env, [0.0, 0.01], [0.02, 0.03], **{"horizon": 20} | options
    ).build()


def wrap_with(wrapper, *args):
    return lambda drift: wrapper(PointEnv(drift), *args)


def override_methods(**methods):
    return type("ModifiedEnv", (PointEnv,), methods)


def observe_second_value(get_value):
    return override_methods(get_observation=lambda env: np.array([env.position, get_value(env)]))


def transform_step(transform):
    return override_methods(step=lambda env, action: transform(env, *PointEnv.step(env, action)))


class StaleVelocityEnv(PointEnv):
    """Only the context 0.01 accumulates velocity."""

    velocity = 0.0

    def step(self, action):
        self.velocity += 0.1 * (self.drift == 0.01)
        self.position += self.velocity
        return super().step(action)


class CurriculumEnv(PointEnv):
    episode_count = 0

    def reset(self, **kwargs):
        self.episode_count += 1
        self.drift += self.episode_count == 30
        return super().reset(**kwargs)


class ClassAttributeEnv(PointEnv):
    def __init__(self, drift):
        self.instance_drift = drift

    def reset(self, **kwargs):
        ClassAttributeEnv.drift = self.instance_drift
        return super().reset(**kwargs)


class OverwrittenContextEnv(PointEnv):
    def reset(self, **kwargs):
        self.drift = 0.5
        return super().reset(**kwargs)


class ShiftedStartEnv(PointEnv):
    """The context shifts the initial position by much less than the seed does."""

    def reset(self, **kwargs):
        super().reset(**kwargs)
        self.position += self.drift
        return self.get_observation(), {}


INVALID_ENVS = [
    (StaleVelocityEnv, "context 0.01: observation differs.*survives reset"),
    (CurriculumEnv, "number of earlier episodes"),
    (ClassAttributeEnv, "class attributes"),
    (OverwrittenContextEnv, "reset overwrites it"),
    (wrap_with(wrappers.NormalizeObservation), "observation differs.*NormalizeObservation"),
    (wrap_with(wrappers.NormalizeReward), "reward differs.*NormalizeReward"),
    (transform_step(lambda _, o, r, *rest: (o, r + (np.random.rand() < 1e-9), *rest)), "global"),
    (transform_step(lambda _, o, r, *rest: (o, r + random.random(), *rest)), "global"),
    (
        transform_step(lambda _, o, r, *rest: (o, np.random.default_rng().random(), *rest)),
        "reward differs.*new instances",
    ),
    (wrap_with(wrappers.TimeLimit, 15), "horizon is 20.*TimeLimit.*15 steps"),
    (lambda drift: wrappers.TimeLimit(PointEnv(drift), 9 if drift == 0.02 else 20), "9.*0.02"),
    (
        lambda drift: wrappers.MaxAndSkipObservation(wrappers.TimeLimit(PointEnv(drift), 20), 4),
        "truncates its episodes after 5 steps",
    ),
    (
        transform_step(lambda env, o, r, *_: (o, r, False, env.step_count >= 7, {})),
        "truncates its episodes after 7 steps",
    ),
    (observe_second_value(lambda env: 0 if env.step_count else np.nan), "reset.*NaN.*index 1"),
    (observe_second_value(lambda env: np.inf if env.step_count > 18 else 0), "step.*infinite"),
    (transform_step(lambda _, o, r, *rest: (o, np.inf, *rest)), "reward.*infinite"),
    (transform_step(lambda _, o, r, *rest: (o, [r, r], *rest)), "scalar as reward"),
    (transform_step(lambda _, o, r, *rest: (o, r, False, {})), "not 4 values"),
    (override_methods(reset=lambda env, **kw: PointEnv.reset(env, **kw)[0]), "reset must return"),
    (override_methods(action_space=spaces.Box(0, np.inf, (1,), np.int64)), "finite bounds"),
]


@pytest.mark.parametrize(("make_env", "message"), INVALID_ENVS)
def test_protocol_violation_is_rejected_with_its_cause(make_env, message):
    with pytest.raises(FamilyError, match=f"^family point: .*{message}"):
        validate_family(build_family(make_env))


@pytest.mark.parametrize(
    "make_env",
    [
        ShiftedStartEnv,
        observe_second_value(lambda env: 1 + 1e-14 * env.drift),
        transform_step(lambda env, o, r, *_: (o, r, False, abs(env.position) > 3, {})),
        wrap_with(wrappers.FrameStackObservation, 3),
        lambda drift: wrappers.TimeAwareObservation(wrappers.TimeLimit(PointEnv(drift), 20)),
        override_methods(action_space=spaces.Box(-np.inf, np.inf, (1,))),
    ],
)
def test_valid_environment_is_accepted(make_env):
    validate_family(build_family(make_env))


class SharedBufferEnv(PointEnv):
    """All instances return the same arrays, and `step` overwrites the action."""

    observation, reward = np.zeros(2), np.zeros(1)

    def get_observation(self):
        self.observation[0] = self.position
        return self.observation

    def step(self, action):
        observation, self.reward[0], *_ = super().step(action)
        action[:] = 0
        return observation, self.reward, np.array([False]), np.array([False]), {}


def make_dict_env(drift):
    keys = ["position", "zero"][:: -1 if drift else 1]
    space = spaces.Dict(OrderedDict((key, spaces.Box(-99, 99, (), np.float64)) for key in keys))
    return wrappers.TransformObservation(
        PointEnv(drift), lambda obs: {"zero": obs[1], "position": obs[0]}, space
    )


@pytest.mark.parametrize(
    "make_env",
    [
        SharedBufferEnv,
        make_dict_env,
        wrap_with(wrappers.RecordEpisodeStatistics),
        lambda drift: wrappers.Autoreset(wrappers.TimeLimit(PointEnv(drift), 20)),
    ],
)
def test_transitions_equal_the_closed_form(make_env):
    family = build_family(make_env)
    validate_family(family)
    simulator, actions = family.create_simulator([3, 1]), np.full((2, 1), 0.5)
    for _ in range(2):
        start = simulator.reset(np.arange(2))[:, 0]
        for step_count in range(1, 21):
            obs, reward, _, truncated = simulator.step(actions)
            expected = start + step_count * np.array([0.53, 0.51])
            np.testing.assert_allclose(obs, np.column_stack([expected, [0, 0]]))
            np.testing.assert_allclose(reward, -abs(expected))
            assert truncated.tolist() == [step_count == 20] * 2


def test_infinite_observation_that_validation_misses_fails_the_step():
    family = build_family(observe_second_value(lambda env: np.inf if env.position > 50 else 0))
    validate_family(family)
    simulator = family.create_simulator([0, 2])
    simulator.reset(np.arange(2))
    simulator.envs[1].position = 60
    with pytest.raises(DivergenceError, match=r"observation.*index 1, in context 0\.02"):
        simulator.step(np.zeros((2, 1)))


@pytest.mark.parametrize(
    "get_value",
    [
        lambda env: env.drift,
        lambda env: env.drift + env.np_random.normal(0, 0.002),
        lambda env: env.drift * env.np_random.choice([-1, 1]),
    ],
)
def test_observed_context_needs_the_opt_in(get_value):
    build = partial(build_family, observe_second_value(get_value))
    with pytest.raises(FamilyError, match=r"at index 1,.*observable_context=True"):
        validate_family(build())
    validate_family(build(observable_context=True))
    assert build(observable_context=True).version == build().version


def test_humanoid_mass_needs_the_opt_in_or_no_cinert():
    def build(**table):
        grids = {"train": {"mass": 1}, "test": {"mass": 1.5}}
        return (
            MujocoVariation(env="Humanoid-v5", horizon=3, **grids, **table)
            .create_gym_family("x")
            .build()
        )

    with pytest.raises(FamilyError, match=r"indices .*54, .*observable_context = true"):
        validate_family(build())  # qpos and qvel take 45 values; the torso's mass is cinert[9]
    validate_family(build(observable_context=True))
    validate_family(build(kwargs={"include_cinert_in_observation": False}))
    assert build(observable_context=True).version == build().version


def test_variation_horizon_above_max_episode_steps_is_rejected():
    variation = MujocoVariation(
        env="Hopper-v5", horizon=50, kwargs={"max_episode_steps": 30}, train={}, test={"mass": 2}
    )
    with pytest.raises(FamilyError, match=r"horizon is 50.*30 steps"):
        validate_family(variation.create_gym_family("hopper").build())
