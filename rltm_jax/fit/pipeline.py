"""The one pipeline: a counted corpus to a fitted model. Each stage takes the last one's value."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from ml_collections import ConfigDict
from threadpoolctl import threadpool_limits

from rltm_jax.clustering.topic_count import LINKAGE, choose_count
from rltm_jax.config import load_config, reads_embeddings
from rltm_jax.corpus import Corpus, with_topic_count
from rltm_jax.describe.curves import mean_curves
from rltm_jax.embedded_corpus import with_embeddings
from rltm_jax.errors import InputError, option
from rltm_jax.fit.build_model import build_model, learned_from
from rltm_jax.fit.combine_runs import combine_runs
from rltm_jax.fit.inputs import Inputs, graph_of, graph_rows
from rltm_jax.fit.known_themes import check_themes, seed_themes
from rltm_jax.fit.parents import FEW_TOPICS, check_parents, group_topics
from rltm_jax.fit.plan import USUAL_WIDTH, Plan, explain, make_plan
from rltm_jax.fit.ranking import top_ids
from rltm_jax.fit.seeds import seed_tasks, train_tasks
from rltm_jax.fit.starts import divide_by_halves
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Theme
from rltm_jax.progress import log
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.devices import describe_devices, take_run
from rltm_jax.runs.results import Runs, by_epoch, seed_figures


class Fit(NamedTuple):
    """A model, and the training that it came from."""

    model: FittedModel
    assignment: Assignment
    plan: Plan
    runs: Runs

    def seed_topics(self, best_epoch: bool = False) -> pd.DataFrame:
        """Each finished seed's top words, by its β."""
        params = self.runs.best_params if best_epoch else self.runs.state.params
        ids = top_ids(params["beta"])
        seed, topic, place = np.indices(ids.shape).reshape(3, -1)
        table = pd.DataFrame({"seed": seed, "topic": topic, "rank": place + 1})
        table["word"] = np.array(self.plan.corpus.vocabulary, object)[ids.ravel()]
        table["weight"] = params["beta"][seed, topic, ids.ravel()].astype(float)
        return table[~self.runs.state.failed[seed]]

    def history(self) -> pd.DataFrame:
        """The metrics of each step that a seed took."""
        program = self.plan.program
        seed, step = np.nonzero(np.arange(self.plan.total_steps) < self.runs.state.step[:, None])
        places = {"seed": seed, "step": step + 1, "epoch": step // program.steps_per_epoch + 1}
        metrics = {x: self.runs.history[x][seed, step].astype(float) for x in program.columns}
        return pd.DataFrame(places | metrics)

    def summary(self) -> dict[str, Any]:
        return {
            "vocabulary_size": len(self.plan.corpus.vocabulary),
            "timing": {"embed_s": self.plan.corpus.embed_s} | self.runs.timing,
            "seeds": seed_figures(self.runs, self.plan.program),
            "device": describe_devices(self.plan.program.n_devices),
        }


@threadpool_limits.wrap(1, "blas")  # its idle threads would spin beside JAX's own
def fit_corpus(
    config: ConfigDict,
    corpus: Corpus,
    *,
    themes: Mapping[str, str] | None = None,
    parents: int | None = None,
    checkpoints: Checkpoints | None = None,
) -> Fit:
    if config.n_topics is None and not reads_embeddings(config):
        raise InputError(
            f"{option('n_topics', 'auto')} needs a config that reads embeddings. Give a number."
        )
    check_themes(config, themes)
    check_parents(parents, config.n_topics, reads_embeddings(config))
    if corpus.embeddings is None and reads_embeddings(config):
        # Embedding may be the longest stage, so a job that cannot run is refused before it.
        make_plan(load_config(config, n_topics=config.n_topics or 2), corpus, USUAL_WIDTH)
        corpus = with_embeddings(corpus, config)

    choice = None
    if config.n_topics is None:
        sources = corpus.sources[graph_rows(config, corpus)]
        choice = choose_count(graph_of(config, corpus), sources, config.seed)
        n_topics = max(choice["chosen"], len(themes or ()) + 1, (parents or 0) + 1)
        resumed = checkpoints and checkpoints.n_topics()
        if resumed and resumed != n_topics:
            n_topics = resumed
            choice["reason"] += f" The run that was resumed had {n_topics}, and keeps them."
        config = load_config(config, n_topics=n_topics)
        corpus = with_topic_count(corpus, config)

    plan = make_plan(config, corpus)._replace(linkage=LINKAGE if choice else None)
    inputs = Inputs(plan.config, corpus)
    listed: list[Theme] = []
    if themes:
        plan, listed = seed_themes(plan, inputs, themes)
    seeds = f"{config.seeds} seeds of " if config.seeds > 1 else ""
    log.info(
        f"Training {seeds}{config.n_topics} topics on {len(inputs.train_rows):,} of "
        f"{len(corpus.texts):,} documents and {len(corpus.vocabulary):,} words"
    )
    for line in explain(plan.program):
        log.info(line)
    with ThreadPoolExecutor(1) as pool:  # compiling and one run leave a core idle
        halves = pool.submit(divide_by_halves, plan, inputs)
        runs = train_tasks(plan, inputs, seed_tasks(plan), checkpoints)

    fit = model_of_runs(plan, inputs, runs, halves.result(), checkpoints=checkpoints)
    if choice and (n_tiny := config.n_topics - len(fit.model.topics)):
        choice["reason"] += f" Training left {n_tiny} with too few texts, which joined the others."
    model = fit.model.with_overview(topic_counts=choice, themes=listed)
    model = model.renamed(dict(enumerate(x["name"] for x in listed if not x["absent"])))
    if parents or (choice and len(model.topics) > FEW_TOPICS):
        model = group_topics(model, learned_from(fit.assignment, corpus), parents)
    return fit._replace(model=model)


@threadpool_limits.wrap(1, "blas")
def model_of_runs(
    plan: Plan,
    inputs: Inputs,
    runs: Runs,
    halves: np.ndarray | None,
    seed: int | None = None,
    checkpoints: Checkpoints | None = None,
) -> Fit:
    """The config's `final_model` of trained runs, or else the model of one seed.

    `halves` are from `divide_by_halves`.
    """
    finished = np.flatnonzero(~runs.state.failed).tolist()
    if not finished or seed not in (None, *finished):
        which = f"Seed {seed}" if finished else "Every seed"
        raise InputError(
            f"{which} turned NaN. Lower learning_rate, or check the embeddings' scale."
        )
    if seed is None:
        figures = seed_figures(runs, plan.program)
        seed = max(finished, key=lambda number: figures[number]["quality"])
    else:
        plan = plan._replace(config=load_config(plan.config, final_model="best"))
    params = {number: take_run(runs.state.params, number) for number in finished}
    combined = combine_runs(plan, inputs, list(params.values()), params[seed], halves, checkpoints)
    if combined.no_structure:
        log.warning(combined.no_structure)
    epochs = by_epoch(runs.history, plan.program)
    model, assignment = build_model(
        plan,
        inputs,
        combined,
        final={"kind": plan.config.final_model, "seed": seed, **combined.instability},
        finished_seeds=len(finished),
        curves=mean_curves({name: values[finished] for name, values in epochs.items()}),
    )
    return Fit(model, assignment, plan, runs)
