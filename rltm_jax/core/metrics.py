"""The topics' coherence and diversity (Section 3.2), cheap enough to compute at every step."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from rltm_jax.core.errors import InputError
from rltm_jax.core.fast.pairs import Cooccurrence, Postings, joint_counts
from rltm_jax.core.sharding import on_any_mesh

TOP_WORDS = 10  # as in the paper
ALWAYS_RECORDED = ("loss", "kl", "perplexity", "npmi", "npmi_strict", "diversity")

Table = Cooccurrence | Postings


class Tables(NamedTuple):
    scoring: Table | None  # for the history's NPMI, unless the host scores the topics
    training: Table | None  # of the training documents alone, if a reward reads it


@on_any_mesh
def top_ids(beta: ArrayLike, n: int = TOP_WORDS) -> Array:
    """Each topic's top words: the largest entries of its row of β. It is jittable.

    Args:
        beta: [..., topics, words], such as `state.params["beta"]`.
        n: How many a topic. It is static.

    Returns:
        [..., topics, n] of vocabulary ids, best first.

    Examples:
        >>> top_ids(np.array([[0.1, 0.7, 0.4]]), 2).tolist()
        [[1, 2]]
    """
    return jax.lax.top_k(beta, min(n, np.shape(beta)[-1]))[1]


def pair_npmi(ids: Array, table: Table) -> tuple[Array, Array]:
    """Equation 2's term for each pair in a list: log(P(i, j) / P(i)P(j)) / −log P(i, j).

    A pair that never meets scores 0 in the first result, as in the paper, and −1 in the second.
    A pair that is in every document scores 1.
    """
    left, right = np.triu_indices(ids.shape[-1], k=1)
    first, second = ids[..., left], ids[..., right]
    together = joint_counts(table, first, second)
    p_word = jnp.asarray(table.word_counts) / table.n_documents
    p_pair = jnp.maximum(together, 1) / table.n_documents
    scores = jnp.log(p_word[first] * p_word[second]) / jnp.log(p_pair) - 1
    scores = jnp.where(together == table.n_documents, 1.0, scores)
    return jnp.where(together > 0, scores, 0.0), jnp.where(together > 0, scores, -1.0)


@on_any_mesh
def npmi(ids: ArrayLike, cooccurrence: Table, strict: bool = False) -> Array:
    """Equation 2: each topic's coherence, the mean NPMI of its pairs of words. It is jittable.

    Args:
        ids: [..., topics, n], from `top_ids`.
        cooccurrence: From `count_cooccurrence`, for the same vocabulary. An id outside it is an
            error, or gives NaN under `jit`.
        strict: Scores a pair that never meets as −1, where the paper has 0.

    Returns:
        [..., topics]. The paper reports the mean.

    Examples:
        >>> table = rltm_jax.count_cooccurrence(corpus.counts)
        >>> npmi(top_ids(state.params["beta"]), table).shape
        (4,)
    """
    ids = jnp.asarray(ids)
    n_words = len(cooccurrence.word_counts)
    is_known = ((ids >= 0) & (ids < n_words)).all(-1)
    if not isinstance(is_known, jax.core.Tracer) and not is_known.all():
        raise InputError(
            f"The ids run from {ids.min()} to {ids.max()}, and `cooccurrence` has {n_words} words. "
            "Count it over the model's vocabulary."
        )
    usual, harsh = pair_npmi(ids, cooccurrence)
    return jnp.where(is_known, jnp.where(strict, harsh, usual).mean(-1), jnp.nan)


@on_any_mesh
def diversity(ids: ArrayLike) -> Array:
    """Equation 3: the share of distinct words among all topics' top words. It is jittable.

    Args:
        ids: [..., topics, n], from `top_ids`.

    Returns:
        [...], from 1 / topics to 1.

    Examples:
        >>> float(diversity(np.array([[0, 1], [1, 2]])))
        0.75
    """
    ids = jnp.asarray(ids)
    ordered = jnp.sort(ids.reshape(*ids.shape[:-2], -1), stable=False)
    n_distinct = 1 + (ordered[..., 1:] != ordered[..., :-1]).sum(-1)
    return n_distinct / ordered.shape[-1]


def quality(ids: ArrayLike, cooccurrence: Table) -> Array:
    """Equation 4: the mean coherence times the diversity. It is jittable.

    Args:
        ids, cooccurrence: As for `npmi`.

    Returns:
        [...].

    Examples:
        >>> table = rltm_jax.count_cooccurrence(corpus.counts)
        >>> quality(top_ids(state.params["beta"]), table).shape
        ()
    """
    return npmi(ids, cooccurrence).mean(-1) * diversity(ids)


def topic_metrics(beta: Array, table: Table) -> dict[str, Array]:
    """What the history records at a step."""
    ids = top_ids(beta)
    usual, strict = pair_npmi(ids, table)
    return {"npmi": usual.mean(), "npmi_strict": strict.mean(), "diversity": diversity(ids)}
