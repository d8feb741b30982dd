"""The run directory's format: layout, records, atomic writes and migrations."""
