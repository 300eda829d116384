"""`--topics auto`: the number of topics at which they are both stable and coherent."""

import itertools
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax import metrics
from rltm_jax.corpus.corpus import Corpus
from rltm_jax.corpus.scaling import unit_rows
from rltm_jax.metrics.coherence import npmi_from_counts
from rltm_jax.progress import progress
from rltm_jax.topics.ranking import LEADING, top_ids, word_relevance
from rltm_jax.topics.readout import TAIL

COUNTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 25, 30, 35, 42, 50, 60, 72, 85, 100)
LEAST_DOCUMENTS = 10  # of a mean topic
SAMPLE, TRIAL_SHARE, TRIALS = 6000, 0.7, 4
DIMENSIONS = 128


def choose_count(corpus: Corpus, seed: int) -> dict[str, Any]:
    """Each count is tried by the recipe's k-means start, which decides most of a run's topics.

    Training at every count would take a compilation each. Labels play no part.
    """
    assert corpus.embeddings is not None
    rng = np.random.default_rng(seed)
    rows = np.sort(rng.permutation(corpus.train_rows)[:SAMPLE])
    counts, vectors = sparse.csr_array(corpus.counts[rows]), corpus.embeddings[rows]
    points = unit_rows(vectors - vectors.mean(0))
    points = points @ np.linalg.eigh(points.T @ points)[1][:, -DIMENSIONS:]
    tried = [k for k in COUNTS if k <= max(len(rows) // LEAST_DOCUMENTS, 2)]
    figures = []
    with progress("Choosing the number of topics", sum(tried)) as advance:
        for n_topics in tried:
            figures.append(_try_count(n_topics, points, counts, rng))
            advance(n_topics)
    stability, quality = np.transpose(figures)
    # Without a credit for detail, two halves of almost any corpus would win on stability.
    score = np.maximum(stability, 0) * np.maximum(quality, 0) * np.sqrt(np.log(tried))
    best = int(score.argmax())
    curve = {"counts": tried, "stability": stability, "quality": quality, "score": score}
    return curve | {"chosen": tried[best], "reason": _reason(curve, best)}


def _try_count(
    n_topics: int, points: np.ndarray, counts: sparse.csr_array, rng: np.random.Generator
) -> tuple[float, float]:
    """The mean ARI between trials on different documents, and their NPMI × diversity."""
    from sklearn.cluster import KMeans, kmeans_plusplus
    from sklearn.metrics import adjusted_rand_score

    divisions, qualities = [], []
    everyone, no_phrases = np.arange(len(points)), np.zeros(counts.shape[1])
    for _ in range(TRIALS):
        some = points[rng.permutation(everyone)[: max(int(TRIAL_SHARE * len(points)), n_topics)]]
        state = int(rng.integers(2**32))
        first, _ = kmeans_plusplus(some, n_topics, random_state=state, n_local_trials=16)
        with warnings.catch_warnings(action="ignore"):  # of fewer distinct points than topics
            centres = KMeans(n_topics, init=first, max_iter=30).fit(some).cluster_centers_
        divisions.append((points @ unit_rows(centres).T).argmax(1))
        proportions = np.eye(n_topics)[divisions[-1]] * (1 - TAIL) + TAIL / n_topics
        words = top_ids(word_relevance(proportions, counts, everyone, no_phrases), LEADING)
        qualities.append(
            npmi_from_counts(words, counts)[0].mean() * metrics.diversity(words.tolist())
        )
    agreements = itertools.starmap(adjusted_rand_score, itertools.combinations(divisions, 2))
    return float(np.mean(list(agreements))), float(np.mean(qualities))


def _reason(curve: dict[str, Any], best: int) -> str:
    counts, score = curve["counts"], curve["score"]
    reason = (
        f"Of the counts from {counts[0]} to {counts[-1]}, {counts[best]} topics have the highest "
        f"score, which weighs stability ({curve['stability'][best]:.2f}), quality "
        f"({curve['quality'][best]:.2f}) and detail."
    )
    near = [str(counts[i]) for i in np.flatnonzero(score >= 0.9 * score[best]) if i != best]
    if near:
        reason += f" Within a tenth of that, and also worth a look: {', '.join(near)}."
    if best == len(counts) - 1:
        reason += " That is the most that was tried, so more may serve as well."
    if curve["stability"][best] < 0.5:
        reason += " Even this count is unstable: the texts may have no clear topics."
    return reason
