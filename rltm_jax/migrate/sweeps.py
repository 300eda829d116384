"""A sweep's folder of any format, as today's."""

from pathlib import Path
from typing import NotRequired, TypedDict

from rltm_jax.config import ConfigLike
from rltm_jax.disk.json_files import read_versioned
from rltm_jax.migrate.configs import resumed_config, upgrade_settings

FORMAT_VERSION = 3


class StoredPoint(TypedDict):
    name: str  # with which its runs' files begin
    number: int | None  # in the latest grid
    settings: dict
    data: dict[str, str]  # its corpus's fingerprint


class SweepManifest(TypedDict):
    format_version: int
    points: list[StoredPoint]  # of every grid that was run in the folder
    begun_with: NotRequired[dict]  # the first point of an earlier format, as it was stored


def read_sweep_manifest(folder: Path) -> SweepManifest:
    manifest = SweepManifest(format_version=FORMAT_VERSION, points=[])
    if not (folder / "sweep.json").exists():
        return manifest
    stored = read_versioned(folder / "sweep.json", FORMAT_VERSION)
    if stored["format_version"] < 3:  # one grid, whose runs were named by their points' numbers
        stored["begun_with"] = stored["points"][0]
        stored["points"] = [
            StoredPoint(name=f"point-{n}", number=int(n), settings=stored["points"][int(n)], data=x)
            for n, x in stored["data"].items()
        ]
    for point in stored["points"]:
        manifest["points"].append(point | {"settings": upgrade_settings(point["settings"])})
    if "begun_with" in stored:
        manifest["begun_with"] = stored["begun_with"]
    return manifest


def config_as_begun(config: ConfigLike, folder: Path) -> ConfigLike:
    """What the config's name meant to the release that began the sweep."""
    begun_with = read_sweep_manifest(folder).get("begun_with")
    return resumed_config(config, begun_with) if begun_with else config
