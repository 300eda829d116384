"""A corpus to a fitted model, with the figures that say how far to trust it."""

import dataclasses
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict
from threadpoolctl import threadpool_limits

from rltm_jax.clustering.topic_count import choose_count
from rltm_jax.config import load_config
from rltm_jax.corpus import Corpus, count_corpus, reads_embeddings, with_embeddings
from rltm_jax.describe.breakdowns import curves
from rltm_jax.describe.describing import counted, named, with_words
from rltm_jax.disk.json_files import plain
from rltm_jax.embedding.identity import encoder_id
from rltm_jax.errors import InputError
from rltm_jax.fit.consensus import WEAK
from rltm_jax.fit.final_model import Final, final_model
from rltm_jax.fit.known_themes import Seeding, check_themes, seeded
from rltm_jax.fit.ranking import own_words, top_ids
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.coverage import Coverage, learn_coverage
from rltm_jax.inference.fitted import Fitted, report_cut_short
from rltm_jax.inference.topic_table import Topic
from rltm_jax.model.naming import stored_form
from rltm_jax.progress import log
from rltm_jax.runtime.ahead import compile_before_embedding
from rltm_jax.runtime.checkpoints import Checkpoints, flatten
from rltm_jax.runtime.epochs import by_epoch, last_and_best
from rltm_jax.runtime.inputs import scaled_of
from rltm_jax.runtime.plan import USUAL_WIDTH, Plan, make_plan
from rltm_jax.runtime.seeds import Runs, lane, run_seeds


class Fit(NamedTuple):
    model: Fitted
    assignment: Assignment
    plan: Plan
    runs: Runs
    seeds: list[dict[str, Any]]  # each seed's figures

    @property
    def proportions(self) -> np.ndarray:
        return self.assignment.proportions


class Prepared(NamedTuple):
    plan: Plan
    topic_counts: dict[str, Any] | None  # how the number of topics was chosen, if it was
    seeding: Seeding | None = None


def prepare(
    config: ConfigDict,
    corpus: Corpus,
    own_encoder: Any = None,
    themes: Mapping[str, str] | None = None,
) -> Prepared:
    """Plans before it embeds, since that may be the longest part of a job that cannot run."""
    plan = make_plan(load_config(config, n_topics=config.n_topics or 2), corpus, USUAL_WIDTH)
    if themes:
        check_themes(config, themes)
    if reads_embeddings(config):
        if config.n_topics is not None and not themes and own_encoder is None:
            compile_before_embedding(plan)
        corpus = with_embeddings(corpus, config, own_encoder)
    report_cut_short(corpus.n_cut_short)
    if config.n_topics is not None:
        plan, choice = plan.with_embedded(corpus), None
    else:
        choice = choose_count(corpus, config)
        config = load_config(config, n_topics=max(choice["chosen"], len(themes or ()) + 1))
        plan = make_plan(config, _recounted(config, corpus, corpus.texts))
    plan, seeding = seeded(plan, themes, own_encoder) if themes else (plan, None)
    return Prepared(plan, choice, seeding)


def fit_prepared(
    prepared: Prepared, *, keep_text: bool = True, checkpoints: Checkpoints | None = None
) -> Fit:
    config, corpus, _, _ = plan = prepared.plan
    log.info(
        f"Training {config.seeds} seeds of {config.n_topics} topics on "
        f"{plan.program.n_documents:,} "
        f"of {len(corpus.texts):,} documents and {len(corpus.vocabulary):,} words"
    )
    with threadpool_limits(1, "blas"):  # its idle threads would spin beside the runs' own
        runs = run_seeds(plan, checkpoints, anchors=prepared.seeding and prepared.seeding.anchors)
        return make_model(
            plan,
            runs,
            keep_text=keep_text,
            topic_counts=prepared.topic_counts,
            checkpoints=checkpoints,
            seeding=prepared.seeding,
        )


