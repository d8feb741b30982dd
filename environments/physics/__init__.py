"""Batched simulators, MuJoCo models, their variations, and rendering."""
