"""Variations of a MuJoCo environment: how they are declared, and what they do.

A context is a flat dict from keys to numbers. A key is a parameter ("mass"), a parameter of one
part ("body_mass.torso"), either of those after the switch ("switch.mass"), or "switch.step".
"""
