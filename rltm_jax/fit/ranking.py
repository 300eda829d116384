"""Which words stand for a topic. docs/method.md gives the reason for each factor."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse, special

from rltm_jax.clustering.membership import sum_by
from rltm_jax.disk.spool import row_blocks
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.text.name_phrases import LIGHT
from rltm_jax.text.phrases import phrase_shares

TOP_WORDS = 50
LEADING = 10  # the words that a reader sees
MEETINGS = 4.0  # shared documents at which a word gets most of its weight
EXCLUSIVITY = 0.5
LEAST_OWN = 0.1  # a topic of form letters must keep its words
OWN_RATE = 0.2  # of the rate in the topic that uses a word most
# A topic's own word is there too often for chance, as a code that is dealt out at random is not,
# or else is mostly there. By judgement.
CHANCE, MOSTLY = 0.001, 0.6
LIGHT_WEIGHT = 0.1  # of words such as "think"; by judgement
COMPANY_SAMPLE = 50_000  # documents; in more than these, any two top words meet


def top_ids(weights: np.ndarray, n_words: int = TOP_WORDS) -> np.ndarray:
    return np.argsort(-weights, axis=-1, kind="stable")[..., :n_words]


def own_words(
    weights: np.ndarray,
    main_topics: np.ndarray,
    counts: sparse.csr_array,
    vocabulary: Sequence[str],
) -> list[np.ndarray]:
    """Each topic's top words, of those that its own documents use more than the corpus does.

    `main_topics` is −1 for a blank. A topic without such a word keeps its first, to have a name.
    """
    together = np.zeros(weights.shape)
    for some, block in row_blocks(counts, np.flatnonzero(main_topics >= 0)):
        together += sum_by(main_topics[some], block.sign(), len(weights))
    sizes = np.bincount(main_topics[main_topics >= 0], minlength=len(weights))[:, None]
    rates = together / np.maximum(sizes, 1)
    totals = together.sum(0)
    by_chance = special.bdtrc(together - 1, totals.astype(int), sizes / sizes.sum())
    is_own = (rates >= totals / sizes.sum()) & (rates >= OWN_RATE * rates.max(0)) & (together > 0)
    is_mostly_here = together > MOSTLY * totals
    is_sure = is_own & (together >= 2) & ((by_chance <= CHANCE) | is_mostly_here)
    is_likely = is_own & ((together >= 2) | is_mostly_here)  # a small topic can be sure of little
    is_own = np.where(is_sure.sum(1, keepdims=True) >= LEADING // 2, is_sure, is_likely)
    places = {word: place for place, word in enumerate(vocabulary)}
    for phrase, term in enumerate(vocabulary):  # "clipper chip" leaves no place for a rarer "chip"
        parts = term.split() if " " in term else []
        for word in (places[part] for part in parts if part in places):
            is_own[:, word] &= ~is_own[:, phrase] | (together[:, word] > together[:, phrase])
    ranked = top_ids(np.where(is_own, weights, -np.inf))
    return [
        ids[own[ids]] if own.any() else top_ids(row, 1)
        for ids, own, row in zip(ranked, is_own, weights, strict=True)
    ]


def word_relevance(
    proportions: np.ndarray, counts: sparse.csr_array, rows: np.ndarray, in_phrases: np.ndarray
) -> np.ndarray:
    """[topics, words], from the given rows. `in_phrases` is from `phrase_shares`."""
    together = np.full((proportions.shape[1], counts.shape[1]), 1e-9)
    sizes = np.full((len(together), 1), 1e-9)
    for some, block in row_blocks(counts, rows):
        together += (block.sign().T @ proportions[some]).T
        sizes += proportions[some].sum(0)[:, None]
    rates = together / sizes
    joint = np.minimum(together / len(rows), 1 - 1e-6)
    marking = np.log(rates * len(rows) / together.sum(0)) / -np.log(joint)
    weights = marking * commonness(marking, rates, together) * exclusivity(rates)
    weights *= np.maximum(1 - in_phrases, LEAST_OWN)
    sample = sparse.csr_array(counts[rows[:: -(-len(rows) // COMPANY_SAMPLE)]])
    return (weights * company(weights, sample)).astype(np.float32)


def commonness(marking: np.ndarray, rates: np.ndarray, together: np.ndarray) -> np.ndarray:
    """Near 1 once a word is expected to share several documents with a typical leading word."""
    leading = np.take_along_axis(rates, top_ids(rates * np.maximum(marking, 0), LEADING), axis=1)
    return -np.expm1(-together * np.exp(np.log(leading).mean(1, keepdims=True)) / MEETINGS)


def exclusivity(rates: np.ndarray) -> np.ndarray:
    """1 in the topic that uses a word most."""
    return (rates / rates.max(0)) ** EXCLUSIVITY


def company(weights: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """Near 1 for a word that has been seen, however seldom, with each of the leading words."""
    present = sparse.csr_array(counts.sign(), dtype=np.float32)
    by_word = sparse.csr_array(present.T)
    meetings = ((by_word[leading] @ present).toarray() for leading in top_ids(weights, LEADING))
    return np.stack([(shared / (shared + 0.5)).mean(0) ** 2 for shared in meetings])


def rank_words(
    model: FittedModel, assignment: Assignment, rows: np.ndarray | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """[topics, words] of weights by these rows or all, and each topic's own top words."""
    assert assignment.texts is not None and assignment.documents is not None
    counts = assignment.documents.counts
    topics = assignment.main_topics
    rows = np.flatnonzero(topics >= 0) if rows is None else rows
    in_phrases = phrase_shares(assignment.texts, model.preprocessing, model.vocabulary)
    weights = word_relevance(assignment.proportions, counts, rows, in_phrases)
    weights *= counts.sum(0) > 0
    is_light = np.array([word in LIGHT for word in model.vocabulary])
    # A letter may be a topic's subject, as C is. Otherwise it says nothing alone.
    is_letter = np.array([len(word) == 1 and word.isascii() for word in model.vocabulary])
    weights[is_light | (is_letter & (weights < weights.max(1, keepdims=True)))] *= LIGHT_WEIGHT
    among = np.full(len(topics), -1)
    among[rows] = topics[rows]
    return weights, own_words(weights, among, counts, model.vocabulary)
