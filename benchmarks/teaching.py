"""Learning from answers, with a corpus's labels in place of the coder. See docs/teaching.md."""

import gzip
import json
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import parser, print_table, seconds
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from rltm_jax import TopicModel
from rltm_jax.embedding.vectors import Encoding, embed
from rltm_jax.inference.answers import inclusion_chances
from rltm_jax.revise.share_intervals import (
    binomial_interval,
    estimate_counts,
)
from rltm_jax.text.languages import ENGLISH_ENCODER

CORPORA = ("banking77", "stackoverflow", "agnews", "insurance", "reuters")
SIZE, TOPICS, FIRST, LATER, MARKS = 4000, 20, 100, 50, (100, 200, 400)


class Texts(NamedTuple):
    texts: list[str]
    vectors: np.ndarray
    codes: list[list[str]]

    def take(self, rows: Any) -> "Texts":
        return Texts(
            [self.texts[i] for i in rows], self.vectors[rows], [self.codes[i] for i in rows]
        )

    @property
    def labels(self) -> np.ndarray:
        return np.array([some[0] for some in self.codes])


def encode(texts: list[str]) -> np.ndarray:
    return embed(texts, ENGLISH_ENCODER, Encoding(precision=None))[0]


def read(data_dir: Path, name: str) -> Texts:
    with gzip.open(data_dir / f"{name}.jsonl.gz", "rt") as file:
        records = list(map(json.loads, file))
    texts, given = [x["text"] for x in records], data_dir / f"{name}.{ENGLISH_ENCODER}.npy"
    codes = [[f"code {y}" for y in x.get("codes") or [x["label"]]] for x in records]
    return Texts(texts, np.load(given).astype("f") if given.exists() else encode(texts), codes)


