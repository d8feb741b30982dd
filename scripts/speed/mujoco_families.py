"""Prints the steps per CPU second of a HalfCheetah variation, then those of its physics alone.

usage: python scripts/speed/mujoco_families.py VARIATION BATCH_SIZE
"""

import sys
import time
from typing import Any

import numpy as np
from mujoco.batch import Batch

from adaptbench.environments import MujocoVariation, SimulatorVectorEnv

HORIZON, FRAME_SKIP, TOTAL_STEPS, ACTION_STD = 200, 5, 100_000, 0.3
MASS = {"low": 0.75, "high": 1.25}
ANGLE = {"low": 0, "high": 360}
VARIATIONS: dict[str, dict[str, Any]] = {
    "mass": {"mass": MASS},
    "rotation": {"motor_angle": ANGLE},
    "switch": {"switch": {"step": {"low": 50, "high": 150}, "mass": MASS, "motor_angle": ANGLE}},
}


def measure_step_rates(variation_name: str, batch_size: int) -> np.ndarray:
    grid = VARIATIONS[variation_name] | {"samples": 16}
    table = {"env": "HalfCheetah-v5", "horizon": HORIZON, "train": grid, "test": grid}
    declared = MujocoVariation.model_validate(table).create_gym_family(variation_name)
    family = declared.build()
    indices = np.resize(family.train, batch_size).tolist()
    spaces = family.observation_space, family.action_space
    envs = SimulatorVectorEnv(family.create_simulator(indices), *spaces)
    envs.reset(seed=0)

    models = [declared.make(context).get_wrapper_attr("model") for context in declared.train]
    batch = Batch(models[0], batch_size, 1)
    batch.set_models([models[index] for index in indices])

    # The two alternate at every step, so that other load on the machine affects both alike.
    rng, seconds = np.random.default_rng(0), np.zeros(2)
    step_count = TOTAL_STEPS // batch_size
    for step in range(step_count):
        if step % HORIZON == 0:
            batch.reset()
        batch.ctrl = actions = rng.normal(0, ACTION_STD, (batch_size, models[0].nu))
        start_time = time.process_time()
        envs.step(actions)
        middle_time = time.process_time()
        batch.step(None, FRAME_SKIP)
        seconds += middle_time - start_time, time.process_time() - middle_time
    return step_count * batch_size / seconds


if __name__ == "__main__":
    print(*measure_step_rates(sys.argv[1], int(sys.argv[2])))
