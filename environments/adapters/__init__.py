"""Conversion to and from Gymnasium, and validation of a user's family."""
