"""SHA-256 checksums, and the shipped list that distinguishes released from edited source."""

import hashlib
import io
import json
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType

CHECKSUM_LENGTH = 16
RELEASED_CHECKSUMS_FILE = Path(__file__).with_name("released_checksums.json")


def compute_sha256(source: bytes | Path) -> str:
    """The full hexadecimal digest of bytes, or of the current contents of a file."""
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def compute_checksum(source: bytes | Path) -> str:
    """The abbreviated digest that records and file names store."""
    return compute_sha256(source)[:CHECKSUM_LENGTH]


def compute_path_checksum(path: str) -> str | None:
    """The checksum of a file's bytes, or None if there is no readable regular file at `path`.

    A `path` of the form `DIRECTORY/*.SUFFIX` stands for the names of the files that it matches.
    """
    file = Path(path)
    try:
        if file.is_file():
            stat = file.stat()
            return _compute_cached_checksum(file, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        if file.stem == "*":
            names = [child.name for child in file.parent.iterdir() if child.suffix == file.suffix]
            return compute_checksum(json.dumps(sorted(names)).encode())
    except OSError:
        pass
    return None


@lru_cache(maxsize=2**16)
def _compute_cached_checksum(file: Path, *_cache_key: int) -> str:
    return compute_checksum(file)


@cache
def load_released_checksums() -> dict[str, str]:
    """The checksum of each released module of the built-in methods and families, by its name."""
    return dict(json.loads(RELEASED_CHECKSUMS_FILE.read_bytes()))


def list_module_files(package: ModuleType) -> dict[str, str]:
    """The path of each module in `package`, by module name."""
    (root,) = map(Path, package.__path__)
    paths = {}
    for file in sorted(root.rglob("*.py")):
        parts = (package.__name__, *file.relative_to(root).with_suffix("").parts)
        paths[".".join(parts).removesuffix(".__init__")] = str(file)
    return paths