def divide(arguments: Namespace, name: str, seed: int) -> tuple[Texts, Texts]:
    """The texts to fit, and the rest."""
    whole = read(arguments.data_dir, name)
    rows = np.random.default_rng(seed).permutation(len(whole.texts))
    rest = np.s_[: len(rows) // 10] if name == "anes_parties" else np.s_[SIZE:]
    return whole.take(np.setdiff1d(rows, rows[rest])), whole.take(rows[rest])


def fitted(arguments: Namespace, name: str, seed: int, own: Texts, k: int = TOPICS) -> TopicModel:
    path = arguments.out / (f"{name}-{seed}" + f"-{k}" * (k != TOPICS))
    if not path.exists():
        TopicModel(k, seed=seed).fit(own.texts, embeddings=own.vectors).save(path)
    return TopicModel.load(path)


def teach_in_rounds(model: TopicModel, own: Texts) -> Iterator[TopicModel]:
    """The model at each of the marks."""
    for n_answers in range(FIRST, MARKS[-1] + 1, LATER):
        rows = model.ask(own.texts, own.vectors, FIRST if n_answers == FIRST else LATER)["row"]
        codes = {row: own.codes[row] for row in rows}
        model = model.teach(own.texts, codes, own.vectors)
        if n_answers in MARKS:
            yield model


def regress_in_rounds(own: Texts, seed: int, by_margin: bool) -> Iterator[np.ndarray]:
    """Logistic regression's label for each text, at each of the marks."""
    order, labels = np.random.default_rng(seed).permutation(len(own.texts)), own.labels
    asked = order[:FIRST]
    while len(asked) <= MARKS[-1]:
        model = LogisticRegression(C=100, max_iter=200).fit(own.vectors[asked], labels[asked])
        chances = model.predict_proba(own.vectors)
        if len(asked) in MARKS:
            found = model.classes_[chances.argmax(1)]
            found[asked] = labels[asked]
            yield found
        order = np.argsort(np.diff(np.sort(chances)[:, -2:])[:, 0]) if by_margin else order
        asked = np.r_[asked, order[~np.isin(order, asked)][:LATER]]


def accuracy(arguments: Namespace) -> None:
    """Over all texts, the answered ones included."""
    table = []
    for name in arguments.corpora:
        runs = []
        for seed in arguments.seeds:
            own = divide(arguments, name, seed)[0]
            taught = teach_in_rounds(fitted(arguments, name, seed, own), own)
            found = [x.details()["name"].to_numpy() for x in taught]
            if not arguments.ours_only:
                found += [*regress_in_rounds(own, seed, False), *regress_in_rounds(own, seed, True)]
            runs.append([np.mean(x == own.labels) for x in found])
        table.append(np.mean(runs, 0).reshape(-1, len(MARKS)))
    rows = zip([*arguments.corpora, "mean"], [*table, np.mean(table, 0)], strict=True)
    print_table(
        ["corpus", "teach", "regression, random", "regression, least margin"],
        [(name, *(" ".join(f"{x:.3f}" for x in some) for some in row)) for name, row in rows],
    )


def several(arguments: Namespace) -> None:
    """F1 by text on a held-out tenth of the ANES answers."""
    table = []
    for seed in arguments.seeds:
        own, rest = divide(arguments, "anes_parties", seed)

        def score(found: Any, rest: Texts = rest) -> float:
            pairs = zip(map(set, found), map(set, rest.codes), strict=True)
            return float(np.mean([2 * len(a & b) / (len(a) + len(b)) for a, b in pairs]))

        *_, some = teach_in_rounds(fitted(arguments, "anes_parties", seed, own), own)
        every = some.teach(own.texts, own.codes, own.vectors)
        cells = (x.details(rest.texts, rest.vectors)["codes"].fillna("") for x in (some, every))
        table.append([score(x.str.split("; ")) for x in cells])
        rows = np.random.default_rng(seed).permutation(len(own.texts))
        if not arguments.ours_only:
            table[-1] += [
                score(regress_codes(own.take(x), rest)) for x in (rows[: MARKS[-1]], rows)
            ]
    header = ["teach, 400", "teach, all", "regression, 400", "regression, all"]
    print_table(header, [np.mean(table, 0).tolist()])


def regress_codes(own: Texts, rest: Texts) -> list[tuple[str, ...]]:
    """A regression a code, on embeddings and words. A text gets its best, and any above 0.3."""
    words, codes = TfidfVectorizer(sublinear_tf=True).fit(own.texts), MultiLabelBinarizer()
    known, new = (sparse.hstack([x.vectors, words.transform(x.texts)]).tocsr() for x in (own, rest))
    model = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear"))
    chances = model.fit(known, codes.fit_transform(own.codes)).predict_proba(new)
    return codes.inverse_transform((chances > 0.3) | (chances == chances.max(1, keepdims=True)))


def second(arguments: Namespace) -> None:
    """How often a fit without answers lists a second topic, for texts that it has not seen."""
    table = []
    for name, k in (("banking77", 20), ("banking77", 77), ("stackoverflow", 20), ("agnews", 20)):
        own, rest = divide(arguments, name, arguments.seeds[0])
        model, rest = (
            fitted(arguments, name, arguments.seeds[0], own, k),
            rest.take(range(1000, 2000)),
        )
        singles = model.details(rest.texts, rest.vectors)
        pairs = [(a, a + 1) for a in range(0, 1000, 2) if rest.codes[a] != rest.codes[a + 1]]
        joined = [f"{rest.texts[a]} {rest.texts[b]}" for a, b in pairs]
        listed = model.details(joined, encode(joined))["codes"].str.split("; ")
        both = [{*x} == {*singles["name"][list(y)]} for x, y in zip(listed, pairs, strict=True)]
        found = (
            listed.str.len() > 1,
            (listed.str.len() > 1) & np.array(both),
            singles["codes"].str.contains(";"),
        )
        table.append((name, k, *(float(x.mean()) for x in found)))
    print_table(["corpus", "topics", "pairs", "pairs, both right", "single texts"], table)


def corrections(arguments: Namespace) -> None:
    """Three texts go to the topic that most of their label has."""
    table = []
    for name in arguments.corpora:
        own = divide(arguments, name, seed := arguments.seeds[0])[0]
        model, labels = fitted(arguments, name, seed, own), own.labels
        before = model.transform(own.texts, own.vectors).argmax(1)
        homes = {x: np.bincount(before[labels == x]).argmax() for x in set(labels)}
        right, runs = np.array([homes[x] for x in labels]), []
        for draw in range(3):
            rows = np.random.default_rng(draw).choice(np.flatnonzero(before != right), 3, False)
            codes = {row: right[row] for row in rows}
            after = model.teach(own.texts, codes, own.vectors).proportions_.argmax(1)
            moved = np.setdiff1d(np.flatnonzero(after != before), rows)
            mended, spoilt = ((x == right)[moved].sum() for x in (after, before))
            runs.append((len(moved) / len(before), mended, spoilt))
        table.append((name, float(np.max(runs, 0)[0]), *np.mean(runs, 0).tolist()[1:]))
    print_table(["corpus", "others moved, at most", "mended", "spoilt"], table)


def intervals(_: Namespace) -> None:
    """5,000 rows, and a model that finds a code as often as it is right about it."""
    rng, table, n_rows, n_draws = np.random.default_rng(0), [], 5000, 2000
    for n in (100, 400):
        chances = inclusion_chances(np.ones(n_rows, int), n)[:n]
        for share in (0.002, 0.01, 0.05, 0.3):
            for recall in (0.95, 0.8, 0.4):
                n_true = round(share * n_rows)
                n_wrong = round((1 - recall) * n_true)
                sizes = [n_true - n_wrong, n_wrong, n_wrong, n_rows - n_true - n_wrong]
                drawn = rng.multivariate_hypergeometric(sizes, n, n_draws)
                drawn, times = np.unique(drawn, axis=0, return_counts=True)
                kinds = (np.arange(n)[:, None, None] >= drawn.cumsum(1)).sum(2)
                predicted, truth = kinds % 2 == 0, kinds < 2
                unseen = n_true - predicted.sum(0), n_rows - n
                ends = estimate_counts(predicted, truth, np.ones(n), chances, *unseen)[1:]
                low, high = ends + truth.sum(0)
                alone = binomial_interval(truth.sum(0), np.full(len(drawn), n))
                held = times @ ((low <= n_true + 1e-6) & (n_true - 1e-6 <= high)) / n_draws
                ratio = times @ (high - low) / n_rows / (times @ (alone[1] - alone[0]))
                table.append((n, share, recall, float(held), float(ratio)))
    print_table(["sample", "share", "recall", "held", "width over the sample's own"], table)


def speed(arguments: Namespace) -> None:
    """On the 10,003 Banking77 queries, with every program compiled before."""
    own, model = read(arguments.data_dir, "banking77"), TopicModel(TOPICS)
    fits = [seconds(lambda: model.fit(own.texts, embeddings=own.vectors)) for _ in range(2)]
    rounds, rows = [], model.ask(own.texts, own.vectors)["row"]
    for _ in range(4):
        started = time.perf_counter()
        model = model.teach(own.texts, {row: own.codes[row] for row in rows}, own.vectors)
        rows = model.ask(own.texts, own.vectors)["row"]
        rounds.append(time.perf_counter() - started)
    figures = fits[-1], float(np.median(rounds[1:]))
    print_table(["fit, s", "round, s", "ratio"], [(*figures, figures[1] / figures[0])])


PARTS: dict[str, Callable[[Namespace], None]] = {
    x.__name__: x for x in (accuracy, several, second, corrections, intervals, speed)
}


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    asking.add_argument("--corpora", nargs="+", default=CORPORA)
    asking.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    asking.add_argument("--ours-only", action="store_true", help="leave the regressions out")
    asking.add_argument("--out", type=Path, required=True, help="fits here are reused")
    arguments = asking.parse_args()
    for name in arguments.parts:
        PARTS[name](arguments)


if __name__ == "__main__":
    main()
