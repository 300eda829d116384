"""Trained seeds to one model: the best of them, their ensemble, or a policy for their consensus."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy import sparse, special

from rltm_jax import metrics
from rltm_jax.corpus import Corpus, reads_embeddings
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.fit import consensus, ensemble
from rltm_jax.fit.consensus import Support
from rltm_jax.fit.ranking import top_ids, word_relevance
from rltm_jax.inference.policy_scorer import PolicyReadout
from rltm_jax.inference.reward_scorer import Readout, of_corpus
from rltm_jax.model.interfaces import Params
from rltm_jax.model.layers import NORM_EPS
from rltm_jax.model.rewards.words import with_background
from rltm_jax.progress import log
from rltm_jax.runtime.checkpoints import Checkpoints
from rltm_jax.runtime.inputs import scaled_of
from rltm_jax.runtime.plan import Plan
from rltm_jax.runtime.seeds import run_last
from rltm_jax.runtime.starts import beside, summarised, training_rows
from rltm_jax.text.phrases import phrase_shares
from rltm_jax.training.program import SAMPLE

AnyReadout = Readout | PolicyReadout
Sample = tuple[sparse.csr_array, np.ndarray | None]  # counts and embeddings


class Final(NamedTuple):
    readout: AnyReadout
    params: Params  # of the policy that is stored
    proportions: np.ndarray  # [records, topics], NaN for a blank
    word_weights: np.ndarray
    support: Support | None  # None for a lone seed
    is_noise: bool
    instability: dict[str, float]  # between the seeds


def final_model(
    plan: Plan,
    params: Mapping[int, Params],
    best: int,
    checkpoints: Checkpoints | None = None,
    n_themes: int = 0,
) -> Final:
    """`params` holds each seed that finished. The themes' topics come first, and stay there."""
    config, corpus = plan.config, plan.corpus
    documents = scaled_of(config, corpus)
    sample = documents.take(_sample_rows(config, corpus))
    by_member = [_probabilities(_readout(one, plan), sample) for one in params.values()]
    votes, kept = list(map(consensus.votes_of, by_member)), params[best]
    readout: AnyReadout
    with ThreadPoolExecutor(1) as beside_training:  # the last run leaves a core idle
        instability = beside_training.submit(_instability, params.values(), by_member)
        in_phrases = beside_training.submit(
            phrase_shares, corpus.texts, corpus.preprocessing, corpus.vocabulary
        )
        if config.final_model == "ensemble":
            readout = _merged(params.values(), plan, sample)
        else:
            if config.final_model == "consensus":
                agreed = _agreed(votes, n_themes, np.random.default_rng(config.seed))
                kept = run_last(plan, summarised(agreed, *sample, config.n_topics), checkpoints)
            readout = _readout(kept, plan).calibrated(*sample)

    proportions, weights = of_corpus(readout, documents, corpus.is_blank), kept["beta"]
    if config.final_model != "best":
        sizes = proportions.sum(0, where=~corpus.is_blank[:, None])
        order = np.r_[:n_themes, n_themes + np.argsort(-sizes[n_themes:], kind="stable")]
        readout, kept = readout.reordered(order), _reordered(kept, order, readout)
        proportions = of_corpus(readout, documents, corpus.is_blank)
        weights = word_relevance(proportions, corpus.counts, corpus.train_rows, in_phrases.result())

    support = None
    if len(params) > 1:
        support = consensus.support(readout.proportions(*sample).argmax(1), votes)
    if is_noise := reads_embeddings(config) and not ensemble.views_agree(*sample):
        log.warning(
            "Documents with like embeddings do not have like words, so every topic is marked weak. "
            "If you gave the embeddings, check that their rows are in the texts' order."
        )
    return Final(readout, kept, proportions, weights, support, is_noise, instability.result())


def _instability(params: Iterable[Params], by_member: list[np.ndarray]) -> dict[str, float]:
    if len(by_member) < 2:
        return {}
    ranked = [top_ids(one["beta"]).tolist() for one in params]
    return {
        "seed_instability": metrics.instability(ranked),
        "seed_document_instability": metrics.document_instability(by_member),
    }


def _agreed(votes: list[sparse.csr_array], n_themes: int, rng: np.random.Generator) -> np.ndarray:
    held = consensus.held_by(votes, n_themes)
    free = [one[np.flatnonzero(held < 0)][:, n_themes:] for one in votes]
    return beside(held, votes[0].shape[1], lambda _: consensus.consensus(free, rng))


def main_topics(plan: Plan, params: Params) -> np.ndarray:
    """Each document's largest topic under one seed, or −1 for a blank."""
    config, corpus = plan.config, plan.corpus
    documents = scaled_of(config, corpus)
    readout = _readout(params, plan).calibrated(*documents.take(_sample_rows(config, corpus)))
    found = of_corpus(readout, documents, corpus.is_blank).argmax(1)
    return np.where(corpus.is_blank, -1, found).astype(np.int32)


def _sample_rows(config: ConfigDict, corpus: Corpus) -> np.ndarray:
    rows = np.random.default_rng(config.seed).permutation(training_rows(config, corpus))
    return np.sort(rows[:SAMPLE])


def _readout(params: Params, plan: Plan) -> AnyReadout:
    spec = plan.program.spec
    if spec.assigns_by_policy:
        return PolicyReadout.of(params["policy"][spec.distribution.heads[0]], spec.vocab_size)
    return _reward_readout(params, plan.config)


def _reordered(params: Params, order: np.ndarray, readout: AnyReadout) -> Params:
    """Where the policy is the read-out, it is stored with the model's own order of topics."""
    if not isinstance(readout, PolicyReadout):
        return params

    def of_leaf(path: Any, x: np.ndarray) -> np.ndarray:
        return np.take(x, order, axis=int(path[-1].key == "words"))

    return jax.tree.map_with_path(of_leaf, {name: params[name] for name in ("policy", "beta")})


def _probabilities(readout: AnyReadout, sample: Sample) -> np.ndarray:
    if isinstance(readout, PolicyReadout):
        return readout.probabilities(*sample)
    return readout.calibrated(*sample).proportions(*sample).astype(np.float32)


def _reward_readout(params: Params, config: ConfigDict) -> Readout:
    """With θ one-hot, every decoder normalises β's row: across words, or else across topics."""
    beta = with_background(params["beta"], config.word_contrast)
    axis = int(config.normalization == "layer")
    centred = beta - beta.mean(axis, keepdims=True)
    logits = centred / np.sqrt(beta.var(axis, keepdims=True) + NORM_EPS)
    vectors = unit_rows(params["vectors"]) if config.embedding_weight else None
    return Readout(special.log_softmax(logits, axis=1), vectors, config.embedding_weight)


def _merged(params: Iterable[Params], plan: Plan, sample: Sample) -> Readout:
    members = [_reward_readout(one, plan.config).calibrated(*sample) for one in params]
    by_member = [member.proportions(*sample).astype(np.float32) for member in members]
    pairs = zip(members, by_member, strict=True)
    recentred = [ensemble.recentred(*pair, sample[1]) for pair in pairs]
    described = list(map(ensemble.describe, by_member))
    return ensemble.merge(recentred, described, *sample).calibrated(*sample)
