"""Trained seeds to one model: their ensemble, or the best of them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from ml_collections import ConfigDict
from scipy import special

from rltm_jax import metrics
from rltm_jax.corpus.corpus import Corpus, reads_embeddings
from rltm_jax.corpus.phrases import phrase_shares
from rltm_jax.corpus.scaling import Scaled, unit_rows
from rltm_jax.model.interfaces import Params
from rltm_jax.model.layers import NORM_EPS
from rltm_jax.progress import log
from rltm_jax.runtime.inputs import scaled_of
from rltm_jax.topics import ensemble
from rltm_jax.topics.ranking import top_ids, word_relevance
from rltm_jax.topics.readout import Readout
from rltm_jax.training.program import SAMPLE


class Final(NamedTuple):
    readout: Readout
    proportions: np.ndarray  # [records, topics], NaN for a blank
    word_weights: np.ndarray
    support: ensemble.Support | None  # None for a lone seed
    is_noise: bool
    instability: dict[str, float]  # between the seeds


def final_model(
    config: ConfigDict,
    params: Mapping[int, Params],
    best: int,
    corpus: Corpus,
    documents: Scaled,
    texts: Sequence[str],
) -> Final:
    """`params` holds each seed that finished."""
    sample = documents.take(_sample_rows(config, corpus))
    members = {seed: _readout(params[seed], config).calibrated(*sample) for seed in params}
    by_member = [member.proportions(*sample).astype(np.float32) for member in members.values()]
    described = list(map(ensemble.describe, by_member))
    if config.final_model == "ensemble":
        pairs = zip(members.values(), by_member, strict=True)
        recentred = [ensemble.recentred(*pair, sample[1]) for pair in pairs]
        readout = ensemble.merge(recentred, described, *sample).calibrated(*sample)
        readout = _largest_first(readout, documents, corpus.is_blank)
    else:
        readout = members[best]
    proportions, weights = readout.of_corpus(documents, corpus.is_blank), params[best]["beta"]
    if config.final_model == "ensemble":
        in_phrases = phrase_shares(texts, corpus.preprocessing, corpus.vocabulary)
        weights = word_relevance(proportions, corpus.counts, corpus.train_rows, in_phrases)

    support, instability = None, {}
    if len(members) > 1:
        support = ensemble.support(ensemble.describe(readout.proportions(*sample)), described)
        ranked = [top_ids(one["beta"]).tolist() for one in params.values()]
        instability["seed_instability"] = metrics.instability(ranked)
        instability["seed_document_instability"] = metrics.document_instability(by_member)
    if is_noise := reads_embeddings(config) and not ensemble.views_agree(*sample):
        log.warning(
            "Documents with like embeddings do not have like words, so every topic is marked weak. "
            "If you gave the embeddings, check that their rows are in the texts' order."
        )
    return Final(readout, proportions, weights, support, is_noise, instability)


def main_topics(config: ConfigDict, params: Params, corpus: Corpus) -> np.ndarray:
    """Each document's largest topic under one seed, or −1 for a blank."""
    documents = scaled_of(config, corpus)
    readout = _readout(params, config).calibrated(*documents.take(_sample_rows(config, corpus)))
    found = readout.of_corpus(documents, corpus.is_blank).argmax(1)
    return np.where(corpus.is_blank, -1, found).astype(np.int32)


def _sample_rows(config: ConfigDict, corpus: Corpus) -> np.ndarray:
    return np.sort(np.random.default_rng(config.seed).permutation(corpus.train_rows)[:SAMPLE])


def _readout(params: dict[str, Any], config: ConfigDict) -> Readout:
    """With θ one-hot, every decoder normalises β's row: across words, or else across topics."""
    beta, axis = params["beta"], int(config.normalization == "layer")
    centred = beta - beta.mean(axis, keepdims=True)
    logits = centred / np.sqrt(beta.var(axis, keepdims=True) + NORM_EPS)
    vectors = unit_rows(params["vectors"]) if config.embedding_weight else None
    return Readout(special.log_softmax(logits, axis=1), vectors, config.embedding_weight)


def _largest_first(readout: Readout, documents: Scaled, is_blank: np.ndarray) -> Readout:
    blocks = documents.blocks(np.flatnonzero(~is_blank))
    order = np.argsort(-np.sum([readout.proportions(*block).sum(0) for block in blocks], axis=0))
    vectors = None if readout.vectors is None else readout.vectors[order]
    return dataclasses.replace(readout, log_probs=readout.log_probs[order], vectors=vectors)
