"""The plugin contract, the protocol, errors and seeding."""
