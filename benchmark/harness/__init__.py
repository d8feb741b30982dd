"""Trains and scores one method on one family."""
