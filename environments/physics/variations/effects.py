"""What a context does to a MuJoCo model, to actions and to rewards."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box
lazy import mujoco

from ...simulator import rotate_actions
from .parts import PART_KINDS, list_parts

Context = dict[str, float]

AIR_DENSITY = 1.2
SWITCH_PREFIX = "switch."
SWITCH_STEP = "switch.step"
FLAG_PARAMETERS = ("disabled", "reversed")
REWARD_PARAMETERS = ("target_velocity", "target_direction")
STEP_PARAMETERS = ("motor_angle", *REWARD_PARAMETERS)
"""The parameters that act on each step's action or reward, and not on the model."""
STOCK_VALUES = dict.fromkeys(("wind", "wind_angle", *FLAG_PARAMETERS, *STEP_PARAMETERS), 0.0)
"""Every other parameter is a factor, whose stock value is 1."""

# The model's arrays that each parameter multiplies.
_SCALED_ARRAYS = {
    "mass": ("body_mass", "body_inertia"),
    "friction": ("geom_friction", "pair_friction"),
    "damping": ("dof_damping", "tendon_damping"),
    "body_mass": ("body_mass", "body_inertia"),
    "geom_friction": ("geom_friction",),
    "joint_damping": ("dof_damping",),
    **dict.fromkeys(("motor_strength", "actuator_strength", *FLAG_PARAMETERS), ("actuator_gear",)),
}


def get_parameter(key: str) -> str:
    """Return the parameter of a context's `key`, without the switch's prefix or a part's name."""
    return key.removeprefix(SWITCH_PREFIX).partition(".")[0]


def split_phases(context: Context) -> tuple[Context, Context]:
    """Return the values before and after the switch, which are equal if there is none."""
    before = {key: value for key, value in context.items() if not key.startswith(SWITCH_PREFIX)}
    return before, {key: context.get(SWITCH_PREFIX + key, value) for key, value in before.items()}


def apply_context(model: mujoco.MjModel, context: Context) -> None:
    """Modify `model` in place by `context`, which has no switch."""
    kinds = {
        PART_KINDS[parameter]
        for parameter in map(get_parameter, context)
        if parameter in PART_KINDS
    }
    parts = {kind: list_parts(model, kind) for kind in kinds}
    for key, value in context.items():
        parameter, _, part = key.partition(".")
        factor = {"disabled": 1 - value, "reversed": 1 - 2 * value}.get(parameter, value)
        index = parts[PART_KINDS[parameter]][part] if part else slice(None)
        rows = model.dof_jntid == index if parameter == "joint_damping" else index
        for array in _SCALED_ARRAYS.get(parameter, ()):
            getattr(model, array)[rows] *= factor
    model.opt.gravity[:] *= context.get("gravity", 1.0)
    if "wind" in context:
        angle = math.radians(context.get("wind_angle", 0.0))
        model.opt.wind[:] = context["wind"] * np.array([math.cos(angle), math.sin(angle), 0])
        if not model.opt.density and not model.opt.viscosity:  # wind exerts no force in a vacuum
            model.opt.density = AIR_DENSITY
    # Recompute the constants that the compiler derives from the masses, which contacts depend on.
    mujoco.mj_setConst(model, mujoco.MjData(model))


def replace_context(model: mujoco.MjModel, stock_model: mujoco.MjModel, context: Context) -> None:
    """Apply `context` to `model` in place, instead of an earlier context with the same keys."""
    for array in set().union(*_SCALED_ARRAYS.values()):
        getattr(model, array)[:] = getattr(stock_model, array)
    model.opt.gravity[:] = stock_model.opt.gravity
    apply_context(model, context)


def create_models(stock_model: mujoco.MjModel, contexts: Sequence[Context]) -> list[mujoco.MjModel]:
    """Return a model for each of `contexts`, which have no switch. Equal models are one object."""
    keys = [
        tuple(item for item in context.items() if item[0] not in STEP_PARAMETERS)
        for context in contexts
    ]
    models = {key: copy.copy(stock_model) for key in set(keys)}
    for key, model in models.items():
        apply_context(model, dict(key))
    return [models[key] for key in keys]


@dataclass(frozen=True, eq=False)
class StepEffects:
    """Applies `STEP_PARAMETERS`, given as `values`: a dict of arrays of shape (row_count,).

    Attributes:
        action_space: The bounds to which actions are clipped before they are rotated.
        motor_pairs: The indices of the actions that are rotated together, shape (pair_count, 2).
        forward_reward_weight: The weight of the velocity in the environment's own reward.
    """

    action_space: Box
    motor_pairs: np.ndarray
    forward_reward_weight: float

    def transform_actions(self, actions: np.ndarray, values: dict[str, np.ndarray]) -> np.ndarray:
        """Return what the motors receive for `actions` of shape (row_count, action_dim)."""
        if "motor_angle" not in values:
            return actions
        actions = actions.clip(self.action_space.low, self.action_space.high)
        rotations = np.exp(1j * np.radians(values["motor_angle"])).repeat(len(self.motor_pairs))
        rotated = rotate_actions(actions[:, self.motor_pairs].reshape(-1, 2), rotations)
        actions[:, self.motor_pairs] = rotated.reshape(len(actions), -1, 2)
        return actions

    def compute_reward_change(
        self, velocity: np.ndarray, values: dict[str, np.ndarray]
    ) -> np.ndarray:
        """Return what to add to the rewards, given each row's `velocity`: (x,) or (x, y)."""
        forward_reward = velocity[:, 0]
        if "target_direction" in values:
            angles = np.radians(values["target_direction"])
            directions = np.column_stack([np.cos(angles), np.sin(angles)])
            forward_reward = (velocity * directions[:, : velocity.shape[1]]).sum(axis=1)
        if "target_velocity" in values:
            forward_reward = -np.abs(forward_reward - values["target_velocity"])
        return np.asarray(self.forward_reward_weight * (forward_reward - velocity[:, 0]))
