"""`sweep`: every point of a grid at every seed, resumable, with its tables and plots."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from rltm_jax.config import CORPUS_SETTINGS, ConfigLike, load_config
from rltm_jax.corpus import Corpus
from rltm_jax.disk.folder import claim
from rltm_jax.errors import InputError, option
from rltm_jax.fit.memory import estimate
from rltm_jax.migrate.sweeps import config_as_begun
from rltm_jax.readers.columns import aligned, as_texts, index_of
from rltm_jax.readers.word_vectors import read_word_vectors
from rltm_jax.runs.processes import enter_on_first, on_first
from rltm_jax.runs.runner import Progress
from rltm_jax.sweeps.datasets import read_dataset
from rltm_jax.sweeps.grid import Point, expand, published_means
from rltm_jax.sweeps.layouts import RawCorpus
from rltm_jax.sweeps.plan import CorpusOf, SweepCorpus, SweepPlan, counting, plan_points
from rltm_jax.sweeps.results import write_results
from rltm_jax.sweeps.store import RunStore, open_folder
from rltm_jax.sweeps.training import train_unfinished


def sweep(
    config: ConfigLike,
    out: str | os.PathLike | None,
    *,
    corpus: Corpus | str | list[str] | None = None,
    data_dir: str | os.PathLike | None = None,
    texts: Iterable[Any] | None = None,
    embeddings: Any = None,
    split: Iterable[str] | None = None,
    labels: Iterable[Any] | None = None,
    columns: Mapping[str, Any] | None = None,
    word_vectors: str | os.PathLike | None = None,
    keep_models: bool = False,
    baseline_point: int | None = None,
    overwrite: bool = False,
    callback: Callable[[Progress], object] | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Runs every point of a grid at every seed, and writes tables and plots.

    A run is kept under its settings and data. So a later call with the same folder repeats no
    step, also with more points, seeds or epochs, and its tables are those of its own grid.

    Args:
        config: A name, a file or a mapping. Its `grid` gives the points.
        out: The folder for the results.
        corpus: What `make_corpus` made, such as a count matrix. Or names of corpora in `data_dir`.
        data_dir: A folder with the config's corpora.
        texts: N texts of your own, in place of those corpora.
        embeddings: [N, width] for your texts, in place of the encoder.
        split: "train", "validation" or "test" for each of your texts.
        labels: A label for each of your documents, for ARI and NMI. Training never sees them.
        columns: Your own arrays for your texts, as for `make_corpus`.
        word_vectors: A word2vec or GloVe file, for vector coherence.
        keep_models: Saves each run as `models/point-P-seed-S`, which `TopicModel.load` opens.
        baseline_point: A point's number. The others are tested against it by `compare_points`.
        overwrite: Deletes the runs that `out` holds.
        callback: Called with a `Progress` as in `train`. Its `point` is the point's number.
        dry_run: Trains and writes nothing. The result is a dict for each point, with its
            `settings`, `seeds`, `steps`, `compilation` and `memory_gb`, or its `error`.
        **settings: A list is an axis of the grid, and any other value holds for all points.
            Your own parts are values like any other.

    Returns:
        The rows of results.csv: a dict for each point and seed. Check their `status`.

    Examples:
        >>> rows = sweep(config, "kl", texts=texts, embeddings=embeddings, kl_weight=[1, 5])
        >>> [(row["kl_weight"], row["seed"]) for row in rows]
        [(1.0, 0), (1.0, 1), (5.0, 0), (5.0, 1)]
    """
    if out is None and not dry_run:
        raise InputError(f"Name a folder for the results with {option('out')}.")
    if (data_dir is not None) + (texts is not None) + isinstance(corpus, Corpus) != 1:
        raise InputError(
            f"Give one of a folder of corpora ({option('data_dir')}), your own texts, or a corpus."
        )
    if texts is None and any(x is not None for x in (embeddings, split, columns)):
        raise InputError("Embeddings, a split and columns go with your own texts.")
    if data_dir is not None and labels is not None:
        raise InputError(f"A corpus in {option('data_dir')} has its labels in a `label` column.")
    if data_dir is None:
        settings["corpus"] = None
    elif corpus is not None:
        settings["corpus"] = corpus

    folder = Path(out or "")
    config = load_config(config_as_begun(config, folder) if out and not overwrite else config)
    points = expand(config, settings)
    index = index_of(texts)
    if labels is not None:
        labels = as_texts(aligned(labels, index, "labels"), "labels")
    if isinstance(corpus, Corpus):
        corpus_of = _given(SweepCorpus(corpus, config, labels), points)
    elif texts is not None:
        raw = RawCorpus(
            as_texts(texts),
            aligned(split, index, "split"),
            aligned(embeddings, index, "embeddings"),
            labels=labels,
            columns=aligned(columns, index, "columns"),
        )
        corpus_of = counting(lambda *_: raw)
    else:
        corpus_of = counting(functools.partial(read_dataset, Path(data_dir or "")))
    plan = plan_points(points, corpus_of)
    if baseline_point is not None:
        _check_baseline(plan, baseline_point)
    if dry_run:
        return _outline(plan)

    planned = list(plan.planned.values())
    vectors = None
    if word_vectors is not None:
        words = {word for one in planned for word in one.corpus.counted.vocabulary}
        vectors = read_word_vectors(word_vectors, words)
    with enter_on_first(claim(folder)):
        names = on_first(lambda: open_folder(folder, planned, overwrite))
        store = RunStore(folder, dict(zip(plan.planned, names, strict=True)), keep_models)
        train_unfinished(plan, store, callback)
        means = published_means(config, plan.points)
        return on_first(lambda: write_results(plan, store, means, vectors, baseline_point))


def _given(corpus: SweepCorpus, points: list[Point]) -> CorpusOf:
    if varied := [name for name in points[0].axes if name in CORPUS_SETTINGS]:
        raise InputError(f"A corpus is counted already, so {varied[0]} cannot vary. Give `texts`.")
    return lambda _: corpus


def _check_baseline(plan: SweepPlan, baseline: int) -> None:
    name = option("baseline_point")
    if baseline not in plan.planned:
        raise InputError(f"{name} cannot be {baseline!r}. The points are {list(plan.planned)}.")
    corpora = [one.point.config.corpus for one in plan.planned.values() if len(one.seeds) > 1]
    if corpora.count(plan.planned[baseline].point.config.corpus) < 2:
        raise InputError(f"{name} needs two points on one corpus, each with two or more seeds.")


def _outline(plan: SweepPlan) -> list[dict[str, Any]]:
    rows: dict[int, dict[str, Any]] = {
        point.number: {"point": point.number, "settings": point.describe()} for point in plan.points
    }
    for number, reason in plan.failures.items():
        rows[number]["error"] = reason
    for compilation, group in enumerate(plan.groups(), 1):
        first = group[0].plan
        n_runs = sum(len(one.seeds) for one in group)
        needs = estimate(first.config, first.program, first.corpus, n_runs, 1)
        for one in group:
            rows[one.point.number] |= {
                "compilation": compilation,
                "seeds": len(one.seeds),
                "steps": one.plan.total_steps,
                "memory_gb": sum(need.size for need in needs) / 1e9,
            }
    return list(rows.values())
