"""Words that owe their counts to one repeated phrase: a signature, a header or a disclaimer."""

import math
from collections.abc import Sequence

import numpy as np

from rltm_jax.text.collocations import sequence_keys
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.words import word_sequences

# These are by judgement, from the signatures in 20 Newsgroups.
PHRASE = 4  # vocabulary words in a row
LONG = 24  # vocabulary words; in a shorter text, a repeated phrase is the subject itself
SAMPLE_TEXTS, SAMPLE_CHARACTERS = 10_000, 20_000_000
CLEANED_CHARACTERS = 2_000_000  # a smaller sample serves once headers and boilerplate are gone


def phrase_shares(
    texts: Sequence[str], preprocessing: Preprocessing, vocabulary: Sequence[str]
) -> np.ndarray:
    """For each word, the share of its documents that repeat its commonest phrase."""
    room = SAMPLE_CHARACTERS if preprocessing.cleaning is None else CLEANED_CHARACTERS
    sample = texts[:: math.ceil(len(texts) / SAMPLE_TEXTS)]
    sample = preprocessing.cleaned(sample[:: 1 + sum(map(len, sample)) // room])
    sample = list(dict.fromkeys(sample))
    words, lengths = word_sequences(sample, preprocessing, vocabulary)
    documents = np.repeat(np.arange(len(sample)), lengths)[words >= 0]
    words = words[words >= 0].astype(np.int64)

    def documents_with(items: np.ndarray, places: np.ndarray, n_items: int) -> np.ndarray:
        pairs = np.sort(items * len(sample) + places)
        return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // len(sample), minlength=n_items)

    starts = np.flatnonzero(documents[: 1 - PHRASE] == documents[PHRASE - 1 :])
    starts = starts[np.bincount(documents)[documents[starts]] >= LONG]
    phrases = words[starts[:, None] + np.arange(PHRASE)]
    hashes = sequence_keys(words, starts, PHRASE)
    _, first, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    repeats = documents_with(numbers, documents[starts], len(first)) - 1
    most = np.zeros(len(vocabulary), np.int64)
    np.maximum.at(most, phrases[first[repeats > 0]], repeats[repeats > 0, None])
    return most / np.maximum(documents_with(words, documents, len(vocabulary)), 1)
