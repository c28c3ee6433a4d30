import os
import uuid
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Where replies and other recomputable results live, apart from any run."""
    chosen = os.environ.get("DRIVETRUST_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("drivetrust")


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
