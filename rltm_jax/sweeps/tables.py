"""Means over seeds with 90% intervals, beside the paper's figures."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rltm_jax.config import spell
from rltm_jax.scores.intervals import mean_interval
from rltm_jax.sweeps.grid import Point
from rltm_jax.sweeps.typesetting import Table

TITLES = {
    "npmi": "NPMI",
    "npmi_strict": "strict NPMI",
    "diversity": "diversity",
    "quality": "quality",
    "inverse_rbo": "inverse RBO",
    "vector_coherence": "vector coherence",
    "ari": "ARI",
    "nmi": "NMI",
}
ALWAYS = ("npmi", "npmi_strict", "diversity", "quality")


class Summary(NamedTuple):
    """A point with its finished seeds."""

    point: Point
    rows: list[dict[str, Any]]
    epochs: list[dict[str, np.ndarray]]


def make_tables(summaries: list[Summary], over_topics: Mapping[str, dict]) -> list[Table]:
    """`over_topics` holds the paper's means over topic counts, by corpus."""
    rows = [row for summary in summaries for row in summary.rows]
    estimators, epochs = ({spell(row[name]) for row in rows} for name in ("estimator", "epochs"))
    caption = (
        "Means over seeds ± the 90% confidence interval, at the last epoch unless marked best "
        f"(by NPMI, as the paper reports). Estimator: {', '.join(sorted(estimators))}. "
        f"Epochs: {', '.join(sorted(epochs, key=int))}."
    )
    tables = [_table(caption, summaries)]
    averaged = [
        _over_topics([s for s in summaries if s.point.config.corpus == corpus], figures)
        for corpus, figures in over_topics.items()
    ]
    if averaged := [summary for summary in averaged if summary.rows]:
        tables.append(_table("The same, averaged over the numbers of topics.", averaged))
    return tables


def _over_topics(summaries: list[Summary], published: dict[str, float]) -> Summary:
    by_seed = [{row["seed"]: row for row in summary.rows} for summary in summaries]
    rows = [
        {
            name: np.mean([seeds[seed][name] for seeds in by_seed])
            for name in row
            if name.removeprefix("best_") in TITLES
        }
        for seed, row in by_seed[0].items()
        if all(seed in seeds for seeds in by_seed)
    ]
    config = summaries[0].point.config
    return Summary(Point(config, {"corpus": config.corpus}, published), rows, [])


def _table(caption: str, summaries: list[Summary]) -> Table:
    first = summaries[0].point.axes
    axes = [name for name in first if name != "corpus" or first[name] is not None]
    published = {name for summary in summaries for name in summary.point.published}
    measured = {name for summary in summaries for row in summary.rows for name in row}
    columns = {}
    own = {x.name: x.name for summary in summaries for x in summary.point.config.metrics}
    for name, title in (TITLES | own).items():
        if name in ALWAYS or name in published or name in measured - {"inverse_rbo"}:
            columns[name] = title
            if name in published | {"npmi"}:
                columns[f"best_{name}"] = f"best {title}"
            if name in published:
                columns[f"paper_{name}"] = f"paper's {title}"
    cells = [
        [
            *(spell(summary.point.axes[name]) for name in axes),
            str(len(summary.rows)),
            *(_figure(summary, name) for name in columns),
        ]
        for summary in summaries
    ]
    return Table(caption, [*axes, "seeds", *columns.values()], cells)


def _figure(summary: Summary, name: str) -> str:
    if name.startswith("paper_"):
        return str(summary.point.published.get(name.removeprefix("paper_"), ""))
    if not summary.rows:
        return "failed"
    mean, half_width = mean_interval([row.get(name, np.nan) for row in summary.rows])
    if np.isnan(mean):
        return ""
    return f"{mean:.3f}" if np.isnan(half_width) else f"{mean:.3f} ± {half_width:.3f}"
