"""Teaching, audits, updates and known themes, with a corpus's labels in place of a person.

docs/revising.md has the figures. The data folder holds NAME.jsonl.gz for each corpus, and any
NAME.all-MiniLM-L6-v2.npy beside it spares the embedding.
"""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import Texts, parser, print_table, read_corpus, seconds
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from rltm_jax import TopicModel
from rltm_jax.inference.answers import inclusion_chances
from rltm_jax.revise.audit import binomial_interval, estimate_counts
from rltm_jax.text.languages import ENGLISH_ENCODER

CORPORA = ("banking77", "stackoverflow", "agnews", "insurance", "reuters")
SIZE, TOPICS = 4000, 20
FIRST, LATER = 100, 50  # questions in a round
MARKS = (100, 200, 400)  # answers, at which the accuracy is taken
MONTH_TOPICS = {"banking77": 20, "clinc150": 40}
LEFT_OUT = {
    "banking77": {
        "identity": "verify_my_identity why_verify_identity unable_to_verify_identity",
        "exchange": "exchange_rate exchange_charge exchange_via_app "
        "card_payment_wrong_exchange_rate wrong_exchange_rate_for_cash_withdrawal",
        "PIN": "change_pin pin_blocked get_physical_card",
        "virtual cards": "getting_virtual_card virtual_card_not_working "
        "get_disposable_virtual_card disposable_card_limits",
        "refunds": "request_refund Refund_not_showing_up",
        "delivery": "card_arrival card_delivery_estimate",
    },
    "clinc150": {
        "oil and tyres": "oil_change_how oil_change_when tire_pressure tire_change",
        "time off": "pto_request pto_balance pto_used pto_request_status",
        "reservations": "restaurant_reservation confirm_reservation cancel_reservation "
        "accept_reservations",
        "music": "play_music next_song what_song update_playlist",
    },
}
# A language model wrote the descriptions, from the intents' names.
THEMES: list[tuple[str, dict[str, str]]] = [
    (
        "banking77",
        {
            "card_arrival": "Card delivery: my new card has not arrived yet",
            "change_pin": "Changing the PIN: how to set a new PIN",
            "terminate_account": "Closing an account: the customer wants to delete their account",
            "exchange_rate": "Exchange rates: which rates are used and where they come from",
            "transaction_charged_twice": "Double charges: the same payment was taken twice",
        },
    ),
    (
        "banking77",
        {
            "pending_transfer": "Pending transfers: a transfer is still shown as pending",
            "card_swallowed": "Swallowed cards: the cash machine kept the card",
            "edit_personal_details": "Personal details: changing a name or an address",
            "country_support": "Countries: where the service is available",
            "declined_card_payment": "Declined payments: a card payment was refused in a shop",
        },
    ),
    (
        "clinc150",
        {
            "weather": "Weather: forecasts, rain and temperature",
            "credit_score": "Credit score: what my credit score is",
            "book_hotel": "Hotels: booking a room",
            "tell_joke": "Jokes: asking for something funny",
            "calories": "Calories: how many calories a food has",
        },
    ),
]
ABSENT = {"Football": "matches, goals and players", "Gardening": "plants, soil and watering"}


