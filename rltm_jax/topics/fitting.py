"""A corpus to a fitted model, with the figures that say how far to trust it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from rltm_jax import metrics
from rltm_jax.config import load_config
from rltm_jax.corpus.corpus import Corpus, count_corpus, reads_embeddings, with_embeddings
from rltm_jax.corpus.encoder import encoder_id
from rltm_jax.disk.json_files import plain
from rltm_jax.errors import InputError
from rltm_jax.metrics.coherence import npmi_from_counts
from rltm_jax.progress import log
from rltm_jax.runtime.checkpoints import Checkpoints, flatten
from rltm_jax.runtime.epochs import by_epoch, last_and_best
from rltm_jax.runtime.inputs import Inputs
from rltm_jax.runtime.plan import Recipe, check_memory, make_recipe, resolve
from rltm_jax.runtime.train import Result, seed_keys, train_on_host
from rltm_jax.topics import ensemble
from rltm_jax.topics.breakdowns import curves
from rltm_jax.topics.final_model import Final, final_model
from rltm_jax.topics.fitted import Fitted, report_cut_short
from rltm_jax.topics.ranking import top_ids
from rltm_jax.topics.topic_count import choose_count
from rltm_jax.topics.topic_map import topic_map
from rltm_jax.topics.topic_table import Topic, default_name
from rltm_jax.topics.typical import typical_documents


class Fit(NamedTuple):
    model: Fitted
    proportions: np.ndarray  # [records, topics], NaN for a blank
    result: Result
    recipe: Recipe
    seeds: list[dict[str, Any]]  # each seed's figures
    corpus: Corpus  # counted afresh if the number of topics was chosen


def embed_corpus(config: ConfigDict, corpus: Corpus, own_encoder: Any = None) -> Corpus:
    """Only if the job fits in memory, since this may be the longest part of it."""
    check_memory(config, corpus)
    if reads_embeddings(config):
        corpus = with_embeddings(corpus, config, own_encoder)
    report_cut_short(corpus.n_cut_short)
    return corpus


def fit_corpus(
    config: ConfigDict,
    corpus: Corpus,
    *,
    keep_text: bool = True,
    checkpoints: Checkpoints | None = None,
) -> Fit:
    overview: dict[str, Any] = {}
    texts = corpus.texts
    if config.n_topics is None:
        overview["topic_counts"] = choice = choose_count(corpus, config.seed)
        config = load_config(config, n_topics=choice["chosen"])
        corpus = _recounted(config, corpus, texts)
    config = resolve(config, corpus)
    check_memory(config, corpus)
    log.info(
        f"Training {config.seeds} seeds of {config.n_topics} topics on {len(corpus.train_rows):,} "
        f"of {len(texts):,} documents and {len(corpus.vocabulary):,} words"
    )
    recipe, inputs = make_recipe(config, corpus), Inputs(config, corpus)
    keys = seed_keys(config.seed, config.seeds)
    result = train_on_host(config, recipe, inputs, keys, checkpoints)
    finished = np.flatnonzero(~result.state.failed).tolist()
    if not finished:
        raise InputError(
            "Every seed turned NaN. Lower learning_rate, or check the embeddings' scale."
        )
    epochs = by_epoch(result.history, recipe, len(corpus.train_rows))
    seeds = [_seed_figures(result, epochs, seed) for seed in range(config.seeds)]
    best = max(finished, key=lambda seed: seeds[seed]["quality"])
    params = {s: jax.tree.map(lambda x, s=s: x[s], result.state.params) for s in finished}
    documents = inputs.scaled
    del inputs  # it holds the corpus on the device

    final = final_model(config, params, best, corpus, documents, texts)
    main_topics = np.where(corpus.is_blank, -1, final.proportions.argmax(1))
    typical = typical_documents(
        final.proportions, main_topics, final.readout, documents, texts, keep_text
    )
    topics = _topics(final, main_topics, corpus, typical)
    encoder = corpus.encoder or config.encoder
    if encoder and Path(encoder).expanduser().is_dir():
        encoder = str(Path(encoder).expanduser().resolve())
    readout = final.readout
    features = readout.log_probs if readout.vectors is None else readout.vectors
    overview |= {
        "final": {"kind": config.final_model, "seed": best} | _figures(topics) | final.instability,
        "documents": corpus.tally(),
        "vocabulary_size": len(corpus.vocabulary),
        "encoder": encoder and Path(encoder).name,
        "finished_seeds": len(finished),
        "curves": curves({name: values[finished] for name, values in epochs.items()}),
        "map": topic_map(features, np.array([topic.share for topic in topics])),
    }
    model = Fitted(
        plain(dict(config.items())),
        corpus.vocabulary,
        corpus.preprocessing,
        documents.scaling,
        encoder,
        encoder and encoder_id(encoder),
        readout,
        final.word_weights,
        flatten(params[best]),
        topics,
        plain(overview),
    )
    return Fit(model, final.proportions, result, recipe, seeds, corpus)


def _recounted(config: ConfigDict, corpus: Corpus, texts: Sequence[str]) -> Corpus:
    """The vocabulary, and the copies that are spared, depend on the number of topics."""
    counted = count_corpus(texts, config, split=np.where(corpus.is_test, "test", "train"))
    fresh = ("counts", "vocabulary", "is_spare_copy")
    return dataclasses.replace(corpus, **{name: getattr(counted, name) for name in fresh})


def _seed_figures(result: Result, epochs: dict[str, np.ndarray], seed: int) -> dict[str, Any]:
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
    final: Final, main_topics: np.ndarray, corpus: Corpus, typical: list[list[dict[str, Any]]]
) -> list[Topic]:
    weights, support = final.word_weights, final.support
    ranked = top_ids(weights)
    npmi, strict = npmi_from_counts(ranked[:, :10], corpus.counts)
    sizes = np.bincount(main_topics[main_topics >= 0], minlength=len(weights))
    shares = final.proportions.mean(0, where=~corpus.is_blank[:, None])
    weak = (sizes == 0) | final.is_noise | (support.share <= ensemble.WEAK if support else False)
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
