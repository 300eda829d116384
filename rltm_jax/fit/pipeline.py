"""The one pipeline: a counted corpus to a fitted model. Each stage takes the last one's value."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict
from threadpoolctl import threadpool_limits

from rltm_jax.clustering.topic_count import choose_count
from rltm_jax.config import load_config
from rltm_jax.corpus import (
    Corpus,
    reads_embeddings,
    with_embeddings,
    with_topic_count,
)
from rltm_jax.fit.build_model import build_model, describe_fit
from rltm_jax.fit.combine_runs import combine_runs
from rltm_jax.fit.known_themes import NO_THEMES, Seeding, check_themes, seed_themes
from rltm_jax.fit.parents import FEW_TOPICS, check_parents, group_topics
from rltm_jax.fit.seed_figures import Seeds, judge_seeds
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.progress import log
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.inputs import Inputs
from rltm_jax.runs.plan import Plan, make_plan, require_feasible
from rltm_jax.runs.seeds import Runs, run_seeds
from rltm_jax.text.passages import advise_passages


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What a fit is told beside its config."""

    encoder: Any = None  # the user's own, in place of a named one
    themes: Mapping[str, str] | None = None
    parents: int | None = None
    keep_text: bool = True
    source: str | None = None  # the texts' name
    # Called once nothing but training can fail, so that a refused job touches no folder.
    open_checkpoints: Callable[[], Checkpoints | None] = lambda: None
    begun_with: int | None = None  # topics, in the checkpoints of a run that chose their number
    runs: Runs | None = None  # if they are trained already
    seed: int | None = None  # the one run to make the model of


class Fit(NamedTuple):
    model: FittedModel
    assignment: Assignment
    plan: Plan
    runs: Runs
    seeds: Seeds


def fit_corpus(config: ConfigDict, corpus: Corpus, options: Options) -> Fit:
    with threadpool_limits(1, "blas"):  # its idle threads would spin beside JAX's own
        check_themes(config, options.themes)
        check_parents(options.parents, config.n_topics, reads_embeddings(config))
        advice = advise_passages(corpus.texts)
        corpus = _embed(config, corpus, options)
        config, corpus, choice = _settle_topic_count(config, corpus, options)
        plan, seeding = seed_themes(make_plan(config, corpus), options.themes, options.encoder)
        inputs, checkpoints = (
            Inputs(plan.config, corpus, seeding.anchors),
            options.open_checkpoints(),
        )
        runs = options.runs or _train(plan, inputs, checkpoints)
        fit = finish_fit(plan, inputs, runs, options, seeding, checkpoints)
        model = fit.model.with_overview(topic_counts=choice, advice=advice)
        if options.parents or (choice and config.n_topics > FEW_TOPICS):
            model = group_topics(model, fit.assignment, options.parents)
    return fit._replace(model=model)


def finish_fit(
    plan: Plan,
    inputs: Inputs,
    runs: Runs,
    options: Options,
    seeding: Seeding = NO_THEMES,
    checkpoints: Checkpoints | None = None,
) -> Fit:
    """The stages after training. A sweep, which trains many plans at once, comes in here."""
    seeds = judge_seeds(runs, plan.program, options.seed)
    if options.seed is not None:
        plan = plan._replace(config=load_config(plan.config, final_model="best"))
    combined = combine_runs(plan, inputs, seeds, len(seeding.names), checkpoints)
    model, assignment = build_model(plan, combined, seeds, options.keep_text)
    model = describe_fit(model, assignment, seeding, options.source)
    return Fit(model, assignment, plan, runs, seeds)


def _embed(config: ConfigDict, corpus: Corpus, options: Options) -> Corpus:
    if corpus.embeddings is not None or not reads_embeddings(config):
        return corpus
    require_feasible(config, corpus)  # first, since embedding may be the longest stage
    return with_embeddings(dataclasses.replace(corpus, own_encoder=options.encoder), config)


def _settle_topic_count(
    config: ConfigDict, corpus: Corpus, options: Options
) -> tuple[ConfigDict, Corpus, Any]:
    if config.n_topics is not None:
        return config, corpus, None
    choice = choose_count(corpus, config)
    n_topics = max(choice["chosen"], len(options.themes or ()) + 1, (options.parents or 0) + 1)
    if options.begun_with not in (None, n_topics):
        n_topics = options.begun_with
        choice["reason"] += f" The run that was resumed had {n_topics}, and keeps them."
    config = load_config(config, n_topics=n_topics)
    return config, with_topic_count(corpus, config), choice


def _train(plan: Plan, inputs: Inputs, checkpoints: Checkpoints | None) -> Runs:
    config, corpus, program, _ = plan
    log.info(
        f"Training {config.seeds} seeds of {config.n_topics} topics on {program.n_documents:,} "
        f"of {len(corpus.texts):,} documents and {len(corpus.vocabulary):,} words"
    )
    return run_seeds(plan, checkpoints, inputs=inputs)
