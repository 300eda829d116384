"""Folders of arrays as formats 1 and 2 wrote them: Orbax checkpoints, also for a model."""

from pathlib import Path


def unlisted_files(names: list[str]) -> list[str]:
    """Their checksum lists no files, and covers those in which Orbax keeps the values."""
    return [name for name in names if Path(name).parent.name == "d"]
