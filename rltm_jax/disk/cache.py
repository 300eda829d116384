"""Where caches and scratch files go."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("RLTM_CACHE") or platformdirs.user_cache_dir("rltm_jax"))
