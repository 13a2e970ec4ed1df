"""Where the shipped weights lie, and how a result names the weights that made it. This loads no torch."""

import hashlib
from functools import lru_cache
from pathlib import Path

SHIPPED = Path(__file__).parent / "weights"


def shipped(name: str) -> Path:
    return SHIPPED / f"{name}.safetensors"


def weights_record(path: Path) -> dict[str, str]:
    """The file's name, and its SHA-256 digest, which tells it from other weights of that name."""
    return {"weights": path.name, "weights_sha256": _digest(path.resolve(), path.stat().st_mtime_ns)}


@lru_cache(maxsize=16)
def _digest(path: Path, modified: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
