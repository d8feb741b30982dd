"""MuJoCo robots on `mujoco.batch`. Importing a module of this package imports MuJoCo."""
