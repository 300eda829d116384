"""A model of format 1, 2 or 3 as today's. Its quotes stay in its table of topics."""

from typing import Any

from rltm_jax.disk.arrays import Arrays
from rltm_jax.migrate.overviews import upgrade_overview

Stored = dict[str, Any]

RENAMED_ARRAYS = {
    "coverage-bar": "detector-threshold",
    "coverage-axes": "detector-axes",
    "coverage-n_held_out": "detector-n_held_out",
    "coverage-": "centroids-",
    "-families": "-siblings",
    "-gates": "-rules",
}


def migrate_manifest(content: Stored) -> Stored:
    """As much as a list of topics needs. It loads nothing heavy."""
    if content["format_version"] > 3:
        return content
    fixed = dict(content["model"])
    topics = [
        {"default_name": ", ".join(topic["words"][:3]), "parent": None} | topic
        for topic in content["topics"]
    ]
    fixed["overview"], topics = upgrade_overview(fixed["overview"], topics)
    config = fixed["config"]
    prompt = config.get("encoder_prompt") or ""
    keeps_default_prompt = fixed.pop("keeps_default_prompt", True)  # as formats 1 and 2 did
    fixed["encoding"] = {
        "in_pieces": config["embed_in_pieces"],
        "precision": config.get("encoder_precision", "float32"),
        "prompt": "" if keeps_default_prompt else prompt,
        "revision": fixed.pop("encoder_revision", None),
        "prefix": prompt if keeps_default_prompt else "",
    }
    fixed["is_migrating"] = True
    fixed.setdefault("banned", [])
    fixed.setdefault("keeps_text", any(x["text"] for topic in topics for x in topic["typical"]))
    fixed["answers"] = fixed.get("answers", {}) | {"sample": None}
    return content | {"model": fixed, "topics": topics}


def finish_migrating(arrays: Arrays, fixed: Stored) -> tuple[Arrays, Stored]:
    """The arrays, the config, and the tree of topics that format 1 lacks."""
    if not fixed.get("is_migrating"):
        return arrays, fixed
    from rltm_jax.clustering.merge_tree import topic_tree
    from rltm_jax.migrate.configs import upgrade_settings

    renamed = {}
    for name, array in arrays.items():
        for old, new in RENAMED_ARRAYS.items():
            name = name.replace(old, new)
        renamed[name] = array
    overview = dict(fixed["overview"])
    if not overview.get("tree"):
        overview["tree"] = topic_tree(arrays.get("vectors", arrays["word_weights"]))
    return renamed, fixed | {"config": upgrade_settings(fixed["config"]), "overview": overview}
