"""The suite schema, the built-in suites, and the overrides that flags apply to them."""
