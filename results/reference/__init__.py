"""The committed reference results."""
