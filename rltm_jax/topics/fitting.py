"""A corpus to a fitted model, with the figures that say how far to trust it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict
from threadpoolctl import threadpool_limits

from rltm_jax import metrics
from rltm_jax.config import load_config
from rltm_jax.corpus.corpus import Corpus, count_corpus, reads_embeddings, with_embeddings
from rltm_jax.corpus.encoder import encoder_id
from rltm_jax.disk.json_files import plain
from rltm_jax.errors import InputError
from rltm_jax.metrics.coherence import npmi_of_lists
from rltm_jax.model.naming import stored_form
from rltm_jax.progress import log
from rltm_jax.runtime.checkpoints import Checkpoints, flatten
from rltm_jax.runtime.epochs import by_epoch, last_and_best
from rltm_jax.runtime.inputs import scaled_of
from rltm_jax.runtime.plan import USUAL_WIDTH, Plan, make_plan
from rltm_jax.runtime.seeds import Runs, lane, run_seeds
from rltm_jax.topics.breakdowns import curves
from rltm_jax.topics.consensus import WEAK
from rltm_jax.topics.final_model import Final, final_model
from rltm_jax.topics.fitted import Fitted, report_cut_short
from rltm_jax.topics.ranking import own_words, top_ids
from rltm_jax.topics.topic_count import choose_count
from rltm_jax.topics.topic_map import topic_map
from rltm_jax.topics.topic_table import Topic, default_name
from rltm_jax.topics.typical import typical_documents


class Fit(NamedTuple):
    model: Fitted
    proportions: np.ndarray  # [records, topics], NaN for a blank
    plan: Plan
    runs: Runs
    seeds: list[dict[str, Any]]  # each seed's figures


class Prepared(NamedTuple):
    plan: Plan
    topic_counts: dict[str, Any] | None  # how the number of topics was chosen, if it was


def prepare(config: ConfigDict, corpus: Corpus, own_encoder: Any = None) -> Prepared:
    """Plans before it embeds, since that may be the longest part of a job that cannot run."""
    plan = make_plan(load_config(config, n_topics=config.n_topics or 2), corpus, USUAL_WIDTH)
    if reads_embeddings(config):
        corpus = with_embeddings(corpus, config, own_encoder)
    report_cut_short(corpus.n_cut_short)
    if config.n_topics is not None:
        return Prepared(plan.with_embedded(corpus), None)
    choice = choose_count(corpus, config)
    config = load_config(config, n_topics=choice["chosen"])
    return Prepared(make_plan(config, _recounted(config, corpus, corpus.texts)), choice)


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
        runs = run_seeds(plan, checkpoints)
        return make_model(
            plan,
            runs,
            keep_text=keep_text,
            topic_counts=prepared.topic_counts,
            checkpoints=checkpoints,
        )


def make_model(
    plan: Plan,
    runs: Runs,
    *,
    seed: int | None = None,
    keep_text: bool = True,
    topic_counts: dict[str, Any] | None = None,
    checkpoints: Checkpoints | None = None,
) -> Fit:
    """The config's final model or, given a seed, that seed's."""
    config, corpus, texts = plan.config, plan.corpus, plan.corpus.texts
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

    final = final_model(plan._replace(config=config), params, best, checkpoints)
    main_topics = np.where(corpus.is_blank, -1, final.proportions.argmax(1))
    typical = typical_documents(
        final.proportions, main_topics, final.readout, documents, texts, keep_text
    )
    topics = _topics(config, final, main_topics, corpus, typical)
    encoder = corpus.encoder or config.encoder
    if encoder and Path(encoder).expanduser().is_dir():
        encoder = str(Path(encoder).expanduser().resolve())
    readout = final.readout
    features = readout.log_probs if readout.vectors is None else readout.vectors  # type: ignore[union-attr]
    overview |= {
        "final": {"kind": config.final_model, "seed": best} | _figures(topics) | final.instability,
        "documents": corpus.tally() | _sampled(plan),
        "vocabulary_size": len(corpus.vocabulary),
        "encoder": encoder and Path(encoder).name,
        "finished_seeds": len(finished),
        "curves": curves({name: values[finished] for name, values in epochs.items()}),
        "map": topic_map(features, np.array([topic.share for topic in topics])),
    }
    model = Fitted(
        plain(stored_form(dict(config.items()))),
        corpus.vocabulary,
        corpus.preprocessing,
        documents.scaling,
        encoder,
        encoder and encoder_id(encoder),
        readout,
        final.word_weights,
        flatten(final.params),
        topics,
        plain(overview),
        corpus.predictor,
    )
    return Fit(model, final.proportions, plan, runs, seeds)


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


def _topics(
    config: ConfigDict,
    final: Final,
    main_topics: np.ndarray,
    corpus: Corpus,
    typical: list[list[dict[str, Any]]],
) -> list[Topic]:
    weights, support = final.word_weights, final.support
    ranked = list(top_ids(weights))
    if config.final_model != "best":
        ranked = own_words(weights, main_topics, corpus.counts, corpus.vocabulary)
    npmi, strict = npmi_of_lists([ids[:10] for ids in ranked], corpus.counts)
    sizes = np.bincount(main_topics[main_topics >= 0], minlength=len(weights))
    shares = final.proportions.mean(0, where=~corpus.is_blank[:, None])
    weak = (sizes == 0) | final.is_noise | (support.share <= WEAK if support else False)
    topics = []
    for k, ids in enumerate(ranked):
        words = [corpus.vocabulary[i] for i in ids]
        topic = Topic(
            name=default_name(words),
            words=words,
            weights=weights[k, ids].tolist(),
            size=int(sizes[k]),
            share=float(shares[k]),
            npmi=float(npmi[k]),
            npmi_strict=float(strict[k]),
            support=support and float(support.share[k]),
            closeness=support and float(support.closeness[k]),
            weak=bool(weak[k]),
            typical=typical[k],
        )
        topics.append(topic)
    return topics


def _figures(topics: list[Topic]) -> dict[str, Any]:
    words = [topic.words for topic in topics]
    npmi, diversity = float(np.mean([topic.npmi for topic in topics])), metrics.diversity(words)
    return {
        "npmi": npmi,
        "npmi_strict": float(np.mean([topic.npmi_strict for topic in topics])),
        "diversity": diversity,
        "quality": npmi * diversity,
        "inverse_rbo": metrics.inverse_rbo(words),
        "weak_topics": [number for number, topic in enumerate(topics) if topic.weak],
    }
