"""Moved."""

from rltm_jax.runs.start import Clusters, start_from_clusters  # noqa: F401
