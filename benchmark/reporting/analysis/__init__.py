"""Normalizes returns, and computes estimates, intervals and rankings."""
