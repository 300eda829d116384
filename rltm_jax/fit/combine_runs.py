"""Trained seeds to one scorer, and its support: one seed's, or a last run's on their consensus."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy import sparse, special

from rltm_jax.clustering.consensus import find_consensus
from rltm_jax.clustering.support import LEAST_TEXTS, Support, find_support
from rltm_jax.config import reads_embeddings
from rltm_jax.core.decoder import NORM_EPS, with_background
from rltm_jax.core.interfaces import Params
from rltm_jax.errors import InputError
from rltm_jax.fit.inputs import SAMPLE, Inputs, sample_of
from rltm_jax.fit.no_structure import find_no_structure
from rltm_jax.fit.plan import Plan
from rltm_jax.fit.ranking import top_ids
from rltm_jax.fit.seeds import seed_keys, train_tasks
from rltm_jax.fit.starts import summarise_clusters
from rltm_jax.inference.scorer import PolicyScorer, RewardScorer, Scorer
from rltm_jax.inference.scoring import score_documents
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.devices import take_run
from rltm_jax.runs.start import Clusters, Task
from rltm_jax.scores.agreement import document_instability, instability
from rltm_jax.text.weighting import unit_rows

LAST_RUN_FACTOR = 6  # times a seed's steps

Sample = tuple[sparse.csr_array, np.ndarray | None]  # scaled counts and embeddings


class Combined(NamedTuple):
    scorer: Scorer
    params: Params  # of the policy that is stored
    beta: np.ndarray  # in the scorer's order of topics
    support: Support | None  # None where nothing shows it
    instability: dict[str, float]  # between the seeds
    no_structure: str | None  # why no topic is to be trusted


def combine_runs(
    plan: Plan,
    inputs: Inputs,
    finished: Sequence[Params],
    best: Params,
    halves: np.ndarray | None,
    checkpoints: Checkpoints | None,
) -> Combined:
    """Known themes' topics come first, and the others by size, unless one seed is the model."""
    config = plan.config
    rows = _sample_rows(plan, inputs)
    sample = inputs.scaled.take(rows)
    by_seed = []
    if len(finished) > 1:
        by_seed = [_probabilities(_scorer(params, plan), sample) for params in finished]
    params = best
    if config.final_model == "consensus" and by_seed:
        clusters = summarise_clusters(_agree(by_seed, plan.n_themes), *sample, config.n_topics)
        params = _train_last(plan, inputs, clusters, checkpoints)
    scorer = _scorer(params, plan).calibrate(*sample)
    beta = params["beta"]
    if config.final_model == "consensus":
        order = _kept_topics(plan, _proportions(scorer, inputs))
        scorer = scorer.reorder(order)
        if len(order) < config.n_topics:
            scorer = scorer.calibrate(*sample)
        beta = beta[order]
        if isinstance(scorer, PolicyScorer):
            params = _reorder(params, order)
    probabilities = _probabilities(scorer, sample)
    support = None
    if halves is not None:
        support = _support_of_halves(plan, inputs, scorer, halves)
    elif by_seed:
        others = [one.argmax(1) for one in by_seed]
        sources = plan.corpus.sources[rows]
        support = find_support(probabilities.argmax(1), len(beta), others, sources)
    counts, embeddings = sample
    no_structure = find_no_structure(
        probabilities,
        counts,
        embeddings if reads_embeddings(config) else None,
        rewards_words="words" in config.rewards,
    )
    between_seeds = _instability(finished, by_seed)
    return Combined(Scorer(scorer), params, beta, support, between_seeds, no_structure)


def _kept_topics(plan: Plan, proportions: np.ndarray) -> np.ndarray:
    """The known themes', and then the rest by size. A chosen number forces no tiny topic."""
    corpus = plan.corpus
    own = proportions[~corpus.is_held_out & ~corpus.is_blank]
    free = plan.n_themes + np.argsort(-own.sum(0)[plan.n_themes :], kind="stable")
    if plan.linkage:
        sizes = np.bincount(own.argmax(1), minlength=own.shape[1])
        large = free[sizes[free] >= LEAST_TEXTS]
        free = large if plan.n_themes + len(large) >= 2 else free
    return np.r_[: plan.n_themes, free]


def _support_of_halves(
    plan: Plan, inputs: Inputs, scorer: PolicyScorer | RewardScorer, halves: np.ndarray
) -> Support:
    """By the linkage that suits the topics, as the start took it."""
    documents = inputs.graph_documents
    probabilities = _probabilities(scorer, (documents.counts, documents.embeddings))
    sources = plan.corpus.sources[inputs.graph_rows]
    found = [
        find_support(probabilities.argmax(1), probabilities.shape[1], others, sources)
        for others in halves
    ]
    return max(found, key=lambda support: support.closeness @ probabilities.mean(0))


