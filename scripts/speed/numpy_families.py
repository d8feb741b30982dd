"""Prints the steps per CPU second of the vector environment of each family in the arguments."""

import sys
import time

import numpy as np

from adaptbench.environments import SimulatorVectorEnv, build_builtin_family

BATCH_SIZE, STEP_COUNT, REPETITION_COUNT = 256, 600, 7


def measure_step_rate(family_name: str) -> float:
    family = build_builtin_family(family_name)
    simulator = family.create_simulator(np.resize(family.train, BATCH_SIZE).tolist())
    envs = SimulatorVectorEnv(simulator, family.observation_space, family.action_space)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(STEP_COUNT)]
    start_time = time.process_time()
    for action in actions:
        envs.step(action)
    return STEP_COUNT * BATCH_SIZE / (time.process_time() - start_time)


if __name__ == "__main__":
    rates = [list(map(measure_step_rate, sys.argv[1:])) for _ in range(REPETITION_COUNT)]
    print(*np.median(rates, axis=0))
