"""Trained seeds to one final model, with the figures that say how far to trust it."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy import sparse, special

from rltm_jax import ensemble, metrics
from rltm_jax.corpus.corpus import Corpus, reads_embeddings
from rltm_jax.corpus.encoder import encoder_id
from rltm_jax.corpus.scaling import unit_rows
from rltm_jax.errors import InputError
from rltm_jax.fitted import Fitted
from rltm_jax.metrics.coherence import npmi_from_counts
from rltm_jax.model.layers import NORM_EPS
from rltm_jax.progress import log
from rltm_jax.readout import Readout
from rltm_jax.report.breakdowns import curves
from rltm_jax.report.layout import topic_map
from rltm_jax.storage import plain
from rltm_jax.topic_table import Topic, default_name
from rltm_jax.training.checkpoints import Checkpoints, flatten
from rltm_jax.training.epochs import by_epoch, last_and_best
from rltm_jax.training.inputs import prepare_inputs, scaling_of
from rltm_jax.training.recipe import Recipe, make_recipe, resolve
from rltm_jax.training.train import Result, seed_keys, train_on_host
from rltm_jax.typical import typical_documents

TOP_WORDS = 50
SAMPLE = 20_000  # documents on which seeds are compared


class Fit(NamedTuple):
    model: Fitted
    proportions: np.ndarray  # [records, topics], NaN for a blank
    result: Result
    recipe: Recipe
    seeds: list[dict[str, Any]]  # each seed's figures


def top_ids(weights: np.ndarray) -> np.ndarray:
    return np.argsort(-weights, axis=-1, kind="stable")[..., :TOP_WORDS]


def fit_corpus(
    config: ConfigDict,
    corpus: Corpus,
    texts: list[str],
    *,
    keep_text: bool = True,
    checkpoints: Checkpoints | None = None,
) -> Fit:
    config = resolve(config, corpus)
    recipe = make_recipe(config, corpus)
    keys = seed_keys(config.seed, config.seeds)
    result = train_on_host(config, recipe, prepare_inputs(config, corpus), keys, checkpoints)
    finished = np.flatnonzero(~result.state.failed)
    if not len(finished):
        raise InputError(
            "Every seed turned NaN. Lower learning_rate, or check the embeddings' scale."
        )
    epochs = by_epoch(result.history, recipe, len(corpus.train_rows))
    seeds = [_seed_figures(result, epochs, seed) for seed in range(config.seeds)]
    best = max(finished.tolist(), key=lambda seed: seeds[seed]["quality"])

    scaling = scaling_of(config, corpus)
    counts = scaling.counts(corpus.counts)
    embeddings = None if corpus.embeddings is None else scaling.embeddings(corpus.embeddings)

    def documents(rows: np.ndarray) -> tuple[sparse.csr_array, Any]:
        return sparse.csr_array(counts[rows]), None if embeddings is None else embeddings[rows]

    rng = np.random.default_rng(config.seed)
    sample = documents(np.sort(rng.permutation(corpus.train_rows)[:SAMPLE]))
    params = {s: jax.tree.map(lambda x, s=s: x[s], result.state.params) for s in finished.tolist()}
    members = {seed: _readout(params[seed], config).calibrated(*sample) for seed in params}
    by_member = [member.proportions(*sample).astype(np.float32) for member in members.values()]
    described = list(map(ensemble.describe, by_member))
    if config.final_model == "ensemble":
        readout = ensemble.merge(list(members.values()), described, config.seed)
        readout = _largest_first(readout.calibrated(*sample), counts, embeddings, corpus)
    else:
        readout = members[best]
    proportions = readout.proportions(counts, embeddings)
    proportions[corpus.is_blank] = np.nan
    weights = params[best]["beta"]
    if config.final_model == "ensemble":
        rows = corpus.train_rows
        weights = ensemble.word_relevance(proportions[rows], sparse.csr_array(counts[rows]))

    support = None
    if len(members) > 1:
        support = ensemble.support(ensemble.describe(readout.proportions(*sample)), described)
    typical = typical_documents(proportions, readout, counts, embeddings, texts, keep_text)
    topics = _topics(weights, proportions[~corpus.is_blank], corpus, support, typical)
    if reads_embeddings(config) and not ensemble.views_agree(*sample):
        log.warning(
            "Documents with like embeddings do not have like words, so every topic is marked weak. "
            "If you gave the embeddings, check that their rows are in the texts' order."
        )
        topics = [dataclasses.replace(topic, weak=True) for topic in topics]
    encoder = corpus.encoder or config.encoder
    if encoder and Path(encoder).expanduser().is_dir():
        encoder = str(Path(encoder).expanduser().resolve())
    final = {"kind": config.final_model, "seed": best} | _final_figures(topics)
    if len(members) > 1:
        ranked = top_ids(np.asarray(result.state.params["beta"])[finished])
        final["seed_instability"] = metrics.instability(ranked.tolist())
        final["seed_document_instability"] = metrics.document_instability(by_member)
    features = readout.log_probs if readout.vectors is None else readout.vectors
    overview = {
        "final": final,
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
        scaling,
        encoder,
        encoder and encoder_id(encoder),
        readout,
        weights,
        flatten(params[best]),
        topics,
        plain(overview),
    )
    return Fit(model, proportions, result, recipe, seeds)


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


def _readout(params: dict[str, Any], config: ConfigDict) -> Readout:
    """With θ one-hot, every decoder normalises β's row: across words, or else across topics."""
    beta, axis = params["beta"], int(config.normalization == "layer")
    centred = beta - beta.mean(axis, keepdims=True)
    logits = centred / np.sqrt(beta.var(axis, keepdims=True) + NORM_EPS)
    vectors = unit_rows(params["vectors"]) if config.embedding_weight else None
    return Readout(special.log_softmax(logits, axis=1), vectors, config.embedding_weight)


def _largest_first(
    readout: Readout, counts: sparse.csr_array, embeddings: np.ndarray | None, corpus: Corpus
) -> Readout:
    order = np.argsort(-readout.proportions(counts, embeddings)[~corpus.is_blank].sum(0))
    vectors = None if readout.vectors is None else readout.vectors[order]
    return dataclasses.replace(readout, log_probs=readout.log_probs[order], vectors=vectors)


def _topics(
    weights: np.ndarray,
    proportions: np.ndarray,
    corpus: Corpus,
    support: ensemble.Support | None,
    typical: list[list[dict[str, Any]]],
) -> list[Topic]:
    ranked = top_ids(weights)
    npmi, strict = npmi_from_counts(ranked[:, :10], corpus.counts)
    sizes = np.bincount(proportions.argmax(1), minlength=len(weights))
    topics = []
    for k, ids in enumerate(ranked):
        words = [corpus.vocabulary[i] for i in ids]
        topic = Topic(
            name=default_name(words),
            words=words,
            weights=weights[k, ids].tolist(),
            size=int(sizes[k]),
            share=float(proportions[:, k].mean()),
            npmi=float(npmi[k]),
            npmi_strict=float(strict[k]),
            support=support and float(support.share[k]),
            closeness=support and float(support.closeness[k]),
            weak=bool(sizes[k] == 0 or (support and support.share[k] <= ensemble.WEAK)),
            typical=typical[k],
        )
        topics.append(topic)
    return topics


def _final_figures(topics: list[Topic]) -> dict[str, Any]:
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
