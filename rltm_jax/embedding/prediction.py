"""Long texts' embeddings, predicted from their words. docs/method.md describes it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.disk.spool import join, row_blocks
from rltm_jax.errors import option
from rltm_jax.progress import log
from rltm_jax.text.passages import LONG_DOCUMENT
from rltm_jax.text.weighting import latent_axes, rarity_of, tfidf, unit_rows, unit_sparse_rows

# These were tuned on 20 Newsgroups, and LEAST_READ on AG News as well.
LEAST_WORDS = 10  # distinct words of the vocabulary, in a text whose vector is predicted
LEAST_KNOWN = 0.15  # of its tokens; a text in another language has fewer by far
FIRST_SAMPLE, PER_TOPIC, LARGEST_SAMPLE = 1200, 40, 6000
MOST_SAMPLED = 0.4  # of the texts
LARGEST_SHARE = 0.3  # of the work of embedding every text, or else little is saved
READ_CHARACTERS = 1200  # about what an encoder reads of a text
LEAST_READ = 600  # characters, on average; shorter texts' words say too little of their vectors
OPENING = 280  # characters of a sampled text: many openings teach more than a few whole texts
GOOD = 0.83  # of `_kept_together`; between 20 Newsgroups, which loses little, and OHSUMED
JUDGING_TOPICS, JUDGING_NEIGHBOURS, JUDGING_DRAWS = 20, 5, 8
UNKNOWN_SHARE = 0.005  # of training texts, which have too many unknown words to fit
LEAST_USES = 3  # sampled texts, for a word to have a vector of its own
RIDGE, LATENT_WEIGHT = 1.0, 1.5  # the penalty, and the latent cosine's weight in the kernel
LATENT_SIZE, LATENT_SAMPLE = 128, 20_000  # dimensions, and the texts that they are found in

Embed = Callable[[list[str]], np.ndarray]


class Predictor(NamedTuple):
    """A linear map from words: kernel ridge regression multiplied out, or a mean of vectors."""

    rarity: np.ndarray  # [words]
    to_latent: np.ndarray  # [words, latent]
    by_word: np.ndarray  # [words, width]
    by_latent: np.ndarray  # [latent, width]
    mean: np.ndarray  # [width]
    radius: np.ndarray  # []: a real vector's usual distance from the mean
    least_known: np.ndarray = np.zeros((), np.float32)  # of a usual text's distinct terms
    reads_counts: np.ndarray = np.zeros((), bool)  # in place of binary tf-idf

    def vectors(self, counts: sparse.csr_array) -> np.ndarray:
        if self.reads_counts:
            words = unit_sparse_rows(counts.astype(np.float32))
            centred = (words @ self.by_word).astype(np.float64)
        else:
            words, latent = _features(counts, self.rarity, self.to_latent)
            centred = words @ self.by_word + latent.astype(np.float64) @ self.by_latent
        return (self.mean + self.radius * unit_rows(centred)).astype(np.float32)

    def complete(
        self,
        texts: Sequence[str],
        counts: sparse.csr_array,
        embed: Callable[[list[str]], np.ndarray | None],
        predicted: np.ndarray | None = None,
    ) -> np.ndarray:
        """Every text's vector. `embed` gets the texts with the predictable ones made blank.

        `predicted` is from `are_predictable`, where that has been asked already.
        """
        if predicted is None:
            predicted = are_predictable(texts, counts)
        others = ["" if skip else text for text, skip in zip(texts, predicted, strict=True)]
        found = embed(others) if any(others) else None

        def of_block(rows: np.ndarray, block: sparse.csr_array) -> np.ndarray:
            rest = np.float32(0) if found is None else found[rows]
            return np.where(predicted[rows, None], self.vectors(block), rest)

        return join(of_block(*pair) for pair in row_blocks(counts))

    def knows_enough(self, counts: sparse.csr_array, n_terms: np.ndarray) -> np.ndarray:
        """A predicted vector looks familiar whatever the text. Its unknown words give it away."""
        known = np.diff(counts.indptr)
        return (known < LEAST_WORDS) | (known >= self.least_known * n_terms)


class Regression(NamedTuple):
    predictor: Predictor
    left_out: np.ndarray  # each sampled text's vector, as predicted from the others


class Predicted(NamedTuple):
    embeddings: np.ndarray
    predictor: Predictor
    n_predicted: int


def are_predictable(texts: Sequence[str], counts: sparse.csr_array) -> np.ndarray:
    known = join(block.sum(1) for _, block in row_blocks(counts))
    tokens = np.array([len(text.split()) for text in texts])
    return (np.diff(counts.indptr) >= LEAST_WORDS) & (known >= LEAST_KNOWN * tokens)


def predict_embeddings(
    texts: Sequence[str],
    counts: sparse.csr_array,
    n_terms: np.ndarray,
    *,
    rows: np.ndarray,
    candidates: np.ndarray,
    n_topics: int,
    embed: Embed,
) -> Predicted | None:
    """Every text's vector, or None if predicting would save little or be poor.

    Only `rows` shape the predictor, and its sample is drawn from the `candidates` among them.
    `n_terms` counts each text's distinct terms, whether or not the vocabulary has them.
    """
    predictable = are_predictable(texts, counts)
    work = np.zeros(len(texts), int)
    work[rows] = [min(len(texts[row]), READ_CHARACTERS) for row in rows.tolist()]
    order = np.random.default_rng(0).permutation(candidates[predictable[candidates]])
    spent = work[~predictable].sum() + np.cumsum(np.minimum(work[order], OPENING))
    most = int(np.searchsorted(spent, LARGEST_SHARE * work.sum()))
    most = min(most, int(MOST_SAMPLED * len(order)), LARGEST_SAMPLE)
    size = max(FIRST_SAMPLE, PER_TOPIC * n_topics)
    if size > most or work[order].mean() < LEAST_READ:
        return None

    rarity, to_latent = _word_space(sparse.csr_array(counts[order[:LATENT_SAMPLE]]))
    parts: list[np.ndarray] = []
    while True:  # the sample is doubled until it predicts well
        new_rows = order[sum(map(len, parts)) : size].tolist()
        parts.append(embed([_opening(texts[row]) for row in new_rows]))
        sample = sparse.csr_array(counts[order[:size]])
        real = np.vstack(parts)
        learned = _regress(sample, real, rarity, to_latent)
        kept = _kept_together(real, learned.left_out)
        if kept >= GOOD:
            break
        size *= 2
        if size > most:
            log.info("The texts' words do not foretell their topics well, so all are embedded.")
            return None
    log.info(
        f"The embeddings of {predictable.sum():,} long texts are predicted from their words, by a "
        f"sample of {size:,}, in which that keeps {kept:.0%} as many neighbours in one topic. "
        f"{option('embed_all', True)} embeds every text."
    )
    return _completed(learned.predictor, texts, counts, n_terms, rows, embed, predictable)


def are_whole_documents(texts: Sequence[str], rows: np.ndarray) -> bool:
    """Whether a usual one is several times as long as an encoder reads."""
    return bool(np.median([len(texts[row]) for row in rows[:1000].tolist()]) >= LONG_DOCUMENT)


def average_words(
    texts: Sequence[str],
    counts: sparse.csr_array,
    n_terms: np.ndarray,
    *,
    rows: np.ndarray,
    terms: Sequence[str],
    embed: Embed,
) -> Predicted:
    """Each text's vector is the mean of its words'. A term that is blank is left out."""
    log.info("The documents are long, and are read whole: each by the vectors of all its words.")
    vectors = embed(list(terms))
    is_read = np.array([bool(term) for term in terms])
    uses = sum(block.sum(0) for _, block in row_blocks(counts, rows)) * is_read
    mean = uses @ vectors.astype(np.float64) / max(uses.sum(), 1)
    by_word = ((vectors - mean) * is_read[:, None]).astype(np.float32)
    predictor = Predictor(
        rarity=np.ones(len(terms), np.float32),
        to_latent=np.zeros((len(terms), 0), np.float32),
        by_word=by_word,
        by_latent=np.zeros((0, len(mean)), np.float32),
        mean=mean.astype(np.float32),
        radius=np.array(np.linalg.norm(by_word, axis=1).sum() / max(is_read.sum(), 1), np.float32),
        reads_counts=np.array(True),
    )
    predictable = are_predictable(texts, counts)
    return _completed(predictor, texts, counts, n_terms, rows, embed, predictable)


def _completed(
    predictor: Predictor,
    texts: Sequence[str],
    counts: sparse.csr_array,
    n_terms: np.ndarray,
    rows: np.ndarray,
    embed: Embed,
    predictable: np.ndarray,
) -> Predicted:
    known = np.diff(counts.indptr)[rows]
    shares = (known / np.maximum(n_terms[rows], 1))[known >= LEAST_WORDS]
    if len(shares):
        least_known = np.array(np.quantile(shares, UNKNOWN_SHARE), np.float32)
        predictor = predictor._replace(least_known=least_known)
    vectors = predictor.complete(texts, counts, embed, predictable)
    return Predicted(vectors, predictor, int(predictable.sum()))


def _kept_together(real: np.ndarray, predicted: np.ndarray) -> float:
    """How often real neighbours share a cluster of the predictions, against one of real vectors.

    A good cosine is not enough: it is blind to whether the errors are small beside the topics.
    """
    real = unit_rows(real - real.mean(0))
    cosines = real @ real.T
    np.fill_diagonal(cosines, -np.inf)
    neighbours = np.argpartition(-cosines, JUDGING_NEIGHBOURS, axis=1)[:, :JUDGING_NEIGHBOURS]
    rng = np.random.default_rng(0)

    def together(points: np.ndarray) -> float:
        draws = [find_clusters(points, JUDGING_TOPICS, rng) for _ in range(JUDGING_DRAWS)]
        return float(np.mean([x[neighbours] == x[:, None] for x in draws]))

    return together(unit_rows(predicted - predicted.mean(0))) / together(real)


def _opening(text: str) -> str:
    """Up to the end of a word, if the language has spaces."""
    text = " ".join(text[: 20 * OPENING].split())
    end = text.find(" ", OPENING, OPENING + 30)
    return text[: OPENING + 30 if end < 0 else end]


def _features(
    counts: sparse.csr_array, rarity: np.ndarray, to_latent: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    words = tfidf(counts, rarity)
    return words, unit_rows(words @ to_latent)


def _word_space(counts: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each word's weight in binary tf-idf, and its place in a latent semantic analysis."""
    rarity = rarity_of(counts)
    return rarity, latent_axes(tfidf(counts, rarity), LATENT_SIZE)


def _regress(
    counts: sparse.csr_array, vectors: np.ndarray, rarity: np.ndarray, to_latent: np.ndarray
) -> Regression:
    words, latent = _features(counts, rarity, to_latent)
    # The stored row of a word that one text uses would give that text's vector away.
    words = words @ sparse.diags_array((counts.sign().sum(0) >= LEAST_USES).astype(np.float32))
    mean = vectors.mean(0, dtype=np.float64)
    centred = vectors - mean
    kernel = (words @ words.T).toarray() + LATENT_WEIGHT * latent @ latent.T
    inverse = linalg.inv(kernel + RIDGE * np.eye(len(kernel)))
    duals = inverse @ centred
    left_out = centred - duals / np.diag(inverse)[:, None]
    radius = np.linalg.norm(centred, axis=1).mean()
    predictor = Predictor(
        rarity=rarity,
        to_latent=to_latent,
        by_word=(words.T @ duals).astype(np.float32),
        by_latent=(LATENT_WEIGHT * latent.T @ duals).astype(np.float32),
        mean=mean.astype(np.float32),
        radius=np.array(radius, np.float32),
    )
    return Regression(predictor, left_out)
