"""Whether stored runs may go on under a config, perhaps for more epochs."""

from collections.abc import Mapping
from typing import Any

from rltm_jax.core.identity import stored_form
from rltm_jax.disk.folder import settings_of

FORMAT_VERSION = 1  # of the run.json that `train` keeps beside its checkpoints


def identity_of(config: Mapping[str, Any], *without: str) -> dict[str, Any]:
    """The settings that decide what a run computes, as JSON."""
    return settings_of(stored_form(dict(config.items())), *without)
