"""Declare the current source of the built-in methods and families as released: `make checksums`."""

import json

from adaptbench import environments, methods
from adaptbench.benchmark.core.checksums import (
    RELEASED_CHECKSUMS_FILE,
    compute_path_checksum,
    list_module_files,
)

if __name__ == "__main__":
    files = list_module_files(environments) | list_module_files(methods)
    checksums = {module: compute_path_checksum(path) for module, path in files.items()}
    RELEASED_CHECKSUMS_FILE.write_text(json.dumps(checksums, indent=1) + "\n")
