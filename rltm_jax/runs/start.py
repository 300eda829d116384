"""Where a run starts: at random, from k-means on the embeddings, or from given clusters."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.clustering.blocks import normalise
from rltm_jax.clustering.kmeans import CANDIDATES, Draws, kmeans
from rltm_jax.core.decoder import layer_norm
from rltm_jax.core.fast.counts import project_transposed
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.optimizer import make_optimizer
from rltm_jax.core.step import State, as_threefry, init
from rltm_jax.runs.batches import Documents, shuffle_places, take_batch
from rltm_jax.runs.clusters import Clusters, start_from_clusters
from rltm_jax.runs.loop import Run
from rltm_jax.runs.program import SAMPLE, Program

ROUNDS = 15  # of k-means; few documents still move by then
BLOCK = 1024  # documents whose words are summed at once
PRIOR_WORDS = 0.5  # a cluster's counts are smoothed with this many average clusters
# How strongly the clusters show in β and in the skip path; tuned on the labelled corpora.
BETA_SCALE, SKIP_SCALE = 0.1, 5.0


def _keys(key: Array) -> Array:
    """For the state, the shuffle, the sample and k-means."""
    *first, start_key = jax.random.split(as_threefry(key), 3)
    return jnp.stack([*first, *jax.random.split(start_key)])


@functools.partial(jax.jit, static_argnames="program")
def sample_rows(key: Array, program: Program) -> Array:
    size = program.n_documents
    return shuffle_places(jnp.arange(min(size, SAMPLE)), size, _keys(key)[2])


def start_run(key: Array, total_steps: Array, given: Any, program: Program) -> Run:
    """The graph start is given its `Clusters`.

    k-means is given the corpus or, if the program is streamed, the documents of `sample_rows`.
    """
    state_key, _, _, kmeans_key = _keys(key)
    state, spec = init(state_key, program.spec), program.spec
    params = state.params
    if program.start == "graph":
        params = start_from_clusters(params, given, spec)
    elif program.start == "kmeans":
        rows = sample_rows(key, program)
        rows = jnp.arange(len(rows)) if program.streamed else rows
        with jax.default_matmul_precision("highest"):
            params = _from_kmeans(params, kmeans_key, given, rows, program)
    state = state._replace(params=params, opt_state=make_optimizer(Hyper(), spec).init(params))
    return run_from(state, key, total_steps, program)


def run_from(state: State, key: Array, total_steps: Any, program: Program) -> Run:
    """A run that goes on from this state, at the start of an epoch."""
    n_epochs = -(-jnp.asarray(state.step, jnp.int32) // program.steps_per_epoch)
    return Run(
        state=state,
        shuffle_key=jax.random.key_data(_keys(key)[1]),
        position=n_epochs * program.steps_per_epoch,
        total_steps=jnp.asarray(total_steps, jnp.int32),
        best_params=state.params,
        best_npmi=jnp.float32(-jnp.inf),
        best_epoch=n_epochs,
    )


def _words_by_cluster(
    documents: Documents, rows: Array, clusters: Array, program: Program
) -> Array:
    spec, size = program.spec, min(BLOCK, len(rows))

    def add(block: Array, total: Array) -> Array:
        places = block * size + jnp.arange(size)
        counts = take_batch(documents, rows[places], places < len(rows), program).counts
        return total + project_transposed(counts, jax.nn.one_hot(clusters[places], spec.n_topics))

    zeros = jnp.zeros((spec.vocab_size, spec.n_topics), jnp.float32)
    return jax.lax.fori_loop(0, -(-len(rows) // size), add, zeros).T


def _from_kmeans(
    params: Params, key: Array, documents: Documents, rows: Array, program: Program
) -> Params:
    spec, beta = program.spec, params["beta"]
    points = normalise(documents.embeddings[rows, : spec.embedding_size])
    draws = Draws(jax.random.uniform(key, (len(beta), CANDIDATES)), len(beta))
    centroids, clusters = kmeans(points, draws, ROUNDS)
    counts = _words_by_cluster(documents, rows, clusters, program)
    if spec.network == "linear":
        return start_from_clusters(params, Clusters(centroids, counts), spec)
    average = counts.mean(0) + 1 / len(beta)
    log_ratios = jnp.log(counts / average + PRIOR_WORDS)
    params = {**params, "beta": BETA_SCALE * layer_norm(log_ratios) + 0.1 * beta}
    if "vectors" in params:
        params["vectors"] = centroids
    if "skip" in params["policy"]:
        skip = spec.distribution.polarity * SKIP_SCALE * centroids.T
        params["policy"] = {**params["policy"], "skip": skip}
    return params
