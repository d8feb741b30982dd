"""Reads run directories and score files, and merges them into per-seed returns."""
