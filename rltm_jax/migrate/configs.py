"""The settings that any release stored, as today's."""

from collections.abc import Mapping
from typing import Any

import optax
from flax import linen as nn

from rltm_jax.config import DECLARED_VALUES, ConfigLike, read_config, unread_if_valid
from rltm_jax.core.identity import is_own
from rltm_jax.core.interfaces import Estimator, Reward, TopicReward
from rltm_jax.core.parts.distributions import dirichlet
from rltm_jax.core.settings import declared
from rltm_jax.disk.json_files import plain
from rltm_jax.job_settings import MachineSettings, SweepSettings

# They never changed what a run computes, and most files leave them out.
_NOT_OF_A_RUN = {*declared(MachineSettings), *declared(SweepSettings), "seeds"}
# The default config has other values for these than it had in formats 1 to 3.
_CHANGED_DEFAULTS = {
    "n_topics",
    "seeds",
    "language",
    "passages",
    "text_rules",
    "min_documents",
    "max_document_share",
    "embed_in_pieces",
    "graph_size",
    "batch_size",
    "actions",
    "beta_rate_factor",
}


def upgrade_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """All of today's settings, as JSON. One that came later had, in effect, its declared value."""
    values = DECLARED_VALUES | dict(stored)
    is_format_2 = "policy" in stored and "text_rules" not in stored
    if is_format_2 and (values["clean"] or values["tokens"] == "terms"):  # only these have changed
        values["text_rules"] = 2
    elif _is_of_formats_1_to_3(stored):
        values["text_rules"] = stored.get("text_rules", 3)
    if _is_of_formats_1_to_3(stored) and values["min_documents"] is None:
        values["min_documents"] = 1 if values["vocab_size"] else 2
    if values["policy"] is None:
        values["policy"] = "categorical"
    if values["final_model"] == "ensemble":
        values["final_model"] = "best"
    if values.pop("embedding_reward", False) and "embedding" not in values["rewards"]:
        values["rewards"] = [*values["rewards"], "embedding"]
    if _is_of_formats_1_to_3(stored):  # they kept values that no part read
        values |= {name: DECLARED_VALUES[name] for name in unread_if_valid(_with_stand_ins(values))}
    return plain({name: values[name] for name in DECLARED_VALUES})


def resumed_config(config: ConfigLike, stored: Mapping[str, Any]) -> dict[str, Any]:
    """What a command's `config` stood for when it began the stored run.

    The Gaussian recipe `kmeans` was the default of format 1, and later took the default's place
    under a setting that only it could read. Such a run's own settings stand in for it.
    """
    if not _is_of_formats_1_to_3(stored):
        return read_config(config)
    upgraded = upgrade_settings(stored)
    is_gaussian = upgraded["policy"] == "gaussian"
    if config == "kmeans" or (config == "default" and is_gaussian):
        config = "default"
        pinned = upgraded.keys() - (_NOT_OF_A_RUN - stored.keys())
    else:
        pinned = upgraded.keys() - _NOT_OF_A_RUN - stored.keys()
    pinned |= _CHANGED_DEFAULTS & stored.keys()
    return read_config(config) | {name: upgraded[name] for name in pinned}


def _is_of_formats_1_to_3(stored: Mapping[str, Any]) -> bool:
    return "embedding_reward" in stored


def _with_stand_ins(values: dict[str, Any]) -> dict[str, Any]:
    """Only the names of a user's parts were stored. These read what any of their kind reads."""
    stand_ins = {
        "network": nn.Module(),
        "policy": dirichlet(normalization="layer"),
        "estimator": Estimator(name="own", surrogate=lambda samples, _: samples.rewards[0]),
        "optimizer": optax.identity(),
        "metrics": (),
        "rewards": [
            *(name for name in values["rewards"] if not is_own(name)),
            Reward(name="own", value=lambda params, batch, theta: theta[:, 0]),
            TopicReward("own", len),
        ],
    }
    return values | {name: part for name, part in stand_ins.items() if is_own(values[name])}
