"""Scores for the topics of any tool. A topic is a list of words, best first."""

from rltm_jax.metrics.coherence import npmi, vector_coherence
from rltm_jax.metrics.overlap import diversity, inverse_rbo

__all__ = ["diversity", "inverse_rbo", "npmi", "vector_coherence"]
