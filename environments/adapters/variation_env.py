"""A Gymnasium MuJoCo environment that contexts vary, on a batched robot or on its own code."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from pydantic import Field
lazy import mujoco

from ..family import FamilyError, Physics
from ..physics.mujoco_models import find_tracking_camera
from ..physics.mujoco_warnings import filter_mujoco_warnings
from ..physics.variations.effects import (
    REWARD_PARAMETERS,
    STEP_PARAMETERS,
    SWITCH_STEP,
    Context,
    StepEffects,
    apply_context,
    get_parameter,
    replace_context,
    split_phases,
)
from ..physics.variations.grids import FrozenModel
from ..physics.variations.parts import find_part, list_parts
from ..simulator import Simulator
from .gym_simulator import GymEnv, get_time_limit
from .shared_mujoco import is_shareable
lazy from ..physics.robots.assets import INTEGRATORS
lazy from ..physics.robots.gymnasium_robots import find_robot_factory, get_constructor_arguments
lazy from ..physics.variations.varied_simulator import GymCompatibleSimulator, VariedSimulator


class MujocoSettings(FrozenModel):
    """What all environments of a `MujocoVariation` have in common.

    Attributes:
        env: A Gymnasium id, such as "Hopper-v5".
        kwargs: Keyword arguments for `gymnasium.make`.
        horizon: The maximum episode length. Defaults to the environment's time limit.
        integrator: The MuJoCo integrator. Defaults to the model's.
        viscosity: The viscosity of the medium in every environment. Defaults to the model's.
        motor_pairs: The pairs of actuators that `motor_angle` rotates, by name or index. Defaults
            to (0, 1), (2, 3) and so on.
    """

    env: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    horizon: int | None = Field(None, ge=1)
    integrator: Physics | None = None
    viscosity: float | None = Field(None, ge=0)
    motor_pairs: list[tuple[str | int, str | int]] | None = Field(None, min_length=1)


def _get_model(env: GymEnv) -> mujoco.MjModel:
    return cast("Any", env.unwrapped).model  # type: ignore[no-any-return]


class VariedRobot:
    """Creates the environments and simulators of `settings` for any context.

    Attributes:
        model: The stock model, which must not be modified.
        spaces: The observation space and the action space.
        is_batched: Whether a batched robot reproduces the environment.
    """

    def __init__(self, settings: MujocoSettings) -> None:
        self._settings = settings
        with closing(self._make_stock_env()) as env:
            self.model = _get_model(env)
            self.spaces = cast("tuple[Box, Box]", (env.observation_space, env.action_space))
            self._effects = StepEffects(
                self.spaces[1],
                self._find_motor_pairs(),
                get_constructor_arguments(env).get("forward_reward_weight", 1.0),
            )
            has_lower_limit = (get_time_limit(env) or np.inf) < (settings.horizon or 0)
            is_plain = is_shareable(env) and not has_lower_limit
            self._create_robot = find_robot_factory(env) if is_plain else None
        self.is_batched = self._create_robot is not None

    def check_contexts(self, contexts: Sequence[Context]) -> None:
        """Raise `FamilyError` if the environment lacks what a parameter of `contexts` acts on."""
        parameters, env_id = set(map(get_parameter, contexts[0])), self._settings.env
        if "motor_angle" in parameters:
            if self._effects.action_space.shape != (self.model.nu,):
                raise FamilyError(f"motor_angle needs one action per actuator, unlike {env_id}")
            if self._settings.motor_pairs is None and self.model.nu % 2:
                raise FamilyError(
                    f"motor_angle rotates pairs, but {env_id} has an odd number of actuators: "
                    f"set motor_pairs to pairs of {', '.join(list_parts(self.model, 'actuator'))}"
                )
        if not (targets := [name for name in REWARD_PARAMETERS if name in parameters]):
            return
        with closing(self._make_stock_env()) as env:
            env.reset(seed=0)
            info = env.step(env.action_space.sample())[4]
        if "x_velocity" not in info:
            raise FamilyError(f'{targets[0]} needs info["x_velocity"], which {env_id} lacks')
        for key in contexts[0] if "y_velocity" not in info else ():
            if get_parameter(key) == "target_direction" and any(
                item[key] % 180 for item in contexts
            ):
                raise FamilyError(f"{env_id} moves along x only, so {key} must be 0 or 180")

    def make_env(self, context: Context) -> GymEnv:
        """Return Gymnasium's environment with `context` applied."""
        env = self._make_stock_env()
        if SWITCH_STEP in context or context.keys() & STEP_PARAMETERS:
            return VariedEnv(env, self.model, self._effects, context)
        apply_context(_get_model(env), context)
        return env

    def create_simulator(
        self, contexts: Sequence[Context], horizon: int, threads: int, *, is_builtin: bool
    ) -> Simulator:
        """Return the batched robot with slot i on `contexts[i]`. It requires `is_batched`."""
        assert self._create_robot is not None
        simulator_class = VariedSimulator if is_builtin else GymCompatibleSimulator
        return simulator_class(
            self._create_robot, self.model, self._effects, contexts, horizon, threads
        )

    def _make_stock_env(self) -> GymEnv:
        settings = self._settings
        options: dict[str, Any] = {
            "max_episode_steps": settings.horizon,
            "disable_env_checker": True,
        }
        try:
            with filter_mujoco_warnings():
                env = gymnasium.make(settings.env, **options | settings.kwargs)
        except Exception as error:
            raise FamilyError(
                f"making {settings.env} raised {type(error).__name__}: {error}"
            ) from error
        if not isinstance(getattr(env.unwrapped, "model", None), mujoco.MjModel):
            raise FamilyError(f"{settings.env} is not a MuJoCo environment")
        model = _get_model(env)
        if settings.viscosity is not None:
            model.opt.viscosity = settings.viscosity
        if settings.integrator is not None:
            model.opt.integrator = INTEGRATORS[settings.integrator]
        camera_id = find_tracking_camera(model)
        if camera_id >= 0 and not {"camera_id", "camera_name"} & settings.kwargs.keys():
            env.get_wrapper_attr("mujoco_renderer").camera_id = camera_id
        return env

    def _find_motor_pairs(self) -> np.ndarray:
        if (pairs := self._settings.motor_pairs) is None:
            return np.arange(self.model.nu // 2 * 2).reshape(-1, 2)
        parts = list_parts(self.model, "actuator")
        names = [find_part(parts, item, "motor_pairs") for pair in pairs for item in pair]
        if len(set(names)) < len(names):
            raise FamilyError(f"motor_pairs has the actuator {max(names, key=names.count)} twice")
        return np.array([parts[name] for name in names]).reshape(-1, 2)


class VariedEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Applies a `context` that rotates actions, changes rewards or switches to a stock `env`."""

    def __init__(
        self, env: GymEnv, stock_model: mujoco.MjModel, effects: StepEffects, context: Context
    ) -> None:
        super().__init__(env)
        self._effects, self._phases = effects, split_phases(context)
        self._switch_step, self._step_count = context.get(SWITCH_STEP), 0
        self._stock_model = stock_model
        self._enter_phase(0)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self._phase_index:
            self._enter_phase(0)
        self._step_count = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        if self._step_count == self._switch_step:
            self._enter_phase(1)
        self._step_count += 1
        action = self._effects.transform_actions(np.asarray(action)[None], self._values)[0]
        obs, reward, terminated, truncated, info = self.env.step(action)
        if self._values.keys() & REWARD_PARAMETERS:
            velocity = np.array([[info["x_velocity"], info.get("y_velocity", 0.0)]])
            reward += self._effects.compute_reward_change(velocity, self._values)[0]
        return obs, reward, terminated, truncated, info

    def _enter_phase(self, index: int) -> None:
        self._phase_index, phase = index, self._phases[index]
        self._values = {name: np.array([phase[name]]) for name in STEP_PARAMETERS if name in phase}
        replace_context(_get_model(self), self._stock_model, phase)
