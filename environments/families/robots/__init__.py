"""The families that are variations of Gymnasium's MuJoCo robots."""
