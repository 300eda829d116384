"""A sweep's finished runs to its files."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rltm_jax.config import spell
from rltm_jax.core.identity import stored_form
from rltm_jax.core.metrics import TOP_WORDS
from rltm_jax.disk.atomic import remove, write_text
from rltm_jax.disk.csv_files import write_csv
from rltm_jax.errors import InputError
from rltm_jax.fit.inputs import reference_rows
from rltm_jax.progress import log
from rltm_jax.runs.results import by_epoch, last_and_best
from rltm_jax.scores.agreement import alignment, instability
from rltm_jax.scores.coherence import npmi_from_counts, vector_coherence
from rltm_jax.scores.ensembles import Solution, score_ensembles, score_runs
from rltm_jax.scores.overlap import diversity, inverse_rbo
from rltm_jax.sweeps import tables
from rltm_jax.sweeps.comparison import compare_points
from rltm_jax.sweeps.plan import PlannedPoint, SweepPlan
from rltm_jax.sweeps.plots import Curves, write_plots
from rltm_jax.sweeps.store import TABLES, Record, RunStore

Vectors = Mapping[str, np.ndarray] | None


def write_results(
    plan: SweepPlan,
    store: RunStore,
    published_means: Mapping[str, dict],
    vectors: Vectors,
    baseline: int | None,
) -> list[dict[str, Any]]:
    """Returns the rows of results.csv."""
    rows: list[dict[str, Any]] = []
    words = []
    curves: dict[int, list[Curves]] = defaultdict(list)
    for point in plan.points:
        one = plan.planned.get(point.number)
        finished = {}
        for seed in range(point.config.seeds):
            row = {"point": point.number, **point.axes, "seed": seed}
            row.setdefault("estimator", stored_form(point.config.estimator))
            row["epochs"] = (one.plan if one else point).config.epochs
            record = store.load(one, seed) if one else None
            if one is None or record is None:
                row |= {"status": "failed", "error": plan.failures[point.number]}
            elif record["failed"]:
                row |= {"status": "failed", "error": f"NaN at step {record['steps'] + 1}"}
            else:
                program = one.plan.program
                history = dict(zip(program.columns, record["history"].T, strict=True))
                epochs = by_epoch(history, program)
                row |= {"status": "ok", "error": ""} | _figures(one, record, epochs, vectors)
                curves[point.number].append(epochs)
                words.append(_word_table(point.number, seed, record))
                finished[len(rows)] = record["words"].tolist()
            rows.append(row | {f"paper_{name}": x for name, x in point.published.items()})
        if len(finished) > 1:
            between_seeds = instability(list(finished.values()))
            for place in finished:
                rows[place]["instability"] = between_seeds
        for reason in dict.fromkeys(row["error"] for row in rows[-point.config.seeds :]):
            if reason:
                log.warning(f"Point {point.number} ({point.describe()}) failed: {reason}")

    out = store.folder
    results = pd.DataFrame(rows, dtype=object)
    for name in TABLES:  # an earlier one would be of other runs
        remove(out / name)
    write_csv(out / "results.csv", results.map(lambda x: spell(x) if isinstance(x, tuple) else x))
    if not curves:
        return rows
    topics = pd.concat(words)
    write_csv(out / "topics.csv", topics)
    scores = results[results["status"] == "ok"].infer_objects()
    write_text(out / "topics.md", tables.median_topics(plan.points, scores, topics))
    captioned = tables.score_tables(plan.points, scores, published_means)
    if ensembles := _score_ensembles(plan, store):
        write_csv(out / "ensembles.csv", pd.DataFrame(ensembles))
        captioned |= tables.ensemble_table(pd.DataFrame(ensembles))
    if baseline is not None:
        try:
            tests = pd.DataFrame(compare_points(rows, baseline))
        except InputError as error:  # failed runs must not cost a sweep its other tables
            log.warning(str(error))
        else:
            write_csv(out / "comparisons.csv", tests)
            captioned |= tables.comparison_table(plan.points, tests)
    write_text(out / "table.md", tables.to_markdown(captioned))
    write_text(out / "table.tex", tables.to_latex(captioned))
    write_plots([x for x in plan.points if x.number in curves], scores, curves, out / "plots")
    return rows


def _figures(one: PlannedPoint, record: Record, epochs: Curves, vectors: Vectors) -> dict[str, Any]:
    corpus = one.corpus.counted
    figures = {"steps": int(record["steps"])} | last_and_best(epochs, int(record["best_epoch"]))
    ids = [pd.Index(corpus.vocabulary).get_indexer(x) for x in record["words"][:, :TOP_WORDS]]
    if not one.plan.total_steps:  # no step has scored the start's topics
        npmis = npmi_from_counts(ids, corpus.counts, reference_rows(one.plan.config, corpus))
        for name, values in zip(("npmi", "npmi_strict"), npmis, strict=True):
            figures[name] = figures[f"best_{name}"] = float(values.mean())
    for prefix in ("", "best_"):
        topics = record[f"{prefix}words"].tolist()
        figures[f"{prefix}diversity"] = diversity(topics, one.point.config.diversity_words)
        figures[f"{prefix}quality"] = figures[f"{prefix}npmi"] * figures[f"{prefix}diversity"]
        figures[f"{prefix}inverse_rbo"] = inverse_rbo(topics)
        if vectors is not None:
            try:
                figures[f"{prefix}vector_coherence"] = vector_coherence(topics, vectors)
            except InputError:  # one run's topics must not cost a finished sweep its tables
                figures[f"{prefix}vector_coherence"] = np.nan
    if "documents" in record:
        main_topics = np.where(record["documents"] < 0, np.nan, record["documents"])
        for prefix, labels in _labels(one).items():
            aligned = alignment(main_topics, labels)
            figures |= {prefix + name: aligned[name] for name in ("ari", "nmi")}
    if len(corpus.test_rows):
        npmis = npmi_from_counts(ids, corpus.counts, corpus.test_rows).mean(1).tolist()
        figures["test_npmi"], figures["test_npmi_strict"] = npmis
    return figures | {name: float(x) for name, x in record.items() if name.startswith("test_")}


def _labels(one: PlannedPoint) -> dict[str, list[str]]:
    """By their columns' prefix. Only under the paper's protocol do test rows count in both."""
    if one.corpus.labels is None:
        return {}
    corpus = one.corpus.counted
    labels = np.array(list(one.corpus.labels), object)
    masks = {"": ~corpus.is_test | one.point.config.paper_protocol, "test_": corpus.is_test}
    kept = {prefix: np.where(x & ~corpus.is_blank, labels, "") for prefix, x in masks.items()}
    return {prefix: some.tolist() for prefix, some in kept.items() if any(some)}


def _word_table(point: int, seed: int, record: Record) -> pd.DataFrame:
    topics, ranks = np.indices(record["words"].shape)
    table = {"point": point, "seed": seed, "topic": topics.ravel(), "rank": ranks.ravel() + 1}
    table["word"] = record["words"].ravel()
    table["weight"] = record["weights"].ravel().astype(float)
    return pd.DataFrame(table)


def _score_ensembles(plan: SweepPlan, store: RunStore) -> list[dict[str, Any]]:
    """Hoyle et al.'s protocol: all runs with one corpus and number of topics are repeats."""
    groups = defaultdict(list)
    for one in plan.planned.values():
        config = one.point.config
        if config.ensemble_size:
            groups[config.corpus, config.n_topics, config.ensemble_size].append(one)
    rows = []
    for (corpus, n_topics, size), group in groups.items():
        records = [store.load(one, seed) for one in group for seed in one.seeds]
        finished = [record for record in records if record and "proportions" in record]
        runs = [Solution(record["words"].tolist(), record["proportions"]) for record in finished]
        labels = _labels(group[0]).get("")
        row = {"corpus": corpus, "n_topics": n_topics, "runs": len(runs)}
        if len(runs) > 1:
            rows.append(row | {"ensemble_size": 1} | score_runs(runs, labels))
        if len(runs) >= 2 * size:
            rows.append(row | {"ensemble_size": size} | score_ensembles(runs, labels, size))
        else:
            log.warning(f"Two ensembles of {size} need {2 * size} runs, and there are {len(runs)}.")
    return rows
