"""A corpus of any shape: Zipf's law for half of each document's words, and a topic for the rest."""

import numpy as np
from scipy import sparse

from rltm_jax.corpus import Corpus, make_corpus
from rltm_jax.disk.spool import join, slices, stack_counts

WIDTH = 384  # the default encoder's
SPREAD = 1.0  # of the log of a document's length, as in posts and reviews


def synthetic(n_documents: int, length: int, vocab_size: int, n_topics: int) -> Corpus:
    """`length` is the mean. As in real texts, a few documents are dozens of times as long."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(2, vocab_size + 2)
    ranks = rng.choice(vocab_size, 1 << 16, p=frequencies / frequencies.sum()).astype(np.int32)
    topics = rng.integers(n_topics, size=n_documents, dtype=np.int32)
    centres = rng.standard_normal((n_topics, WIDTH), np.float32)

    def counts(some: np.ndarray) -> sparse.csr_array:
        lengths = np.ceil(length * rng.lognormal(-(SPREAD**2) / 2, SPREAD, len(some))).astype(int)
        words = ranks[rng.integers(1 << 16, size=lengths.sum(), dtype=np.uint16)]
        shifts = np.repeat(some * (vocab_size // n_topics), lengths)
        words[::2] = (words[::2] + shifts[::2]) % vocab_size
        entries = np.ones(len(words), np.int32), words, np.append(0, lengths.cumsum())
        block = sparse.csr_array(entries, (len(some), vocab_size))
        block.sum_duplicates()
        return block

    def vectors(some: np.ndarray) -> np.ndarray:
        noise = rng.standard_normal((len(some), WIDTH), np.float32)
        return (centres[some] + noise) / (2 * WIDTH) ** 0.5

    blocks = [topics[part] for part in slices(n_documents)]
    return make_corpus(
        stack_counts(map(counts, blocks)),
        "paper",
        vocabulary=[f"w{number}" for number in range(vocab_size)],
        embeddings=join(map(vectors, blocks)),
    )
