"""Measures what follows a fit: fits, update, themes, trends, the speed of edits, and export.

    python benchmarks/refining.py --data-dir DIR [months] [year] [themes] [trends] [speed] [export]

DIR holds banking77.jsonl.gz and clinc150.jsonl.gz, and any NAME.all-MiniLM-L6-v2.npy beside them.
"""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import parser, print_table
from sklearn.metrics import normalized_mutual_info_score

from rltm_jax import TopicModel
from rltm_jax.embedding.vectors import Encoding, embed
from rltm_jax.text.languages import ENGLISH_ENCODER

TOPICS = {"banking77": 20, "clinc150": 40}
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


@functools.cache
def corpus(data_dir: Path, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    table = pd.read_json(data_dir / f"{name}.jsonl.gz", lines=True)
    stored = data_dir / f"{name}.{ENGLISH_ENCODER}.npy"
    how = Encoding(precision=None)
    vectors = (
        np.load(stored) if stored.exists() else embed(list(table["text"]), ENGLISH_ENCODER, how)[0]
    )
    return table["text"].to_numpy(), table["label"].to_numpy(), vectors


@functools.cache
def fit_of_all(data_dir: Path, name: str, n_topics: int) -> TopicModel:
    texts, _, vectors = corpus(data_dir, name)
    return fit(n_topics, texts, vectors)


def fit(n_topics: int, texts: np.ndarray, vectors: np.ndarray, **options: Any) -> TopicModel:
    return TopicModel(n_topics, encoder=ENGLISH_ENCODER, **options).fit(texts, embeddings=vectors)


def months(data_dir: Path) -> None:
    rows = []
    for name, choices in LEFT_OUT.items():
        texts, labels, vectors = corpus(data_dir, name)
        is_first = np.random.default_rng(1).random(len(texts)) < 0.5
        second = texts[~is_first], vectors[~is_first]
        for theme, intents in choices.items():
            is_new, n_topics = np.isin(labels, intents.split()), TOPICS[name]
            model = fit(n_topics, texts[is_first & ~is_new], vectors[is_first & ~is_new])
            before, later, is_new = model.details(*second), model.update(*second), is_new[~is_first]
            unfit, topics = ~before["fits"].to_numpy(bool), later.proportions_.argmax(1)
            names = [x.topics()["name"].tolist() for x in (model, later)]
            flagged = unfit[is_new].mean(), unfit[~is_new].mean()
            landed, kept = (topics >= n_topics)[is_new], (topics == before["topic"])[~is_new]
            added = len(names[1]) - n_topics, names[1][:n_topics] == names[0]
            rows.append((name, theme, *flagged, landed.mean(), kept.mean(), *added))
    header = "corpus, left out, flagged, others flagged, in new topics, others kept, added, names"
    print_table(header.split(", "), rows)


def year(data_dir: Path) -> None:
    rows = []
    for name, n_topics in (("banking77", 20), ("banking77", 77), ("clinc150", 40)):
        texts, labels, vectors = corpus(data_dir, name)
        parts = np.array_split(np.random.default_rng(1).permutation(len(texts)), 13)
        model = first = fit(n_topics, texts[parts[0]], vectors[parts[0]])
        for part in parts[1:]:
            model = model.update(texts[part], vectors[part])
        scores = [
            normalized_mutual_info_score(labels, x.transform(texts, vectors).argmax(1))
            for x in (first, model, fit_of_all(data_dir, name, n_topics))
        ]
        rows.append((name, n_topics, len(model.topics()) - n_topics, *scores))
    print_table(("corpus", "K", "added", "NMI of the first fit", "updated", "one fit"), rows)


def themes(data_dir: Path) -> None:
    def f1(found: np.ndarray, true: np.ndarray) -> float:
        return 2 * (found & true).sum() / (found.sum() + true.sum())

    rows = []
    for name, lines in THEMES:
        texts, labels, vectors = corpus(data_dir, name)
        given = dict(line.split(": ") for line in lines.values())
        model = fit(20, texts, vectors, themes=given | ABSENT)
        names, free = model.details()["name"], fit_of_all(data_dir, name, 20).proportions_.argmax(1)
        seeded = [f1(names == x, labels == y) for x, y in zip(given, lines, strict=True)]
        unseeded = [max(f1(free == k, labels == y) for k in range(20)) for y in lines]
        absent = [x["name"] for x in model.fitted_.overview.themes if x["absent"]]
        rows.append((name, np.mean(seeded), np.mean(unseeded), ", ".join(absent)))
    print_table(("corpus", "mean F1, seeded", "unseeded", "reported absent"), rows)


def trends(data_dir: Path) -> None:
    texts, _, vectors = corpus(data_dir, "banking77")
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(texts))[:5000]
    model = fit(20, texts[rows], vectors[rows])
    topic = int((model.topics()["size"] - 500).abs().idxmin())
    is_in, dates = (
        model.proportions_.argmax(1) == topic,
        np.arange("2024-01", "2025-01", dtype="M8[M]"),
    )

    def changes(factors: np.ndarray) -> pd.Series:
        """With dates at which the topic's share is in proportion to these factors."""
        shares = is_in.mean() * factors / factors.mean()
        times = (rng.choice(dates, len(rows), p=x / x.sum()) for x in (shares, 1 - shares))
        return model.compare(time=np.where(is_in, *times)).trends()["change"]

    found = [("shuffled: any claim", sum(changes(np.ones(12)).notna().any() for _ in range(100)))]
    for shape, factors in (
        ("from the middle", np.repeat([1, 2], 6)),
        ("in the last month", np.repeat([1, 2], [11, 1])),
        ("gradually", np.linspace(1, 2, 12)),
    ):
        found.append(
            (f"doubled {shape}", sum(changes(factors)[topic] == "rose" for _ in range(100)))
        )
    print_table((f"dates (a topic of {is_in.mean():.1%})", "of 100"), found)


