"""How far the default's topics can be relied on, beyond their agreement with labels."""

import itertools
import time
from collections import Counter
from pathlib import Path

import numpy as np
from common import LABELLED, WHOLE_DOCUMENTS, parser, print_table, read_corpus
from sklearn.metrics import adjusted_mutual_info_score

from rltm_jax import TopicModel, metrics
from rltm_jax.clustering.support import FOUND, jaccard, shared_documents
from rltm_jax.text.languages import ENGLISH_ENCODER

TOPICS = 20
# For support: the corpus, each sample's size, the topics (None if they are chosen), and a seed.
SAMPLES = [
    *((name, 500, 20, 1) for name in ("reuters", "complaints")),
    *((x, n, 20, 1) for x in ("stackoverflow", "snippets", "banking77") for n in (500, 3000)),
    ("reuters", 1192, 20, 1),
    ("complaints", 766, 20, 1),
    *((name, 1000, 20, 6) for name in ("20newsgroups", "ohsumed", "tweets", "googlenews")),
    ("clinc150", 1000, 20, 6),
    *((name, 1000, 8, 6) for name in ("agnews", "insurance")),
    *((name, 1000, None, 6) for name in ("20newsgroups", "tweets", "stackoverflow")),
    *((name, 1000, None, 6) for name in ("reuters", "banking77")),
    ("complaints", 760, None, 6),
    *((name, 5000, None, 6) for name in ("20newsgroups", "snippets", "banking77")),
]
ONE_IN = (2000, 5000, 10_000, 20_000)
JUDGE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def first_run(data_dir: Path, corpora: list[str] | None) -> None:
    """A fit with no flags, of each corpus whole and cut to 500 texts."""
    rows = []
    for name in corpora or LABELLED:
        whole = read_corpus(data_dir, name)
        few = np.sort(np.random.default_rng(0).permutation(len(whole.texts))[:500])
        for data in (whole, whole.take(few)):
            given = None if name in WHOLE_DOCUMENTS else data.vectors
            model = TopicModel().fit(data.texts, embeddings=given)
            table = model.topics()
            details = model.details()
            of_topics, of_parents = (
                adjusted_mutual_info_score(data.labels, details[level].factorize()[0])
                for level in ("name", "parent" if "parent" in details else "name")
            )
            sound = table["share"][~table["weak"]].sum()
            row = name, len(data.texts), len(table), table["size"].min(), sound, of_topics
            rows.append((*row, table["parent"].nunique(), of_parents))
    header = ["corpus", "texts", "topics", "smallest", "not weak", "AMI", "parents", "their AMI"]
    print_table(header, rows)


def support(data_dir: Path, corpora: list[str] | None) -> None:
    """Whether a topic's support is the chance that it comes back from other texts of its source."""
    claimed = []
    came_back = []
    for name, size, n_topics, seed in SAMPLES:
        if corpora and name not in corpora:
            continue
        whole = read_corpus(data_dir, name)
        order = np.random.default_rng(seed).permutation(len(whole.texts))
        halves = whole.take(order[:size]), whole.take(order[size : 2 * size])
        both = whole.take(order[: 2 * size])
        models = [TopicModel(n_topics).fit(x.texts, embeddings=x.vectors) for x in halves]
        found = [x.transform(both.texts, both.vectors).argmax(1) for x in models]
        for model, own, other in zip(models, found, found[::-1], strict=True):
            table = model.topics()
            claimed += table["support"].tolist()
            came_back += list(jaccard(shared_documents(own, other, len(table))).max(1) >= FOUND)
    pairs = np.column_stack([claimed, came_back])
    edges = (0.25, 0.5, 0.75, 1.0)
    bins = np.digitize(claimed, edges, right=True)
    rows = [(edges[n], (bins == n).sum(), *pairs[bins == n].mean(0)) for n in np.unique(bins)]
    print_table(["support up to", "topics", "mean support", "came back"], rows)


def rare(data_dir: Path, corpora: list[str] | None) -> None:
    """A million made-up texts on 30 themes, and on further ones that few of them have."""
    rng = np.random.default_rng(0)
    n_texts = 1_000_000
    shares = np.repeat(1 / np.array(ONE_IN), 3)
    common = 1 / np.arange(3, 33)
    shares = np.r_[shares, (1 - shares.sum()) * common / common.sum()]
    labels = rng.choice(len(shares), n_texts, p=shares)
    words = np.array(["".join(x) for x in itertools.product("bdfgklmnprtvz", "aeiou", repeat=2)])
    own = 40 * labels[:, None] + rng.integers(40, size=(n_texts, 4))
    general = rng.integers(40 * len(shares), len(words), size=(n_texts, 6))
    texts = [" ".join(row) for row in words[np.hstack([own, general])].tolist()]
    # Two texts of a theme have a cosine of 0.3, as two posts of a newsgroup do at best.
    vectors = 1.5 * rng.standard_normal((n_texts, 128), np.float32)
    vectors += rng.standard_normal((len(shares), 128), np.float32)[labels]
    rows = []
    for n_topics in (len(shares), None):
        started = time.perf_counter()
        found = TopicModel(n_topics).fit_transform(texts, embeddings=vectors).argmax(1)
        taken = time.perf_counter() - started
        best = jaccard(shared_documents(labels, found, len(shares))).max(1)
        n_found = (best[: 3 * len(ONE_IN)].reshape(-1, 3) >= FOUND).sum(1)
        rows.append((n_topics or f"{found.max() + 1}, chosen", taken, *n_found))
    print_table(["topics", "s", *(f"found, of three themes of 1 in {n:,}" for n in ONE_IN)], rows)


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
    studies = {x.__name__: x for x in (first_run, support, rare, dominant, mixtures, names)}
    asking = parser(__doc__)
    asking.add_argument("study", choices=list(studies))
    asking.add_argument("--corpora", nargs="+")
    arguments = asking.parse_args()
    studies[arguments.study](arguments.data_dir, arguments.corpora)


if __name__ == "__main__":
    main()