def make_model(
    plan: Plan,
    runs: Runs,
    *,
    seed: int | None = None,
    keep_text: bool = True,
    topic_counts: dict[str, Any] | None = None,
    checkpoints: Checkpoints | None = None,
    seeding: Seeding | None = None,
) -> Fit:
    """The config's final model or, given a seed, that seed's."""
    config, corpus = plan.config, plan.corpus
    overview: dict[str, Any] = {"topic_counts": topic_counts} if topic_counts else {}
    finished = np.flatnonzero(~runs.state.failed).tolist()
    if not finished or seed not in (None, *finished):
        raise InputError(
            f"{f'Seed {seed}' if finished else 'Every seed'} turned NaN. Lower learning_rate, or "
            "check the embeddings' scale."
        )
    epochs = by_epoch(runs.history, plan.program)
    seeds = [_seed_figures(runs, epochs, number) for number in range(len(runs.best_epoch))]
    best = max(finished, key=lambda number: seeds[number]["quality"]) if seed is None else seed
    config = config if seed is None else load_config(config, final_model="best")
    params = {number: lane(runs.state.params, number) for number in finished}
    documents = scaled_of(config, corpus)

    n_themes = len(seeding.names) if seeding else 0
    final = final_model(plan._replace(config=config), params, best, checkpoints, n_themes)
    encoder = corpus.encoder or config.encoder
    if encoder and Path(encoder).expanduser().is_dir():
        encoder = str(Path(encoder).expanduser().resolve())
    overview |= {
        "final": {"kind": config.final_model, "seed": best} | final.instability,
        "documents": corpus.tally() | _sampled(plan),
        "encoder": encoder and Path(encoder).name,
        "finished_seeds": len(finished),
        "curves": curves({name: values[finished] for name, values in epochs.items()}),
    }
    assignment = Assignment(final.proportions, corpus.texts, documents)
    model = Fitted(
        plain(stored_form(dict(config.items()))),
        corpus.vocabulary,
        corpus.preprocessing,
        documents.scaling,
        encoder,
        encoder and encoder_id(encoder),
        final.readout,
        final.word_weights,
        flatten(final.params),
        [],
        overview,
        corpus.predictor,
        keeps_text=keep_text,
    )
    with ThreadPoolExecutor(1) as pool:
        covered = pool.submit(_covered, assignment, corpus)
        model = dataclasses.replace(model, topics=_topics(model, final, assignment, corpus))
        model = named(model, assignment, range(config.n_topics))
        coverage, assignment = covered.result()
    model = counted(dataclasses.replace(model, coverage=coverage), assignment, keep_text)
    return Fit(seeding.naming(model) if seeding else model, assignment, plan, runs, seeds)


def _covered(assignment: Assignment, corpus: Corpus) -> tuple[Coverage | None, Assignment]:
    documents = assignment.documents
    assert documents is not None
    coverage = learn_coverage(documents, np.where(corpus.is_test, -1, assignment.main_topics))
    if coverage is None:
        return None, assignment
    fits = coverage.fits(documents) & ~corpus.is_blank
    if corpus.predictor:
        fits &= ~corpus.predictor.is_strange(corpus.counts, corpus.n_terms)
    return coverage, assignment._replace(fits=fits)


def _sampled(plan: Plan) -> dict[str, int]:
    n_trained, n_fit = plan.program.n_documents, len(plan.corpus.train_rows)
    return {"train": n_trained, "beyond_graph": n_fit - n_trained} if n_trained < n_fit else {}


def _recounted(config: ConfigDict, corpus: Corpus, texts: Sequence[str]) -> Corpus:
    """The vocabulary, and the copies that are spared, depend on the number of topics."""
    counted = count_corpus(texts, config, split=np.where(corpus.is_test, "test", "train"))
    fresh = ["is_spare_copy"]
    if corpus.predictor is None:  # which reads the vocabulary that it learned from
        fresh += ["counts", "vocabulary", "preprocessing"]
    return dataclasses.replace(corpus, **{name: getattr(counted, name) for name in fresh})


def _seed_figures(result: Runs, epochs: dict[str, np.ndarray], seed: int) -> dict[str, Any]:
    steps, failed = int(result.state.step[seed]), bool(result.state.failed[seed])
    figures = {
        "seed": seed,
        "status": f"NaN at step {steps + 1}" if failed else "ok",
        "steps": steps,
    }
    if failed:
        return figures
    figures |= last_and_best({n: x[seed] for n, x in epochs.items()}, int(result.best_epoch[seed]))
    return figures | {f"test_{name}": float(x[seed]) for name, x in result.held_out.items()}


def _topics(model: Fitted, final: Final, assignment: Assignment, corpus: Corpus) -> list[Topic]:
    weights, support = final.word_weights, final.support
    ranked = list(top_ids(weights))
    if model.config["final_model"] != "best":
        ranked = own_words(weights, assignment.main_topics, corpus.counts, corpus.vocabulary)
    weak = (assignment.sizes == 0) | final.is_noise | (support.share <= WEAK if support else False)

    def topic(k: int) -> Topic:
        trust = [float(x[k]) for x in support] if support else [None, None]
        return Topic(support=trust[0], closeness=trust[1], weak=bool(weak[k]))

    return [with_words(model, k, ids, topic(k)) for k, ids in enumerate(ranked)]
