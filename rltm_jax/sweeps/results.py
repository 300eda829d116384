"""A sweep's finished runs to its files."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rltm_jax.config import spell
from rltm_jax.core.identity import stored_form
from rltm_jax.disk.atomic import remove, write_text
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.errors import InputError
from rltm_jax.metrics import alignment, diversity, inverse_rbo, vector_coherence
from rltm_jax.progress import log
from rltm_jax.runs.epochs import by_epoch, last_and_best
from rltm_jax.scores.coherence import npmi_from_counts
from rltm_jax.sweeps.comparison import compare_points, comparison_table
from rltm_jax.sweeps.grid import describe
from rltm_jax.sweeps.plan import Planned, SweepPlan
from rltm_jax.sweeps.plots import write_plots
from rltm_jax.sweeps.store import Record, RunStore
from rltm_jax.sweeps.tables import Summary, make_tables
from rltm_jax.sweeps.typesetting import LATEX_PREAMBLE, markdown_text, to_latex, to_markdown

Vectors = Mapping[str, np.ndarray] | None


class Results(NamedTuple):
    rows: list[dict[str, Any]]
    markdown: str


def write_results(
    plan: SweepPlan, store: RunStore, vectors: Vectors, baseline: int | None
) -> Results:
    out = store.folder
    planned = {one.number: one for one in plan.planned}
    rows, summaries, word_rows, typical = [], [], [], []
    for number, point in enumerate(plan.points):
        if point.config.corpus in plan.missing:
            continue
        one, finished = planned.get(number), []
        for seed in range(point.config.seeds):
            row = {"point": number, **point.axes, "seed": seed}
            row |= {n: stored_form((one or point).config[n]) for n in ("estimator", "epochs")}
            record = one and store.load(one, seed)
            if not one or not record:
                row |= {"status": "failed", "error": plan.failures[number]}
            elif record["failed"]:
                row |= {"status": "failed", "error": f"NaN at step {record['steps'] + 1}"}
            else:
                epochs = _epochs(one, record)
                row |= {"status": "ok", "error": ""} | _figures(one, record, epochs, vectors)
                finished.append((row, epochs, record))
                word_rows += _word_rows(number, seed, record)
            rows.append(row | {f"paper_{name}": value for name, value in point.published.items()})
        summaries.append(Summary(point, [run[0] for run in finished], [run[1] for run in finished]))
        if finished:
            # The paper's Table 8 shows the 15th most coherent of 30 seeds.
            row, _, record = sorted(finished, key=lambda run: run[0]["npmi"])[len(finished) // 2]
            topics = "\n".join(" ".join(words[:10]) for words in record["words"])
            title = f"Point {number}, seed {row['seed']}: {describe(point.axes)}"
            typical.append(f"## {markdown_text(title)}\n\n```\n{topics}\n```\n")

    header = list(dict.fromkeys(name for row in sorted(rows, key=len)[::-1] for name in row))
    cells = ([_cell(row.get(name)) for name in header] for row in rows)
    write_csv(out / "results.csv", header, cells)
    write_csv(out / "topics.csv", ("point", "seed", "topic", "rank", "word", "weight"), word_rows)
    write_text(out / "topics.md", "\n".join(["# Topics of the median seed by NPMI\n", *typical]))
    tables = make_tables(summaries, plan.over_topics)
    remove(out / "comparisons.csv")  # an earlier one would be of other runs
    if baseline is not None:
        try:
            tests = compare_points(rows, baseline)
            write_csv(out / "comparisons.csv", list(tests[0]), (list(x.values()) for x in tests))
            described = dict(enumerate(describe(point.axes) for point in plan.points))
            tables.append(comparison_table(tests, described))
        except InputError as error:  # failed runs must not cost a sweep its other tables
            log.warning(str(error))
    markdown = "\n".join(map(to_markdown, tables))
    write_text(out / "table.md", markdown)
    write_text(out / "table.tex", "\n".join([LATEX_PREAMBLE, *map(to_latex, tables)]))
    write_plots([summary for summary in summaries if summary.rows], out / "plots")
    return Results(rows, markdown)


def _cell(value: Any) -> Any:
    return spell(value) if isinstance(value, bool | tuple) else value


def _epochs(one: Planned, record: Record) -> dict[str, np.ndarray]:
    program = one.plan.program
    history = dict(zip(program.columns, program.widen(record["history"]).T, strict=True))
    return by_epoch(history, program)


def _figures(
    one: Planned, record: Record, epochs: dict[str, np.ndarray], vectors: Vectors
) -> dict[str, Any]:
    figures = {"steps": int(record["steps"])} | last_and_best(epochs, int(record["best_epoch"]))
    if not one.plan.total_steps:  # no step has scored the start's topics
        places = {word: i for i, word in enumerate(one.data.corpus.vocabulary)}
        top = np.vectorize(places.get)(record["words"][:, :10])
        for name, x in zip(
            ("npmi", "npmi_strict"), npmi_from_counts(top, one.data.corpus.counts), strict=True
        ):
            figures[name] = figures[f"best_{name}"] = float(x.mean())
    for prefix in ("", "best_"):
        topics = record[f"{prefix}words"].tolist()
        figures[f"{prefix}diversity"] = diversity(topics, one.config.diversity_words)
        figures[f"{prefix}quality"] = figures[f"{prefix}npmi"] * figures[f"{prefix}diversity"]
        figures[f"{prefix}inverse_rbo"] = inverse_rbo(topics)
        if vectors is not None:
            try:
                figures[f"{prefix}vector_coherence"] = vector_coherence(topics, vectors)
            except InputError:  # one run's topics must not cost a finished sweep its tables
                figures[f"{prefix}vector_coherence"] = np.nan
    labels = one.data.source.labels
    if "documents" in record and labels is not None and any(labels):
        aligned = alignment([None if k < 0 else k for k in record["documents"].tolist()], labels)
        figures |= {name: aligned[name] for name in ("ari", "nmi")}
    return figures | {name: float(x) for name, x in record.items() if name.startswith("test_")}


def _word_rows(point: int, seed: int, record: Record) -> list[tuple]:
    words, weights = record["words"].tolist(), record["weights"].tolist()
    return [
        (point, seed, topic, rank + 1, words[topic][rank], weights[topic][rank])
        for topic, rank in np.ndindex(record["words"].shape)
    ]