def command(*arguments: Any) -> tuple[float, float]:
    """CPU seconds, and peak memory in GB."""
    line = [sys.executable, "-m", "rltm_jax", *map(str, arguments), "--quiet"]
    child = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def write_input(data_dir: Path, folder: Path, n_rows: int) -> list[Any]:
    texts, labels, vectors = corpus(data_dir, "banking77")
    rows = np.arange(n_rows)
    dates = np.datetime64("2024-01-01") + rows % 366
    columns = {"id": rows, "date": dates, "team": rows % 5, "intent": labels[rows % len(texts)]}
    table = pd.DataFrame(columns | {"text": texts[rows % len(texts)]})
    table.to_csv(folder / "in.csv", index=False)
    np.save(folder / "in.npy", vectors[rows % len(texts)])
    return [folder / "in.csv", "--embeddings", folder / "in.npy"]


def fit_command(data_dir: Path, folder: Path) -> tuple[list[Any], float]:
    source = write_input(data_dir, folder, 10_003)
    flags = ["--id-column", "id", "--time-column", "date", "--group-column", "team", "--overwrite"]
    return source, command(
        "fit", *source, *flags, "--encoder", ENGLISH_ENCODER, "--out", folder / "run"
    )[0]


def speed(data_dir: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        run, out = Path(name, "run"), ("--out", Path(name, "edited"), "--overwrite")
        source, first = fit_command(data_dir, Path(name))
        query = f"my card has not come in {os.getpid()} days"  # which no cache holds
        rows = [("fit", first), ("fit, compiled before", fit_command(data_dir, Path(name))[1])]
        for what, arguments in (
            ("merge", ("edit", run, "--merge", "4,5", *out)),
            ("drop", ("edit", run, "--drop", "7", *out)),
            ("search, a new query", ("search", run, query)),
            ("search, that query again", ("search", run, query)),
        ):
            rows.append((what, command(*arguments, "--input", *source)[0]))
    print_table(("command", "CPU seconds"), rows)


def export(data_dir: Path) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        fit_command(data_dir, folder := Path(name))
        for n_rows in (25_000, 50_000, 100_000):
            source, out = write_input(data_dir, folder, n_rows), folder / f"{n_rows}.xlsx"
            rows.append(
                (n_rows, *command("export", folder / "run", "--input", *source, "--out", out))
            )
    print_table(("rows", "CPU seconds", "peak GB"), rows)


if __name__ == "__main__":
    # The commands come first: a child's peak memory starts from its parent's.
    measures = {x.__name__: x for x in (export, speed, months, year, themes, trends)}
    arguments = parser(__doc__)
    arguments.add_argument("which", nargs="*", default=list(measures), help=", ".join(measures))
    given = arguments.parse_args()
    for which in given.which:
        measures[which](given.data_dir)
