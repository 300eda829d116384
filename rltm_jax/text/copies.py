"""Copies of a text, which may fill one topic but must not bend the others."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import row_blocks

# These are by judgement, from made-up retweets. Near copies, such as a retweet with a few words
# added, are found by MinHash in a sample of the rows.
SAMPLE, ROUNDS, HASHES = 20_000, 4, 3
LEAST_CORE, IN_CORE = 5, 0.6  # a group's core is at least so many words, each in this share of it
HELD, FILLED = 0.8, 0.55  # a near copy holds this much of the core, which fills this much of it
LEAST_KEPT = 5  # copies, so that small groups are left alone


def spare_copies(
    counts: sparse.csr_array, texts: Sequence[str], rows: np.ndarray, n_topics: int, *, near: bool
) -> np.ndarray:
    """A stock answer keeps about half a topic's rows: enough for one topic, and not for two."""
    ends = zip(rows.tolist(), counts.indptr[rows], counts.indptr[rows + 1], strict=True)
    keys: list[object] = [
        hashlib.blake2b(counts.indices[start:end], digest_size=12).digest()
        if start < end
        else texts[row].lower()
        for row, start, end in ends
    ]
    places = np.flatnonzero(np.diff(counts.indptr)[rows])
    if near and len(places):
        groups = _groups_of_near_copies(counts, rows[places], _limit(len(set(keys)), n_topics))
        for place, group in zip(places[groups >= 0], groups[groups >= 0].tolist(), strict=True):
            keys[place] = group
    copies = defaultdict(list)
    for key, row in zip(keys, rows.tolist(), strict=True):
        copies[key].append(row)
    limit = _limit(len(copies), n_topics)
    spare = np.zeros(len(texts), bool)
    spare[[row for some in copies.values() for row in some[limit:]]] = True
    return spare


def _limit(n_distinct: int, n_topics: int) -> int:
    return max(n_distinct // (2 * n_topics), n_topics // max(n_distinct, 1) + 1, LEAST_KEPT)


def _groups_of_near_copies(counts: sparse.csr_array, rows: np.ndarray, limit: int) -> np.ndarray:
    """For each row, the number of a large group of near copies that it is in, or −1."""
    rng = np.random.default_rng(0)
    sample = sparse.csr_array(counts[np.sort(rng.permutation(rows)[:SAMPLE])]).sign()
    least = max(limit * sample.shape[0] / len(rows) / 3, LEAST_KEPT)
    found = set()
    for _ in range(ROUNDS):  # MinHash: rows that agree in their first word under several orders
        orders = rng.integers(2**20, size=(HASHES, counts.shape[1]), dtype=np.int32)
        firsts = [
            np.minimum.reduceat(order[sample.indices], sample.indptr[:-1]) for order in orders
        ]
        signatures = np.ravel_multi_index(firsts, (2**20,) * HASHES)
        distinct, sizes = np.unique(signatures, return_counts=True)
        for signature in distinct[sizes >= least]:
            found.add(tuple(np.flatnonzero(sample[signatures == signature].mean(0) > IN_CORE)))
    cores = [core for core in sorted(found) if len(core) >= LEAST_CORE]
    if not cores:
        return np.full(len(rows), -1)
    sizes = np.array(list(map(len, cores)))
    entries = (np.ones(sizes.sum(), np.int32), np.concatenate(cores), np.cumsum([0, *sizes]))
    table = sparse.csc_array(entries, (counts.shape[1], len(cores)))
    groups = []
    for _, block in row_blocks(counts, rows):
        shared = (block.sign() @ table).toarray()
        fits = (shared >= HELD * sizes) & (shared >= FILLED * np.diff(block.indptr)[:, None])
        groups.append(np.where(fits.any(1), fits.argmax(1), -1))
    group = np.concatenate(groups)
    return np.where(np.bincount(group + 1)[group + 1] > limit, group, -1)
