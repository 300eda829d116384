"""Scores for the topics of any tool. A topic is a list of words, best first."""

from rltm_jax.metrics.evaluation import alignment, evaluate
from rltm_jax.scores.agreement import document_instability, instability
from rltm_jax.scores.coherence import c_v, npmi, vector_coherence
from rltm_jax.scores.completion import completion_perplexity
from rltm_jax.scores.cooccurrence import count_cooccurrence
from rltm_jax.scores.overlap import diversity, inverse_rbo

__all__ = [
    "alignment",
    "c_v",
    "completion_perplexity",
    "count_cooccurrence",
    "diversity",
    "document_instability",
    "evaluate",
    "instability",
    "inverse_rbo",
    "npmi",
    "vector_coherence",
]
