"""Each model of the comparison, as a function from a job and a seed to its topics."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax import load_config
from rltm_jax.corpus.corpus import Corpus
from rltm_jax.runtime.memory import count_workers
from rltm_jax.topics.fitting import fit_prepared, prepare
from rltm_jax.topics.ranking import top_ids

PAPER_STEPS = 12_000  # its 1,000 epochs of 20 Newsgroups


class Job(NamedTuple):
    corpus: Corpus
    texts: Sequence[str]
    n_topics: int


class Topics(NamedTuple):
    words: np.ndarray  # [topics, 50] places in the vocabulary
    documents: np.ndarray  # each document's topic


def ours(job: Job, seed: int, config: str = "default", **more: Any) -> Topics:
    settings = load_config(config, n_topics=job.n_topics, seed=seed, **more)
    fit = fit_prepared(prepare(settings, job.corpus))
    return Topics(top_ids(fit.model.word_weights), fit.proportions.argmax(1))


def paper(job: Job, seed: int) -> Topics:
    epochs = min(1000, round(PAPER_STEPS / -(-len(job.corpus.train_rows) // 1024)))
    is_short = job.corpus.counts.sum(1).mean() < 30  # as for the short texts of its Table 10
    return ours(job, seed, "paper", seeds=1, epochs=epochs, kl_weight=1 if is_short else 5)


def class_tfidf(counts: sparse.csr_array, clusters: np.ndarray) -> np.ndarray:
    """BERTopic's weights: a word's share of its cluster, times log(1 + mean size / its count)."""
    by_cluster = (counts.T @ np.eye(clusters.max() + 1)[clusters]).T
    sizes = np.maximum(by_cluster.sum(1, keepdims=True), 1)
    return by_cluster / sizes * np.log1p(sizes.mean() / by_cluster.sum(0))


def kmeans(job: Job, seed: int) -> Topics:
    from sklearn.cluster import KMeans

    corpus, _, n_topics = job
    clusters = KMeans(n_topics, n_init=10, random_state=seed).fit_predict(corpus.embeddings)
    return Topics(top_ids(class_tfidf(corpus.counts, clusters)), clusters)


def tokens_of(corpus: Corpus) -> list[list[str]]:
    """Each word as its number, so that no peer's tokeniser changes the vocabulary."""
    counts = corpus.counts
    numbers = np.repeat(counts.indices, counts.data).astype(str)
    return [x.tolist() for x in np.split(numbers, np.cumsum(counts.sum(1))[:-1])]


def gibbs_lda(job: Job, seed: int) -> Topics:
    import tomotopy

    corpus, _, n_topics = job
    model = tomotopy.LDAModel(k=n_topics, alpha=5 / n_topics, eta=0.01, seed=seed + 1)
    model.optim_interval, model.burn_in = 10, 200  # Mallet's usual schedule for α
    for tokens in filter(None, tokens_of(corpus)):
        model.add_doc(tokens)
    model.train(1000, workers=count_workers())
    words = [[int(word) for word, _ in model.get_topic_words(k, 50)] for k in range(n_topics)]
    documents = np.full(len(corpus.is_blank), np.argmax(model.alpha))
    documents[corpus.has_words] = [np.argmax(doc.get_topic_dist()) for doc in model.docs]
    return Topics(np.array(words), documents)


def bertopic(job: Job, seed: int) -> Topics:
    """Its defaults, merged down to K, with outliers then given to the nearest topic."""
    from bertopic import BERTopic
    from sklearn.feature_extraction.text import CountVectorizer
    from umap import UMAP

    corpus, _, n_topics = job
    texts = [" ".join(tokens) for tokens in tokens_of(corpus)]
    numbers = [str(number) for number in range(len(corpus.vocabulary))]
    model = BERTopic(
        umap_model=UMAP(15, 5, "cosine", min_dist=0.0, random_state=seed),
        vectorizer_model=CountVectorizer(vocabulary=numbers, token_pattern=r"\d+"),
        nr_topics=n_topics + 1,  # the outliers count as one
    )
    documents, _ = model.fit_transform(texts, corpus.embeddings)
    weights = model.c_tf_idf_.toarray()[int(-1 in documents) :]
    if -1 in documents:
        documents = model.reduce_outliers(
            texts, documents, strategy="embeddings", embeddings=corpus.embeddings, threshold=-1
        )
    return Topics(top_ids(weights), np.array(documents))


def fastopic(job: Job, seed: int) -> Topics:
    import torch
    from fastopic import FASTopic

    corpus, _, n_topics = job
    torch.manual_seed(seed)
    counted = {"train_bow": sparse.csr_matrix(corpus.counts, dtype="f"), "vocab": corpus.vocabulary}
    model = FASTopic(
        n_topics,
        preprocess=SimpleNamespace(preprocess=lambda _: counted),
        doc_embed_model=SimpleNamespace(encode=None),
    )
    _, proportions = model.fit_transform(job.texts, preset_doc_embeddings=corpus.embeddings)
    return Topics(top_ids(model.get_beta()), proportions.argmax(1))


MODELS = {
    "default": ours,
    "paper": paper,
    "k-means": kmeans,
    "LDA": gibbs_lda,
    "BERTopic": bertopic,
    "FASTopic": fastopic,
}
