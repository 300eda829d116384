"""How often findings are false, how often a real rise is found, and gadarian's treatment effect."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser, print_table

from rltm_jax import TopicModel
from rltm_jax.describe.comparisons import compare_periods
from rltm_jax.describe.periods import periods_of
from rltm_jax.describe.shares import CodedTexts
from rltm_jax.inference.assignment import Assignment
from rltm_jax.report.findings import findings

DOUBLINGS = {
    "in the middle of the year": np.repeat([1, 2], 6),
    "gradually": np.linspace(1, 2, 12),
    "in the last month": np.repeat([1, 2], [11, 1]),
}


def fit(
    data_dir: Path, vectors_dir: Path | None, name: str, n_topics: int
) -> tuple[TopicModel, pd.DataFrame]:
    table = pd.read_json(data_dir / f"{name}.jsonl.gz", lines=True, dtype=False)
    embeddings = np.load(vectors_dir / f"{name}.npy") if vectors_dir else None
    return TopicModel(n_topics).fit(table["text"], embeddings=embeddings), table


def count_false_findings(
    model: TopicModel, table: pd.DataFrame, n_shuffles: int, keeps_mix: bool
) -> int:
    """Shuffles in which the report states anything that is false by construction.

    With `keeps_mix`, dates are shuffled only within each company. Companies then still differ, and
    their mix still changes, but no topic has a trend.
    """
    rng = np.random.default_rng(0)
    dates = pd.to_datetime(table["date"])
    n_false = 0
    for _ in range(n_shuffles):
        if keeps_mix:
            times = dates.groupby(table["company"]).transform(rng.permutation)
            model.compare(time=times, group=table["company"])
        else:
            model.compare(time=rng.permutation(dates), group=rng.permutation(table["company"]))
        n_false += any(
            point.evidence
            for finding in findings(model.fitted_)
            if not keeps_mix or finding.heading.startswith(("What rose", "Where it changed"))
            for point in finding.points
        )
    return n_false


def count_found_rises(factors: np.ndarray) -> int:
    """Of 100 files of 5,000 texts in 20 topics. The first has 9%, spread by `factors` a month."""
    rng = np.random.default_rng(0)
    n_found = 0
    for _ in range(100):
        topics = rng.choice(20, 5000, p=[0.09] + [0.91 / 19] * 19)
        planted = rng.choice(12, 5000, p=factors / factors.sum())
        months = np.where(topics == 0, planted, rng.integers(0, 12, 5000))
        texts = CodedTexts.of(Assignment(np.eye(20)[topics]))
        n_found += compare_periods(texts, periods_of(1.0 * months), {}, 1)[0]["change"] == "rose"
    return n_found


def treatment_effects(model: TopicModel, table: pd.DataFrame) -> pd.DataFrame:
    effects = model.effects("treatment + pid_rep", table).query("term == 'treatment'")
    effects["words"] = model.topics(8)["words"].map(" ".join).to_numpy()
    return effects[["words", "estimate", "low", "high", "p", "n"]]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--vectors-dir", type=Path, help="holds NAME.npy, in place of the encoder")
    options.add_argument("--shuffles", type=int, default=200)
    arguments = options.parse_args()

    model, table = fit(arguments.data_dir, arguments.vectors_dir, "complaints", 20)
    # A weak topic carries no finding, and most are weak here, which would make this too easy.
    topics = [dataclasses.replace(topic, weak=False) for topic in model.fitted_.topics]
    model.fitted_ = model.fitted_.replace(topics=topics)
    rows = [
        (
            name,
            arguments.shuffles,
            count_false_findings(model, table, arguments.shuffles, keeps_mix),
        )
        for name, keeps_mix in (("dates and companies", False), ("dates within companies", True))
    ]
    print_table(["shuffled", "times", "with a false finding"], rows)

    found = [(name, count_found_rises(factors)) for name, factors in DOUBLINGS.items()]
    print_table(["a topic doubles", "found, of 100 times"], found)

    effects = treatment_effects(*fit(arguments.data_dir, arguments.vectors_dir, "gadarian", 3))
    print_table(list(effects), effects.itertuples(index=False))


if __name__ == "__main__":
    main()
