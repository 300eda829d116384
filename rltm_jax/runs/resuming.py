"""Whether stored runs may go on under a config, perhaps for more epochs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rltm_jax.core.hyper import SCHEDULED
from rltm_jax.core.identity import identify, stored_form
from rltm_jax.disk.folder import differences, settings_of
from rltm_jax.disk.json_files import checksum, read_versioned, write_json
from rltm_jax.errors import InputError
from rltm_jax.migrate.configs import upgrade_settings
from rltm_jax.runs.plan import Plan

FORMAT_VERSION = 1  # of the run.json that `train` keeps beside its checkpoints


def identity_of(config: Mapping[str, Any], *without: str) -> dict[str, Any]:
    """The settings that decide what a run computes, as JSON."""
    return settings_of(stored_form(dict(config.items())), *without)


def find_obstacles(
    old: Mapping[str, Any],
    new: Mapping[str, Any],
    old_data: Mapping[str, str],
    new_data: Mapping[str, str],
) -> list[str]:
    """Why runs begun with the old settings and data cannot go on with the new ones."""
    old = upgrade_settings(old)
    if None in (old["epochs"], new["epochs"]) or old["epochs"] >= new["epochs"]:
        return differences(old, new, old_data, new_data)
    found = differences(old | {"epochs": new["epochs"]}, new, old_data, new_data)
    for name in SCHEDULED:
        if (old[f"{name}_warmup"], old[f"{name}_final"]) != (0, 1):
            found.append(
                f"its {old['epochs']} epochs cannot be extended, because the schedule of {name} "
                "depends on their number"
            )
    if old["topic_reward_start"] or old["topic_cooling"] != 1:
        found.append(
            f"its {old['epochs']} epochs cannot be extended, because topic_reward_start and "
            "topic_cooling depend on their number"
        )
    return found


def open_checkpoints(folder: Path, plan: Plan, origin: Any) -> None:
    """Refuses a folder that holds other runs. `origin` is any keys, rates and states given."""
    manifest = folder / "run.json"
    settings = identity_of(identify(plan.config, plan.program.spec), "seeds")
    data = plan.corpus.fingerprint() | {"key, state or traced values": checksum(origin)}
    if manifest.exists():
        earlier = read_versioned(manifest, FORMAT_VERSION)
        if found := find_obstacles(earlier["settings"], settings, earlier["data"], data):
            raise InputError(
                f"{folder} holds checkpoints of other runs: {'; '.join(found)}. Repeat their "
                "settings, or give `checkpoints` another folder."
            )
    elif any(folder.glob("[!.]*")):
        raise InputError(f"{folder} holds other files. Give `checkpoints` a folder of its own.")
    write_json(manifest, {"format_version": FORMAT_VERSION, "settings": settings, "data": data})