def _train_last(
    plan: Plan, inputs: Inputs, clusters: Clusters, checkpoints: Checkpoints | None
) -> Params:
    """One more run, and a longer one. From the graph's start, it shares the seeds' compilation."""
    seed = plan.config.seeds
    total = LAST_RUN_FACTOR * plan.total_steps
    key = np.asarray(seed_keys(plan.config.seed, seed + 1))[seed]
    hyper = plan.hyper._replace(total_steps=np.float32(total), patience=np.float32(0))
    task = Task(f"seed-{seed}", key, hyper, total, seed, clusters=lambda: clusters)
    plan = plan._replace(program=dataclasses.replace(plan.program, starts_from_clusters=True))
    runs = train_tasks(plan, inputs, [task], checkpoints, label="Training on the runs' consensus")
    if runs.state.failed[0]:
        raise InputError("The last run turned NaN. Lower learning_rate.")
    return take_run(runs.state.params, 0)


def seed_proportions(plan: Plan, inputs: Inputs, params: Params) -> np.ndarray:
    """[documents, topics] under one seed, with NaN for a blank."""
    sample = inputs.scaled.take(_sample_rows(plan, inputs))
    return _proportions(_scorer(params, plan).calibrate(*sample), inputs)


def word_log_probs(params: Params, config: ConfigDict) -> np.ndarray:
    """[topics, words]. For a one-hot θ, a decoder normalises β across words, or across topics."""
    beta = np.asarray(with_background(params["beta"], config.word_contrast))
    axis = 1 if config.normalization == "layer" else 0
    centred = beta - beta.mean(axis, keepdims=True)
    return special.log_softmax(centred / np.sqrt(beta.var(axis, keepdims=True) + NORM_EPS), axis=1)


def _proportions(scorer: PolicyScorer | RewardScorer, inputs: Inputs) -> np.ndarray:
    corpus = inputs.corpus
    return score_documents(Scorer(scorer), corpus.texts, inputs.scaled, corpus.is_blank).proportions


def _sample_rows(plan: Plan, inputs: Inputs) -> np.ndarray:
    return sample_of(inputs.train_rows, SAMPLE, plan.config.seed)


def _scorer(params: Params, plan: Plan) -> PolicyScorer | RewardScorer:
    spec = plan.program.spec
    if spec.assigns_by_policy:
        return PolicyScorer.from_head(params["policy"][spec.distribution.heads[0]], spec.vocab_size)
    weight = plan.config.embedding_weight or 0.0
    vectors = unit_rows(params["vectors"]) if weight else None
    return RewardScorer(word_log_probs(params, plan.config), vectors, weight)


def _probabilities(scorer: PolicyScorer | RewardScorer, sample: Sample) -> np.ndarray:
    if isinstance(scorer, PolicyScorer):
        return special.softmax(scorer.logits(*sample), axis=1)
    return Scorer(scorer.calibrate(*sample)).proportions(*sample).astype(np.float32)


def _instability(finished: Sequence[Params], by_seed: list[np.ndarray]) -> dict[str, float]:
    if len(finished) < 2:
        return {}
    return {
        "seed_instability": instability([top_ids(x["beta"]).tolist() for x in finished]),
        "seed_document_instability": document_instability(by_seed),
    }


def _agree(by_seed: list[np.ndarray], n_themes: int) -> np.ndarray:
    """Each document's topic. All runs number the known themes alike."""
    shares = np.mean([one[:, :n_themes] for one in by_seed], axis=0)
    clusters = np.full(len(shares), -1)
    if n_themes:
        clusters = np.where(shares.sum(1) > 0.5, shares.argmax(1), -1)
        clusters[shares.argmax(0)] = np.arange(n_themes)
    free = np.flatnonzero(clusters < 0)
    n_free = by_seed[0].shape[1] - n_themes
    if n_free and len(free):
        divisions = [one[free, n_themes:].argmax(1) for one in by_seed]
        clusters[free] = n_themes + find_consensus(divisions, n_free)
    return clusters


def _reorder(params: Params, order: np.ndarray) -> Params:
    """A policy that is the scorer is stored with the model's own order of topics."""

    def of_leaf(path: tuple, x: np.ndarray) -> np.ndarray:
        return np.take(x, order, axis=1 if path[-1].key == "words" else 0)

    return jax.tree.map_with_path(of_leaf, {name: params[name] for name in ("policy", "beta")})
