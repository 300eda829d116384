"""How often shuffled columns give a finding, and the effect of gadarian's treatment."""

from pathlib import Path

import numpy as np
import pandas as pd
from common import parser, print_table

from rltm_jax import TopicModel
from rltm_jax.report.findings import findings


def fit(
    data_dir: Path, vectors_dir: Path | None, name: str, n_topics: int
) -> tuple[TopicModel, pd.DataFrame]:
    table = pd.read_json(data_dir / f"{name}.jsonl.gz", lines=True, dtype=False)
    embeddings = np.load(vectors_dir / f"{name}.npy") if vectors_dir else None
    return TopicModel(n_topics).fit(table["text"], embeddings=embeddings), table


def has_claim(model: TopicModel) -> bool:
    """Whether the report would state any trend, difference or change in the mix."""
    return any(point.evidence for finding in findings(model.fitted_) for point in finding.points)


def count_false_findings(model: TopicModel, table: pd.DataFrame, n_shuffles: int) -> int:
    rng = np.random.default_rng(0)
    dates = pd.to_datetime(table["date"]).to_numpy()
    companies = table["company"].to_numpy()
    return sum(
        has_claim(model.compare(time=rng.permutation(dates), group=rng.permutation(companies)))
        for _ in range(n_shuffles)
    )


def treatment_effects(model: TopicModel, table: pd.DataFrame) -> pd.DataFrame:
    effects = model.effects("treatment + pid_rep", table).query("term == 'treatment'")
    effects["words"] = model.topics(8)["words"].map(" ".join).to_numpy()
    return effects[["words", "estimate", "low", "high", "p", "n"]]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--vectors-dir", type=Path, help="holds NAME.npy, in place of the encoder")
    options.add_argument("--shuffles", type=int, default=300)
    arguments = options.parse_args()

    model, table = fit(arguments.data_dir, arguments.vectors_dir, "complaints", 20)
    n_false = count_false_findings(model, table, arguments.shuffles)
    print_table(["shuffles of complaints", "with a finding"], [(arguments.shuffles, n_false)])

    effects = treatment_effects(*fit(arguments.data_dir, arguments.vectors_dir, "gadarian", 3))
    print_table(list(effects), effects.itertuples(index=False))


if __name__ == "__main__":
    main()
