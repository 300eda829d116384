"""Trained seeds to one scorer: the best one's, or that of a last run on their consensus."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy import sparse, special

from rltm_jax.config import reads_embeddings
from rltm_jax.core.decoder import NORM_EPS, with_background
from rltm_jax.core.interfaces import Params
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.errors import InputError
from rltm_jax.fit import consensus
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import Plan
from rltm_jax.fit.ranking import top_ids
from rltm_jax.fit.seeds import seed_keys, train_tasks
from rltm_jax.fit.starts import divide_rest, summarise_clusters
from rltm_jax.inference.scorer import PolicyScorer, RewardScorer, Scorer
from rltm_jax.inference.scoring import score_documents
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.devices import take_run
from rltm_jax.runs.start import Clusters, Task
from rltm_jax.scores.agreement import document_instability, instability
from rltm_jax.text.passages import Passages

LAST_RUN_FACTOR = 6  # times a seed's steps

Sample = tuple[sparse.csr_array, np.ndarray | None]  # scaled counts and embeddings


class Combined(NamedTuple):
    scorer: Scorer
    params: Params  # of the policy that is stored
    beta: np.ndarray  # in the scorer's order of topics
    support: consensus.Support | None  # None for a lone seed
    instability: dict[str, float]  # between the seeds
    no_structure: str | None  # why no topic is to be trusted


def combine_runs(
    plan: Plan,
    inputs: Inputs,
    finished: Sequence[Params],
    best: Params,
    checkpoints: Checkpoints | None,
) -> Combined:
    """Known themes' topics come first, and the others by size, unless one seed is the model."""
    config = plan.config
    n_themes = 0 if plan.anchors is None else int(plan.anchors.max()) + 1
    rows = _sample_rows(plan, inputs)
    sample = inputs.scaled.take(rows)
    by_seed = [_probabilities(_scorer(params, plan), sample) for params in finished]
    votes = [consensus.votes_of(probabilities) for probabilities in by_seed]
    params = best
    with ThreadPoolExecutor(1) as pool:  # the last run leaves a core idle
        between_seeds = pool.submit(_instability, finished, by_seed)
        if config.final_model == "consensus":
            agreed = _agree(votes, n_themes, np.random.default_rng(config.seed))
            clusters = summarise_clusters(agreed, *sample, config.n_topics)
            params = _train_last(plan, inputs, clusters, checkpoints)
    scorer = _scorer(params, plan).calibrate(*sample)
    beta = params["beta"]
    if config.final_model == "consensus":
        proportions = _proportions(scorer, inputs)
        sizes = np.nansum(proportions, axis=0, where=~plan.corpus.is_held_out[:, None])
        order = np.r_[:n_themes, n_themes + np.argsort(-sizes[n_themes:], kind="stable")]
        scorer = scorer.reorder(order)
        beta = beta[order]
        if isinstance(scorer, PolicyScorer):
            params = _reorder(params, order)
    probabilities = _probabilities(scorer, sample)
    support = None
    if len(finished) > 1:
        texts = plan.corpus.texts
        sources = texts.rows[rows] if isinstance(texts, Passages) else rows
        support = consensus.support(probabilities.argmax(1), votes, sources)
    counts, embeddings = sample
    no_structure = consensus.find_no_structure(
        probabilities,
        counts,
        embeddings if reads_embeddings(config) else None,
        rewards_words="words" in config.rewards,
    )
    return Combined(Scorer(scorer), params, beta, support, between_seeds.result(), no_structure)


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
    shuffled = np.random.default_rng(plan.config.seed).permutation(inputs.train_rows)
    return np.sort(shuffled[: consensus.SAMPLE])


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


def _agree(votes: list[sparse.csr_array], n_themes: int, rng: np.random.Generator) -> np.ndarray:
    held = consensus.held_by(votes, n_themes)
    free = [one[np.flatnonzero(held < 0)][:, n_themes:] for one in votes]
    return divide_rest(held, votes[0].shape[1], lambda _: consensus.find_consensus(free, rng))


def _reorder(params: Params, order: np.ndarray) -> Params:
    """A policy that is the scorer is stored with the model's own order of topics."""

    def of_leaf(path: tuple, x: np.ndarray) -> np.ndarray:
        return np.take(x, order, axis=1 if path[-1].key == "words" else 0)

    return jax.tree.map_with_path(of_leaf, {name: params[name] for name in ("policy", "beta")})
