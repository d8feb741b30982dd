"""Discovers methods and families, snapshots their source and applies options."""
