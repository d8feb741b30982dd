"""The bodies, geoms, joints and actuators that a context can name."""

from collections import Counter

lazy import mujoco

from ...family import FamilyError

PART_KINDS = {
    "body_mass": "body",
    "geom_friction": "geom",
    "joint_damping": "joint",
    "actuator_strength": "actuator",
    "disabled": "actuator",
    "reversed": "actuator",
}
"""The kind of part that each parameter of single parts applies to."""


def list_parts(model: mujoco.MjModel, kind: str) -> dict[str, int]:
    """Return the index of each part by name, without massless bodies and undamped joints.

    An unnamed actuator takes the name of its joint. Any other unnamed part is named by its index.
    """
    count = {"body": model.nbody, "geom": model.ngeom, "joint": model.njnt, "actuator": model.nu}
    names = [_get_name(model, kind, index) for index in range(count[kind])]
    name_counts = Counter(names)
    return {
        name if name and name_counts[name] == 1 else str(index): index
        for index, name in enumerate(names)
        if (kind != "body" or model.body_mass[index])
        and (kind != "joint" or model.dof_damping[model.dof_jntid == index].any())
    }


def find_part(parts: dict[str, int], name_or_index: str | int, key: str) -> str:
    """Return the name in `parts` of the part that the user's table `key` refers to."""
    names = {str(index): name for name, index in parts.items()} | {name: name for name in parts}
    if str(name_or_index) not in names:
        choices = ", ".join(f"{name} ({index})" for name, index in parts.items()) or "none"
        raise FamilyError(f"{key} cannot apply to {name_or_index!r}; valid names: {choices}")
    return names[str(name_or_index)]


def _get_name(model: mujoco.MjModel, kind: str, index: int) -> str:
    name: str = getattr(model, kind)(index).name
    if (
        not name
        and kind == "actuator"
        and model.actuator_trntype[index] == mujoco.mjtTrn.mjTRN_JOINT
    ):
        return _get_name(model, "joint", int(model.actuator_trnid[index, 0]))
    return name
