"""Versioned JSON."""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

from rltm_jax.disk.atomic import write_text
from rltm_jax.errors import InputError


def plain(value: Any) -> Any:
    """The value in JSON's own types. NaN and infinity, which JSON lacks, become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(plain(content), indent=1) + "\n")


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """One of our JSON files, if this release knows its format."""
    try:
        content = json.loads(path.read_text("utf-8-sig"))
        is_newer = content["format_version"] > newest
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Check the folder, or fit again.") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Restore it, or fit again.") from error
    if is_newer:
        raise InputError(
            f"{path} has format version {content['format_version']}, from a newer rltm_jax; "
            f"this one reads up to {newest}. Upgrade rltm_jax."
        )
    return content


def checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(plain(content), sort_keys=True).encode()).hexdigest()
