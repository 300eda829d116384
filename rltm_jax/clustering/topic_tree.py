"""Moved."""

from rltm_jax.clustering.merge_tree import topic_tree  # noqa: F401
