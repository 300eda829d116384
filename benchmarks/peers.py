"""Each model of the comparison, as a function from a job and a seed to each document's topic."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax import load_config
from rltm_jax.clustering.membership import sum_by
from rltm_jax.corpus import Corpus
from rltm_jax.fit.pipeline import fit_corpus
from rltm_jax.runs.compiled import use_compilation_cache
from rltm_jax.runs.devices import count_workers
from rltm_jax.text.weighting import unit_rows

COLLAPSED = 0.7  # a diversity under which FASTopic's topics count as collapsed


class Job(NamedTuple):
    corpus: Corpus
    n_topics: int


def ours(job: Job, seed: int, **settings: Any) -> dict[str, Any]:
    config = load_config(n_topics=job.n_topics, seed=seed, **settings)
    use_compilation_cache()
    return {"documents": fit_corpus(config, job.corpus).assignment.main_topics}


def kmeans(job: Job, seed: int) -> dict[str, Any]:
    from sklearn.cluster import KMeans

    points = unit_rows(job.corpus.embeddings - job.corpus.embeddings.mean(0))
    return {"documents": KMeans(job.n_topics, n_init=10, random_state=seed).fit_predict(points)}


def reduced(corpus: Corpus, seed: int) -> np.ndarray:
    """BERTopic's own settings of UMAP."""
    from umap import UMAP

    return UMAP(15, 5, "cosine", min_dist=0.0, random_state=seed).fit_transform(corpus.embeddings)


def umap_kmeans(job: Job, seed: int) -> dict[str, Any]:
    from sklearn.cluster import KMeans

    points = reduced(job.corpus, seed)
    return {"documents": KMeans(job.n_topics, n_init=10, random_state=seed).fit_predict(points)}


def tokens_of(corpus: Corpus) -> list[list[str]]:
    """Each word as its number, so that no peer's tokeniser changes the vocabulary."""
    counts = corpus.counts
    numbers = np.repeat(counts.indices, counts.data).astype(str)
    return [x.tolist() for x in np.split(numbers, np.cumsum(counts.sum(1))[:-1])]


def gibbs_lda(job: Job, seed: int, learns_alpha: bool = True) -> dict[str, Any]:
    import tomotopy

    corpus, n_topics = job
    model = tomotopy.LDAModel(k=n_topics, alpha=5 / n_topics, eta=0.01, seed=seed + 1)
    model.optim_interval = 10 if learns_alpha else 0  # Mallet's usual schedule
    model.burn_in = 200
    for tokens in filter(None, tokens_of(corpus)):
        model.add_doc(tokens)
    model.train(1000, workers=count_workers())
    documents = np.full(len(corpus.is_blank), np.argmax(model.alpha))
    documents[corpus.has_words] = [np.argmax(doc.get_topic_dist()) for doc in model.docs]
    return {"documents": documents}


def bertopic(job: Job, seed: int) -> dict[str, Any]:
    """Its defaults, merged down to K, with outliers then given to the nearest topic."""
    from bertopic import BERTopic
    from sklearn.feature_extraction.text import CountVectorizer

    corpus, n_topics = job
    texts, points = [" ".join(tokens) for tokens in tokens_of(corpus)], reduced(corpus, seed)
    numbers = [str(number) for number in range(len(corpus.vocabulary))]
    model = BERTopic(
        umap_model=SimpleNamespace(fit=lambda *_, **__: None, transform=lambda _: points),
        vectorizer_model=CountVectorizer(vocabulary=numbers, token_pattern=r"\d+"),
        nr_topics=n_topics + 1,  # the outliers count as one
    )
    documents, _ = model.fit_transform(texts, corpus.embeddings)
    if -1 in documents:
        documents = model.reduce_outliers(
            texts, documents, strategy="embeddings", embeddings=corpus.embeddings, threshold=-1
        )
    return {"documents": np.array(documents)}


def evoc(job: Job, seed: int) -> dict[str, Any]:
    """Asked for about K clusters, with outliers then given to the nearest cluster's mean."""
    from evoc import EVoC

    points = unit_rows(np.array(job.corpus.embeddings, np.float32))
    documents = EVoC(approx_n_clusters=job.n_topics, random_state=seed).fit_predict(points.copy())
    nearest = (points @ unit_rows(sum_by(documents, points)).T).argmax(1)
    return {"documents": np.where(documents < 0, nearest, documents)}


def senstopic(job: Job, seed: int) -> dict[str, Any]:
    from sklearn.feature_extraction.text import CountVectorizer
    from turftopic import SensTopic

    corpus, n_topics = job
    # Its words play no part in a document's topic, so few are embedded.
    model = SensTopic(n_topics, vectorizer=CountVectorizer(max_features=50), random_state=seed)
    return {
        "documents": model.fit_transform(list(corpus.texts), embeddings=corpus.embeddings).argmax(1)
    }


def fastopic(job: Job, seed: int) -> dict[str, Any]:
    """With its defaults or, where its topics collapse, with the higher DT_alpha that it advises."""
    import torch
    from fastopic import FASTopic

    corpus, n_topics = job
    counted = {"train_bow": sparse.csr_matrix(corpus.counts, dtype="f"), "vocab": corpus.vocabulary}
    for alpha in (3.0, 10.0):
        torch.manual_seed(seed)
        model = FASTopic(
            n_topics,
            preprocess=SimpleNamespace(preprocess=lambda _: counted),
            doc_embed_model=SimpleNamespace(encode=None),
            DT_alpha=alpha,
        )
        _, shares = model.fit_transform(corpus.texts, preset_doc_embeddings=corpus.embeddings)
        if len(np.unique(np.argsort(model.get_beta())[:, -10:])) >= COLLAPSED * 10 * n_topics:
            break
    return {"documents": shares.argmax(1), "alpha": alpha}


MODELS = {
    "default": ours,
    "k-means": kmeans,
    "UMAP, k-means": umap_kmeans,
    "BERTopic": bertopic,
    "EVoC": evoc,
    "SensTopic": senstopic,
    "LDA": gibbs_lda,
    "FASTopic": fastopic,
}
