"""How far the default's topics can be relied on, beyond their agreement with labels."""

from collections import Counter
from pathlib import Path

import numpy as np
from common import parser, print_table, read_corpus

from rltm_jax import TopicModel, metrics
from rltm_jax.fit.consensus import FOUND, jaccard
from rltm_jax.text.languages import ENGLISH_ENCODER

TOPICS = 20
JUDGE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def support(data_dir: Path, corpora: list[str] | None) -> None:
    """Whether a topic's support is the chance that it comes back from other texts of its source."""
    claimed = []
    came_back = []
    for name in corpora or ("stackoverflow", "snippets", "reuters"):
        whole = read_corpus(data_dir, name)
        order = np.random.default_rng(0).permutation(len(whole.texts))
        for size in np.minimum([500, 3000], len(order) // 2):
            halves = whole.take(order[:size]), whole.take(order[size : 2 * size])
            both = whole.take(order[: 2 * size])
            models = [TopicModel(TOPICS).fit(x.texts, embeddings=x.vectors) for x in halves]
            topics = [model.transform(both.texts, both.vectors).argmax(1) for model in models]
            overlaps = jaccard(*topics, TOPICS)
            claimed += [x for model in models for x in model.topics()["support"]]
            came_back += [*(overlaps.max(1) >= FOUND), *(overlaps.max(0) >= FOUND)]
    pairs = np.column_stack([claimed, came_back])
    edges = (0.25, 0.5, 0.75, 1.0)
    bins = np.digitize(claimed, edges, right=True)
    rows = [(edges[n], (bins == n).sum(), *pairs[bins == n].mean(0)) for n in np.unique(bins)]
    print_table(["support up to", "topics", "mean support", "came back"], rows)


def parents(data_dir: Path, corpora: list[str] | None) -> None:
    """The topics and parents that `n_topics="auto"` chooses, against the labels."""
    rows = []
    for name in corpora or ("agnews", "snippets"):
        data = read_corpus(data_dir, name)
        details = TopicModel("auto").fit(data.texts, embeddings=data.vectors).details()
        row: list[object] = [name, len(set(data.labels))]
        for level in ("name", "parent"):
            found = details.get(level, details["name"]).factorize()[0]
            row += [found.max() + 1, metrics.alignment(found, data.labels)["nmi"]]
        rows.append(row)
    print_table(["corpus", "labels", "topics", "NMI", "parents", "NMI"], rows)


def dominant(data_dir: Path, corpora: list[str] | None) -> None:
    """One label with 95% of the texts, and three small ones."""
    rows = []
    usual = ("stackoverflow", "insurance", "reuters", "googlenews", "20newsgroups", "agnews")
    for name in corpora or usual:
        whole = read_corpus(data_dir, name)
        rng = np.random.default_rng(0)
        large, *small = (
            rng.permutation(np.flatnonzero(whole.labels == label))[:2000]
            for label, _ in Counter(whole.labels).most_common(4)
        )
        each = round(len(large) * 0.05 / 0.95 / 3)
        data = whole.take(rng.permutation(np.concatenate([large, *(x[:each] for x in small)])))
        topics = TopicModel(4).fit_transform(data.texts, embeddings=data.vectors).argmax(1)
        largest = np.bincount(topics).max() / len(topics)
        rows.append((name, len(topics), metrics.alignment(topics, data.labels)["ari"], largest))
    print_table(["corpus", "texts", "ARI", "largest topic"], rows)


def mixtures(data_dir: Path, corpora: list[str] | None) -> None:
    """How often two texts with different labels, joined, get their two topics as the top two."""
    rows = []
    for name in corpora or ("stackoverflow", "agnews", "banking77"):
        data = read_corpus(data_dir, name)
        pairs = np.random.default_rng(0).integers(len(data.texts), size=(500, 2))
        pairs = pairs[data.labels[pairs[:, 0]] != data.labels[pairs[:, 1]]]
        model = TopicModel(len(set(data.labels)), encoder=ENGLISH_ENCODER)
        own = model.fit_transform(data.texts, embeddings=data.vectors).argmax(1)[pairs]
        shares = model.transform([f"{data.texts[a]} {data.texts[b]}" for a, b in pairs])
        differ = own[:, 0] != own[:, 1]
        are_on_top = (np.sort(np.argsort(shares)[:, -2:]) == np.sort(own)).all(1)
        rows.append((name, are_on_top[differ].mean(), np.median(np.sort(shares)[differ, -2])))
    print_table(["corpus", "both on top", "the second topic's median share"], rows)


def names(data_dir: Path, corpora: list[str] | None) -> None:
    """The share of texts that lie nearest to their own topic's name, by another encoder."""
    from sentence_transformers import SentenceTransformer

    judge = SentenceTransformer(JUDGE)
    rows = []
    usual = ("banking77", "insurance", "agnews", "reuters", "stackoverflow", "snippets")
    for name in corpora or usual:
        whole = read_corpus(data_dir, name)
        data = whole.take(np.random.default_rng(0).permutation(len(whole.texts))[:4000])
        model = TopicModel(TOPICS).fit(data.texts, embeddings=data.vectors)
        given = model.topics()["name"].tolist()
        openings = judge.encode([x[:400] for x in data.texts[:400]], normalize_embeddings=True)
        nearest = (openings @ judge.encode(given, normalize_embeddings=True).T).argmax(1)
        share = np.mean(nearest == model.proportions_[:400].argmax(1))
        rows.append((name, share, "; ".join(given)))
    print_table(["corpus", "nearest to their own name", "names"], rows)


def main() -> None:
    studies = {x.__name__: x for x in (support, parents, dominant, mixtures, names)}
    asking = parser(__doc__)
    asking.add_argument("study", choices=list(studies))
    asking.add_argument("--corpora", nargs="+")
    arguments = asking.parse_args()
    studies[arguments.study](arguments.data_dir, arguments.corpora)


if __name__ == "__main__":
    main()
