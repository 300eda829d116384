"""Many runs' topics merged into one set, by their words and vectors."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

from rltm_jax.clustering.neighbours import multiply_rows
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.inference.scorer import RewardScorer, Scorer

FOUND = 0.7  # the similarity at which a seed's topic counts as the same topic
SEARCHES = 2  # each starts from one seed's topics
LEAST_GAIN = 1e-3  # of a swap; less is rounding


def merge_scorers(
    members: Sequence[RewardScorer], counts: sparse.csr_array, embeddings: np.ndarray | None
) -> RewardScorer:
    """A topic's vector first moves to the mean of its documents: training fits it to mixtures."""
    moved, profiles = [], []
    for member in (one.calibrate(counts, embeddings) for one in members):
        proportions = Scorer(member).proportions(counts, embeddings).astype(np.float32)
        vectors = None if embeddings is None else unit_rows(proportions.T @ embeddings)
        moved.append(dataclasses.replace(member, vectors=vectors))
        # The product of two such rows is the correlation of two topics' proportions.
        profiles.append(unit_rows((proportions - proportions.mean(0)).T))
    return _merge(moved, profiles, counts, embeddings)


def _merge(
    members: Sequence[RewardScorer],
    profiles: Sequence[np.ndarray],
    counts: sparse.csr_array,
    embeddings: np.ndarray | None,
) -> RewardScorer:
    """Averages each pooled topic with its likes, and keeps those that together fit best.

    Clustering the pool instead would decide between rival topics by a vote of few seeds, which
    is close to a coin's toss. The documents decide it the same way every time.
    """
    n_topics = len(members[0].log_probs)
    pooled = np.concatenate(profiles)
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
        scores = multiply_rows(unit_rows(embeddings), vectors)
    starts = np.arange(len(pooled)).reshape(-1, n_topics)[:SEARCHES]
    kept = max((best_columns(scores, x) for x in starts), key=lambda x: scores[:, x].max(1).sum())
    vectors = None if vectors is None else vectors[kept]
    return RewardScorer(log_probs[kept], vectors, members[0].embedding_weight)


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
