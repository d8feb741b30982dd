"""One module for each built-in family, with a function `build_family(name, options)`.

A job's key includes its own family's module and no other, so these modules must not import each
other. Shared code belongs in `physics`.
"""
