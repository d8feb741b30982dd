"""A family of your own: CartPole with a hidden pole length.

adaptbench run quick --families examples/cartpole_length.py --methods ppo-all rl2 random
"""

from typing import Any

import gymnasium

from adaptbench.environments import GymFamily


def make(length: float) -> gymnasium.Env[Any, Any]:
    env = gymnasium.make("CartPole-v1")
    cartpole: Any = env.unwrapped
    cartpole.length = length  # half of the pole; the stock value is 0.5
    cartpole.polemass_length = cartpole.masspole * length
    return env


family = GymFamily("cartpole-length", make, train=[0.3, 0.4, 0.5, 0.6, 0.7], test=[0.1, 1.2])
