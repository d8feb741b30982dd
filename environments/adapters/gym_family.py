"""A user's family: a function from a context to a Gymnasium environment."""

import copy
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import Any

import gymnasium
import numpy as np

from ..family import MAX_ENVS, Family, FamilyError, FamilyOptions
from ..physics.mujoco_models import compute_model_checksum, find_models
from ..physics.mujoco_warnings import filter_mujoco_warnings
from ..simulator import Simulator
from .contexts import convert_to_json, encode_contexts
from .gym_simulator import GymEnv, GymSimulator, get_flat_spaces, get_time_limit
from .shared_mujoco import SharedMujocoEnv, is_shareable


@dataclass(frozen=True, eq=False)
class GymFamily:
    """A user's family of Gymnasium environments.

    A context is a number or a string, or a list, dict or dataclass of them. Environment indices
    follow the order of `train`, then of `test`.

    Attributes:
        name: The family's name in suites and reports.
        make: Returns a new environment for a context.
        train: The training contexts.
        test: The test contexts.
        validation: The contexts of `train` to hold out for tuning. Defaults to `train[1::4]`.
        horizon: The maximum episode length. Defaults to the environment's time limit.
        version: Change it with the dynamics of `make`, so that reports separate the scores.
        continuous: Whether the contexts sample a continuum rather than a discrete set.
        observable_context: Whether to accept an observation that reveals the context at reset.
        reward_only: Whether to accept contexts that differ only in their reward.
    """

    name: str
    make: Callable[[Any], GymEnv]
    train: Sequence[Any]
    test: Sequence[Any]
    validation: Sequence[Any] | None = None
    horizon: int | None = None
    version: str = "0"
    continuous: bool = True
    observable_context: bool = False
    reward_only: bool = False

    def build(self, options: FamilyOptions | None = None) -> Family:
        """Build the family for the harness. Only the first training environment is created.

        Args:
            options: Must have the default `split` and `n_envs`.

        Returns:
            The family, not yet checked by `validate_family`.

        Raises:
            FamilyError: If the contexts, spaces or horizon are invalid, or `make` raises.
        """
        (options or FamilyOptions()).reject_circle_options(self.name)
        try:
            return self._build_family()
        except FamilyError as error:
            raise FamilyError(f"family {self.name}: {error}") from error

    def _build_family(self) -> Family:
        for split_name, contexts in (("train", self.train), ("test", self.test)):
            if isinstance(contexts, str | set | dict) or not hasattr(contexts, "__len__"):
                raise FamilyError(f"{split_name} must be a list of contexts, not {contexts!r}")
            if not len(contexts):
                raise FamilyError(f"{split_name} has no contexts")
        train_count, env_count = len(self.train), len(self.train) + len(self.test)
        if env_count > MAX_ENVS:
            raise FamilyError(f"{env_count:,} environments: the limit is {MAX_ENVS:,}")
        contexts = [*self.train, *self.test]
        values = convert_to_json(contexts)
        vectors, names = self._encode_contexts(values)
        with closing(self._make_env(contexts[0])) as first_env:
            observation_space, action_space = get_flat_spaces(first_env)
            has_models = bool(find_models(first_env.unwrapped))
            horizon = get_time_limit(first_env) if self.horizon is None else self.horizon
        if horizon is None:
            raise FamilyError("the environment has no time limit, so the family needs a horizon")
        if not isinstance(horizon, int) or horizon < 1:
            raise FamilyError(f"horizon must be a positive integer, not {horizon!r}")

        context_texts = tuple(map(repr, values))

        def make_slot_envs(index: int, count: int, horizon: int) -> list[GymEnv]:
            env = self._make_env(contexts[index])
            shape = get_flat_spaces(env)[0].shape
            if shape != observation_space.shape or env.action_space != first_env.action_space:
                raise FamilyError(
                    f"every context must give the same actions and size of observation, "
                    f"but {contexts[0]!r} and {contexts[index]!r} do not"
                )
            if count > 1 and is_shareable(env) and (get_time_limit(env) or horizon) >= horizon:
                return [SharedMujocoEnv(env) for _ in range(count)]
            return [env, *(self._make_env(contexts[index]) for _ in range(count - 1))]

        def build(indices: Sequence[int], horizon: int, _threads: int) -> Simulator:
            envs_by_index = {
                index: iter(make_slot_envs(index, count, horizon))
                for index, count in Counter(indices).items()
            }
            envs = [next(envs_by_index[index]) for index in indices]
            instances = [env if isinstance(env, SharedMujocoEnv) else env.unwrapped for env in envs]
            if len(set(map(id, instances))) < len(envs):
                raise FamilyError("make must return a new environment at every call")
            slot_texts = [context_texts[index] for index in indices]
            return GymSimulator(envs, horizon, first_env.observation_space, slot_texts)

        @cache
        def compute_checksum(indices: tuple[int, ...]) -> str:
            checksum = hashlib.sha256()
            for context in self._select_model_contexts([contexts[index] for index in indices]):
                with closing(self._make_env(context)) as env:
                    for model in find_models(env.unwrapped):
                        checksum.update(compute_model_checksum(model).encode())
            return checksum.hexdigest()[:16]

        identity = json.dumps([values, train_count], sort_keys=True).encode()
        return Family(
            name=self.name,
            version=f"{self.version}-{hashlib.sha256(identity).hexdigest()[:8]}",
            contexts=vectors,
            context_names=names,
            context_texts=context_texts,
            train=tuple(range(train_count)),
            test=tuple(range(train_count, env_count)),
            validation=self._get_validation_indices(values[:train_count]),
            observation_space=observation_space,
            action_space=action_space,
            horizon=horizon,
            build=build,
            continuous=self.continuous,
            observable_context=self.observable_context,
            reward_only=self.reward_only,
            compute_model_checksum=compute_checksum if has_models else None,
        )

    def _encode_contexts(self, values: list[Any]) -> tuple[np.ndarray, tuple[str, ...]]:
        return encode_contexts(values, len(self.train))

    def _select_model_contexts(self, contexts: list[Any]) -> list[Any]:
        """Return the contexts whose models determine `model_checksum`: any may load its own XML."""
        return contexts

    def _get_validation_indices(self, train: list[Any]) -> tuple[int, ...]:
        if self.validation is None:
            return tuple(range(1, len(train), 4))
        held_out = convert_to_json(self.validation)
        for context in held_out:
            if context not in train:
                raise FamilyError(f"the validation context {context!r} is not among train")
        return tuple(sorted({train.index(context) for context in held_out}))

    def _make_env(self, context: Any) -> GymEnv:
        try:
            with filter_mujoco_warnings():
                env = self.make(copy.deepcopy(context))
        except FamilyError:
            raise
        except Exception as error:
            raise FamilyError(
                f"making the environment of {context!r} raised {type(error).__name__}: {error}"
            ) from error
        if not isinstance(env, gymnasium.Env):
            raise FamilyError(f"make must return a gymnasium.Env, not {type(env).__name__}")
        return env