def divide(arguments: Namespace, name: str, seed: int) -> tuple[Texts, Texts]:
    """The texts to fit, and the rest."""
    whole = read_corpus(arguments.data_dir, name)
    rows = np.random.default_rng(seed).permutation(len(whole.texts))
    rest = np.s_[: len(rows) // 10] if name == "anes_parties" else np.s_[SIZE:]
    return whole.take(np.setdiff1d(rows, rows[rest])), whole.take(rows[rest])


def fitted(arguments: Namespace, name: str, seed: int, own: Texts, k: int = TOPICS) -> TopicModel:
    path = arguments.out / f"{name}-{seed}-{k}"
    if not path.exists():
        TopicModel(k, seed=seed, encoder=ENGLISH_ENCODER).fit(
            own.texts, embeddings=own.vectors
        ).save(path)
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
    order = np.random.default_rng(seed).permutation(len(own.texts))
    labels = own.labels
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
    words = TfidfVectorizer(sublinear_tf=True).fit(own.texts)
    codes = MultiLabelBinarizer()
    known, new = (sparse.hstack([x.vectors, words.transform(x.texts)]).tocsr() for x in (own, rest))
    model = OneVsRestClassifier(LogisticRegression(C=10, solver="liblinear"))
    chances = model.fit(known, codes.fit_transform(own.codes)).predict_proba(new)
    return codes.inverse_transform((chances > 0.3) | (chances == chances.max(1, keepdims=True)))


def second(arguments: Namespace) -> None:
    """How often a fit without answers lists a second topic, for texts that it has not seen."""
    table = []
    for name, k in (("banking77", 20), ("banking77", 77), ("stackoverflow", 20), ("agnews", 20)):
        own, rest = divide(arguments, name, arguments.seeds[0])
        model = fitted(arguments, name, arguments.seeds[0], own, k)
        rest = rest.take(range(1000, 2000))
        singles = model.details(rest.texts, rest.vectors)
        pairs = [(a, a + 1) for a in range(0, 1000, 2) if rest.codes[a] != rest.codes[a + 1]]
        joined = [f"{rest.texts[a]} {rest.texts[b]}" for a, b in pairs]
        listed = model.details(joined)["codes"].str.split("; ")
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
        model = fitted(arguments, name, seed, own)
        labels = own.labels
        before = model.transform(own.texts, own.vectors).argmax(1)
        homes = {x: np.bincount(before[labels == x]).argmax() for x in set(labels)}
        right = np.array([homes[x] for x in labels])
        runs = []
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
    rng = np.random.default_rng(0)
    n_rows, n_draws = 5000, 2000
    table = []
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


def months(arguments: Namespace) -> None:
    """Two random months, of which the first lacks a few related intents."""
    table = []
    for name, choices in LEFT_OUT.items():
        whole = read_corpus(arguments.data_dir, name)
        is_first = np.random.default_rng(1).random(len(whole.texts)) < 0.5
        second = whole.take(np.flatnonzero(~is_first))
        k = MONTH_TOPICS[name]
        for theme, intents in choices.items():
            labels = [f"code {intent}" for intent in intents.split()]
            first = whole.take(np.flatnonzero(is_first & ~np.isin(whole.labels, labels)))
            model = fitted(arguments, f"{name} without {theme}", 0, first, k)
            before = model.details(second.texts, second.vectors)
            after = model.update(second.texts, second.vectors).proportions_.argmax(1)
            is_new = np.isin(second.labels, labels)
            is_unfit = ~before["fits"].to_numpy(bool)
            is_kept = after == before["topic"].to_numpy(int)
            found = (is_unfit[is_new], is_unfit[~is_new], after[is_new] >= k, is_kept[~is_new])
            table.append((name, theme, *map(np.mean, found)))
    header = ["corpus", "left out", "flagged", "others flagged", "in new topics", "others kept"]
    print_table(header, table)


def year(arguments: Namespace) -> None:
    """NMI after twelve updates, each a random thirteenth of the corpus."""
    table = []
    for name, k in MONTH_TOPICS.items():
        whole = read_corpus(arguments.data_dir, name)
        rows = np.random.default_rng(1).permutation(len(whole.texts))
        first, *later = map(whole.take, np.array_split(rows, 13))
        model = start = fitted(arguments, f"{name} at first", 0, first, k)
        for part in later:
            model = model.update(part.texts, part.vectors)
        models = (start, model, fitted(arguments, f"{name} whole", 0, whole, k))
        topics = (x.transform(whole.texts, whole.vectors).argmax(1) for x in models)
        scores = [normalized_mutual_info_score(whole.labels, x) for x in topics]
        table.append((name, k, len(model.topics()) - k, *scores))
    print_table(["corpus", "topics", "added", "first fit", "updated", "one fit"], table)


def themes(arguments: Namespace) -> None:
    """Mean F1 of five described intents, and of a plain fit's best matches to them."""
    table = []
    for name, lines in THEMES:
        whole = read_corpus(arguments.data_dir, name)
        given = dict(line.split(": ") for line in lines.values())
        model = TopicModel(TOPICS, encoder=ENGLISH_ENCODER, themes=given | ABSENT)
        names = model.fit(whole.texts, embeddings=whole.vectors).details()["name"].to_numpy(str)
        plain = fitted(arguments, f"{name} whole", 0, whole)
        topics = plain.transform(whole.texts, whole.vectors).argmax(1)
        truths = [whole.labels == f"code {intent}" for intent in lines]
        seeded = [f1_score(truth, names == x) for truth, x in zip(truths, given, strict=True)]
        matched = [max(f1_score(truth, topics == k) for k in range(TOPICS)) for truth in truths]
        absent = [x["name"] for x in model.fitted_.overview.themes or () if x["absent"]]
        table.append((name, np.mean(seeded), np.mean(matched), ", ".join(absent)))
    print_table(["corpus", "as themes", "plain fit", "reported absent"], table)


def speed(arguments: Namespace) -> None:
    """On the 10,003 Banking77 queries, with every program compiled before."""
    own = read_corpus(arguments.data_dir, "banking77")
    model = TopicModel(TOPICS)
    fits = [seconds(lambda: model.fit(own.texts, embeddings=own.vectors)) for _ in range(2)]
    rows = model.ask(own.texts, own.vectors)["row"]
    rounds = []
    for _ in range(4):
        started = time.perf_counter()
        model = model.teach(own.texts, {row: own.codes[row] for row in rows}, own.vectors)
        rows = model.ask(own.texts, own.vectors)["row"]
        rounds.append(time.perf_counter() - started)
    figures = fits[-1], float(np.median(rounds[1:]))
    print_table(["fit, s", "round, s", "ratio"], [(*figures, figures[1] / figures[0])])


PARTS: dict[str, Callable[[Namespace], None]] = {
    x.__name__: x
    for x in (accuracy, several, second, corrections, intervals, months, year, themes, speed)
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
