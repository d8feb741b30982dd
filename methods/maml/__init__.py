"""Second-order MAML, with PPO's clipped objective in the outer loop.

Finn, Abbeel and Levine, "Model-Agnostic Meta-Learning for Fast Adaptation of Deep Networks", 2017:
the algorithm "MAML for Reinforcement Learning". The paper's outer loop uses TRPO.
"""

from .method import MAML

__all__ = ["MAML"]
