"""Where caches and scratch files go, and keeping a cache of files private, whole and small."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("RLTM_CACHE") or platformdirs.user_cache_dir("rltm_jax"))


def make_private(folder: Path) -> None:
    """Creates it if need be. It raises OSError for a folder that is another user's."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)


def prune(
    folder: Path, pattern: str, max_bytes: int, decode: Callable[[bytes], object] | None = None
) -> None:
    """Deletes the entries that `decode` raises on, and the least recently used beyond the limit.

    Only entries that have changed since the last call are decoded.
    """
    stamp = folder / ".checked"
    with suppress(OSError):  # the folder may be read-only, or another process may be pruning it
        checked_at = stamp.stat().st_mtime_ns if stamp.exists() else 0
        entries = [(path.stat(), path) for path in folder.glob(pattern)]
        entries.sort(key=lambda entry: -max(entry[0].st_atime, entry[0].st_mtime))
        total = 0
        for status, path in entries:
            total += status.st_size
            is_new = status.st_ctime_ns >= checked_at
            if total > max_bytes or (decode and is_new and not _decodes(path.read_bytes(), decode)):
                path.unlink(missing_ok=True)
        stamp.touch()


def _decodes(content: bytes, decode: Callable[[bytes], object]) -> bool:
    try:
        return bool(decode(content))
    except Exception:  # each decompressor has its own
        return False
