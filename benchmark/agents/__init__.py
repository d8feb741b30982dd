"""Loads, scores and renders stored agents."""
