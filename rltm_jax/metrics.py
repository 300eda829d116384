"""Scores for the topics of any tool. A topic is a list of words, best first."""

from rltm_jax.scores.agreement import alignment, document_instability, instability
from rltm_jax.scores.coherence import npmi, vector_coherence
from rltm_jax.scores.overlap import diversity, inverse_rbo

__all__ = [
    "alignment",
    "diversity",
    "document_instability",
    "instability",
    "inverse_rbo",
    "npmi",
    "vector_coherence",
]
