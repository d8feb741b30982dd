"""The table of built-in families. A family's module is imported only when it is built."""

from importlib import import_module
from typing import NamedTuple

from .family import Family, FamilyOptions, Physics


class FamilyEntry(NamedTuple):
    """The registration of a built-in family.

    Attributes:
        module: The module in `families` that defines `build_family(name, options)`.
        gymnasium_id: The id for `gymnasium.make` and `gymnasium.make_vec`.
        time_limit: Gymnasium's `max_episode_steps`, which must equal the family's horizon. It is
            None if the simulator terminates every episode itself.
        physics: The default integrator of `gymnasium.make`, which is that of the original model.
    """

    module: str
    gymnasium_id: str
    time_limit: int | None
    physics: Physics = "rk4"


FAMILY_REGISTRY = {
    "spaceship": FamilyEntry("spaceship", "adaptbench/Spaceship-v0", None),
    "swimmer": FamilyEntry("swimmer", "adaptbench/Swimmer-v0", 1000),
    "ant-wind": FamilyEntry("ant_wind", "adaptbench/AntWind-v0", 256),
    "ant-legs": FamilyEntry("ant_legs", "adaptbench/AntLegs-v0", 256),
    "spaceship-thrust": FamilyEntry("spaceship_thrust", "adaptbench/SpaceshipThrust-v0", None),
    "swimmer-motors": FamilyEntry("swimmer_motors", "adaptbench/SwimmerMotors-v0", 1000),
    "pendulum-gain": FamilyEntry("pendulum_gain", "adaptbench/PendulumGain-v0", 200),
    "puck": FamilyEntry("puck", "adaptbench/Puck-v0", 60),
    "spaceship-wiring": FamilyEntry("spaceship_wiring", "adaptbench/SpaceshipWiring-v0", None),
    "spaceship-switch": FamilyEntry("spaceship_switch", "adaptbench/SpaceshipSwitch-v0", None),
    "reacher-motors": FamilyEntry("robots.reacher_motors", "adaptbench/ReacherMotors-v0", 25),
    "cheetah-motors": FamilyEntry(
        "robots.cheetah_motors", "adaptbench/CheetahMotors-v0", 200, "euler"
    ),
    "cheetah-polarity": FamilyEntry(
        "robots.cheetah_polarity", "adaptbench/CheetahPolarity-v0", 200, "euler"
    ),
    "cheetah-mass": FamilyEntry("robots.cheetah_mass", "adaptbench/CheetahMass-v0", 1000, "euler"),
    "cheetah-crippled": FamilyEntry(
        "robots.cheetah_crippled", "adaptbench/CheetahCrippled-v0", 1000, "euler"
    ),
    "hopper-params": FamilyEntry("robots.hopper_params", "adaptbench/HopperParams-v0", 200),
    "walker-params": FamilyEntry("robots.walker_params", "adaptbench/WalkerParams-v0", 200),
    "cheetah-velocity": FamilyEntry(
        "robots.cheetah_velocity", "adaptbench/CheetahVelocity-v0", 200, "euler"
    ),
}
BUILTIN_FAMILIES = tuple(FAMILY_REGISTRY)


def get_family_module(name: str) -> str:
    """Return the full name of the module that defines the built-in family `name`."""
    return f"{__package__}.families.{FAMILY_REGISTRY[name].module}"


def build_builtin_family(name: str, options: FamilyOptions | None = None) -> Family:
    """Build a built-in family.

    Args:
        name: One of `BUILTIN_FAMILIES`.
        options: The integrator, split and environment count. Defaults to `FamilyOptions()`.

    Returns:
        The family.

    Raises:
        FamilyError: If the family does not support `options`.
    """
    module = import_module(get_family_module(name))
    family: Family = module.build_family(name, options or FamilyOptions())
    return family
