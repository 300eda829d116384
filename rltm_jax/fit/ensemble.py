"""Many runs' topics merged into one set, by their words and vectors."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse, special

from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.inference.reward_scorer import Readout

FOUND = 0.7  # the similarity at which a seed's topic counts as the same topic
SEARCHES = 2  # each starts from one seed's topics
LEAST_GAIN = 1e-3
VIEW_SAMPLE, VIEW_SIGMAS = 1000, 4.0


def describe(proportions: np.ndarray) -> np.ndarray:
    """[topics, documents]. The product of two rows is the correlation of their proportions."""
    return unit_rows((proportions - proportions.mean(0)).T.astype(np.float32))


def views_agree(counts: sparse.csr_array, embeddings: Any) -> bool:
    """Whether documents with like embeddings have like words, well beyond chance.

    Seeds can agree on a split of pure noise, or of embeddings in the wrong order. This needs no
    model, so it cannot be fooled in that way.
    """
    rows = slice(None, None, -(-len(embeddings) // VIEW_SAMPLE))
    words = sparse.csr_array(counts[rows].sign(), dtype=np.float32)
    words = sparse.diags_array(1 / np.sqrt(words.sum(1))) @ words
    by_words = (words @ words.T).toarray()
    by_words += by_words.mean() - by_words.mean(0) - by_words.mean(1, keepdims=True)
    vectors = unit_rows(embeddings[rows] - embeddings[rows].mean(0))
    pairs = np.triu_indices(len(vectors), k=1)
    first, second = (unit_rows(x[pairs] - x[pairs].mean()) for x in (by_words, vectors @ vectors.T))
    return bool(first @ second * np.sqrt(len(first)) > VIEW_SIGMAS)


def recentred(member: Readout, proportions: np.ndarray, embeddings: np.ndarray | None) -> Readout:
    """With each topic's vector at the mean of its documents. Training fits them for mixtures."""
    if embeddings is None:
        return member
    return dataclasses.replace(member, vectors=unit_rows(proportions.T @ embeddings))


def merge(
    members: Sequence[Readout],
    described: Sequence[np.ndarray],
    counts: sparse.csr_array,
    embeddings: np.ndarray | None,
) -> Readout:
    """Averages each pooled topic with its likes, and keeps those that together fit best.

    Clustering the pool instead would decide between rival topics by a vote of few seeds, which
    is close to a coin's toss. The documents decide it the same way every time.
    """
    n_topics = len(members[0].log_probs)
    pooled = np.concatenate(described)
    similarity = (pooled @ pooled.T).reshape(len(pooled), len(members), n_topics)
    likes = (similarity == similarity.max(2, keepdims=True)) & (similarity >= FOUND)
    weights = (likes.reshape(len(pooled), -1) | np.eye(len(pooled), dtype=bool)).astype(np.float32)
    weights /= weights.sum(1, keepdims=True)
    logits = weights @ np.concatenate([member.log_probs for member in members])
    log_probs = special.log_softmax(logits, axis=1).astype(np.float32)
    if embeddings is None:
        vectors, scores = None, counts @ log_probs.T / counts.sum(1)[:, None]
    else:
        vectors = unit_rows(weights @ np.concatenate([member.vectors for member in members]))
        vectors = vectors.astype(np.float32)
        scores = unit_rows(embeddings) @ vectors.T
    starts = np.arange(len(pooled)).reshape(-1, n_topics)[:SEARCHES]
    kept = max((best_columns(scores, x) for x in starts), key=lambda x: scores[:, x].max(1).sum())
    vectors = None if vectors is None else vectors[kept]
    return Readout(log_probs[kept], vectors, members[0].embedding_weight)


def best_columns(scores: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Swaps columns in and out, as PAM does, while the sum of the rows' maxima grows."""
    chosen = start.copy()

    def standing() -> np.ndarray:
        """Each row's place in `chosen` of its best score, that score, and its second best."""
        held = scores[:, chosen]
        second, best = np.partition(held, -2, axis=1)[:, -2:].T
        return np.stack([held.argmax(1).astype(held.dtype), best, second])

    def gains(rows: np.ndarray, stands: np.ndarray) -> np.ndarray:
        """[place, column]: what these rows gain if that column takes that place."""
        places, best, second = stands[0, rows].astype(int), *stands[1:, rows, None]
        entries = (np.ones(len(rows)), (places, np.arange(len(rows))))
        lost = np.clip(scores[rows], second, best) - best
        won = np.maximum(scores[rows] - best, 0).sum(0, dtype=np.float64)
        return won + sparse.csr_array(entries, (len(chosen), len(rows))) @ lost

    stands = standing()
    table = np.sum([gains(rows, stands) for rows in np.array_split(np.arange(len(scores)), 8)], 0)
    while table.max() > LEAST_GAIN:
        place, column = np.unravel_index(table.argmax(), table.shape)
        chosen[place] = column
        former, stands = stands, standing()
        moved = np.flatnonzero((stands != former).any(0))
        table += gains(moved, stands) - gains(moved, former)
    return chosen
