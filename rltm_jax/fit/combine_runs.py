"""Trained seeds to one scorer: the best's, their ensemble, or a policy for their consensus."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy import sparse, special

from rltm_jax import metrics
from rltm_jax.core.decoder import NORM_EPS, with_background
from rltm_jax.core.interfaces import Params
from rltm_jax.embedding.scaling import Scaled, unit_rows
from rltm_jax.errors import option
from rltm_jax.fit import consensus, ensemble
from rltm_jax.fit.consensus import Support
from rltm_jax.fit.ranking import top_ids
from rltm_jax.fit.seed_figures import Seeds
from rltm_jax.fit.structure import find_doubt
from rltm_jax.inference.overview import Figures
from rltm_jax.inference.scorer import PolicyScorer, RewardScorer, Scorer
from rltm_jax.inference.scoring import score_documents
from rltm_jax.progress import log
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.inputs import Inputs
from rltm_jax.runs.plan import Plan
from rltm_jax.runs.program import SAMPLE
from rltm_jax.runs.seeds import run_last
from rltm_jax.runs.starts import divide_rest, summarise_clusters
from rltm_jax.text.passages import Passages

Sample = tuple[sparse.csr_array, np.ndarray | None]  # scaled counts and embeddings


class Combined(NamedTuple):
    scorer: Scorer
    documents: Scaled  # the corpus, as the scorer reads it
    params: Params  # of the policy that is stored
    support: Support | None  # None for a lone seed
    instability: Figures  # between the seeds
    doubt: str | None


def combine_runs(
    plan: Plan, inputs: Inputs, seeds: Seeds, n_themes: int, checkpoints: Checkpoints | None
) -> Combined:
    """The themes' topics come first, and the others by size, unless one seed is the model."""
    config, kept, sample = plan.config, seeds.params[seeds.best], _sample(plan, inputs)
    if plan.program.spec.topic_rewards and config.final_model != "best":
        log.warning(
            "Rewards on the topics' words shape each run's β, but this model ranks its words anew "
            f"from the texts. To keep a run's own, give {option('final_model', 'best')}."
        )
    by_seed = [_probabilities(_scorer(one, plan), sample) for one in seeds.params.values()]
    votes = list(map(consensus.votes_of, by_seed))
    with ThreadPoolExecutor(1) as pool:  # the last run leaves a core idle
        instability = pool.submit(_instability, seeds.params.values(), by_seed)
        if config.final_model == "consensus":
            agreed = _agree(votes, n_themes, np.random.default_rng(config.seed))
            clusters = summarise_clusters(agreed, *sample, config.n_topics)
            kept = run_last(plan, inputs, clusters, checkpoints)
    scorer = _scorer(kept, plan)
    if config.final_model == "ensemble":
        members = [_reward_scorer(one, config) for one in seeds.params.values()]
        scorer = ensemble.merge_scorers(members, *sample)
    scorer = scorer.calibrate(*sample)
    if config.final_model != "best":
        sizes = np.nansum(_assign(scorer, inputs), axis=0)
        order = np.r_[:n_themes, n_themes + np.argsort(-sizes[n_themes:], kind="stable")]
        scorer = scorer.reorder(order)
        kept = _reorder(kept, order) if isinstance(scorer, PolicyScorer) else kept
    probabilities = _probabilities(scorer, sample)
    sources = _sources(plan, inputs)
    support = consensus.support(probabilities.argmax(1), votes, sources) if votes[1:] else None
    doubt = find_doubt(config, probabilities, *sample)
    return Combined(Scorer(scorer), inputs.scaled, kept, support, instability.result(), doubt)


def main_topics(plan: Plan, inputs: Inputs, params: Params) -> np.ndarray:
    """Each document's largest topic under one seed, or −1 for a blank."""
    proportions = _assign(_scorer(params, plan).calibrate(*_sample(plan, inputs)), inputs)
    return np.where(plan.corpus.is_blank, -1, proportions.argmax(1)).astype(np.int32)


def _assign(scorer: PolicyScorer | RewardScorer, inputs: Inputs) -> np.ndarray:
    corpus = inputs.corpus
    return score_documents(Scorer(scorer), corpus.texts, inputs.scaled, corpus.is_blank).proportions


def _sample_rows(plan: Plan, inputs: Inputs) -> np.ndarray:
    return np.sort(np.random.default_rng(plan.config.seed).permutation(inputs.train_rows)[:SAMPLE])


def _sample(plan: Plan, inputs: Inputs) -> Sample:
    return inputs.scaled.take(_sample_rows(plan, inputs))


def _sources(plan: Plan, inputs: Inputs) -> np.ndarray:
    rows, texts = _sample_rows(plan, inputs), plan.corpus.texts
    return texts.rows[rows] if isinstance(texts, Passages) else rows


def _scorer(params: Params, plan: Plan) -> PolicyScorer | RewardScorer:
    spec = plan.program.spec
    if spec.assigns_by_policy:
        return PolicyScorer.from_head(params["policy"][spec.distribution.heads[0]], spec.vocab_size)
    return _reward_scorer(params, plan.config)


def _reward_scorer(params: Params, config: ConfigDict) -> RewardScorer:
    """With θ one-hot, every decoder normalises β's row: across words, or else across topics."""
    beta = with_background(params["beta"], config.word_contrast)
    axis = int(config.normalization == "layer")
    centred = beta - beta.mean(axis, keepdims=True)
    logits = centred / np.sqrt(beta.var(axis, keepdims=True) + NORM_EPS)
    vectors = unit_rows(params["vectors"]) if config.embedding_weight else None
    return RewardScorer(special.log_softmax(logits, axis=1), vectors, config.embedding_weight)


def _probabilities(scorer: PolicyScorer | RewardScorer, sample: Sample) -> np.ndarray:
    if isinstance(scorer, PolicyScorer):
        return special.softmax(scorer.logits(*sample), axis=1)
    return Scorer(scorer.calibrate(*sample)).proportions(*sample).astype(np.float32)


def _instability(params: Iterable[Params], by_seed: list[np.ndarray]) -> Figures:
    if len(by_seed) < 2:
        return {}
    return {
        "seed_instability": metrics.instability([top_ids(x["beta"]).tolist() for x in params]),
        "seed_document_instability": metrics.document_instability(by_seed),
    }


def _agree(votes: list[sparse.csr_array], n_themes: int, rng: np.random.Generator) -> np.ndarray:
    held = consensus.held_by(votes, n_themes)
    free = [one[np.flatnonzero(held < 0)][:, n_themes:] for one in votes]
    return divide_rest(held, votes[0].shape[1], lambda _: consensus.find_consensus(free, rng))


def _reorder(params: Params, order: np.ndarray) -> Params:
    """A policy that is the scorer is stored with the model's own order of topics."""

    def of_leaf(path: Any, x: np.ndarray) -> np.ndarray:
        return np.take(x, order, axis=int(path[-1].key == "words"))

    return jax.tree.map_with_path(of_leaf, {name: params[name] for name in ("policy", "beta")})
