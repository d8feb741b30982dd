"""Ant-v5, where the hidden context is the length of the thighs and of each ankle."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement, product

import mujoco
import numpy as np

from ..family import Family, FamilyOptions, Physics
from ..physics.robots.ant_simulator import HORIZON, Ant, create_spaces
from ..physics.robots.assets import load_spec

# A body is its thigh length, then the ankle lengths of legs 1 to 4.
TRAIN_BODIES = [(0.2, *ankles) for ankles in combinations_with_replacement((0.25, 0.4, 0.55), 4)]
TEST_BODIES = [(thigh, *[ankle] * 4) for thigh, ankle in product((0.12, 0.28), (0.25, 0.55))]
BODIES = TRAIN_BODIES + TEST_BODIES


@cache
def _compile_body(physics: Physics, body: tuple[float, ...]) -> mujoco.MjModel:
    spec = load_spec("ant.xml", physics)
    thigh_length, *ankle_lengths = body
    for leg, ankle_length in enumerate(ankle_lengths, start=1):
        thigh = spec.body(f"aux_{leg}")
        ankle = thigh.first_body()
        direction = np.sign(ankle.pos)
        thigh.first_geom().fromto = [0, 0, 0, *(thigh_length * direction)]
        ankle.pos = thigh_length * direction
        ankle.first_geom().fromto = [0, 0, 0, *(ankle_length * direction)]
    return spec.compile()


def build_family(name: str, options: FamilyOptions) -> Family:
    options.reject_circle_options(name)

    def build(indices: Sequence[int], horizon: int, threads: int) -> Ant:
        return Ant([_compile_body(options.physics, BODIES[i]) for i in indices], horizon, threads)

    observation_space, action_space = create_spaces()
    return Family(
        name=name,
        version="0",
        contexts=(np.array(BODIES) - [0.2, 0.4, 0.4, 0.4, 0.4]) / 0.15,
        train=tuple(range(len(TRAIN_BODIES))),
        test=tuple(range(len(TRAIN_BODIES), len(BODIES))),
        validation=(0, 7, 14),  # the shortest legs, a mixed body and the longest legs
        observation_space=observation_space,
        action_space=action_space,
        horizon=HORIZON,
        build=build,
        physics=options.physics,
        continuous=False,
    )
