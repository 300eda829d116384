"""Where a run starts: at random, from given clusters of the documents, or from a state."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rltm_jax.core.decoder import layer_norm
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.optimizer import make_optimizer
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State, as_threefry, init
from rltm_jax.runs.loop import Run
from rltm_jax.runs.program import Program

# Tuned with the rest of the default, on the corpora of docs/benchmarks.md.
POLICY_SCALE = 12.0  # how sure the starting policy is of the nearest mean
BACKGROUND = 0.1  # the part of the corpus's word rates that is added to each cluster's


class Clusters(NamedTuple):
    """What a start needs to know of each."""

    means: Any  # [topics, embedding_size]
    counts: Any  # [topics, words]; −1 in a vocabulary's padding


class Task(NamedTuple):
    """One run to do."""

    name: str  # of its checkpoints
    key: Any  # Threefry key data
    hyper: Hyper
    total_steps: int
    seed: int = 0
    point: int | None = None  # of a sweep
    clusters: Callable[[], Clusters] | None = None  # not called if the run is resumed
    state: State | None = None  # to go on from, in place of a start
    first_step: int = 0  # where that state stands

    def going_on_from(self, state: State, program: Program) -> "Task":
        """Its steps follow the state's, from the start of an epoch."""
        first: Any = -(-state.step // program.steps_per_epoch) * program.steps_per_epoch
        scheduled_steps = first.astype(np.float32) + self.hyper.total_steps
        return self._replace(
            state=state,
            first_step=first,
            total_steps=first + self.total_steps,
            hyper=self.hyper._replace(total_steps=scheduled_steps),
        )


def blank_clusters(spec: Spec) -> Clusters:
    means = np.zeros((spec.n_topics, spec.embedding_size), np.float32)
    return Clusters(means, np.zeros((spec.n_topics, spec.vocab_size), np.float32))


def _split(key: Array) -> Array:
    """For the state and the shuffle. Recorded runs split three ways."""
    return jax.random.split(as_threefry(key), 3)


def start_run(key: Array, total_steps: Any, clusters: Clusters | None, program: Program) -> Run:
    spec = program.spec
    state = init(_split(key)[0], spec)
    if clusters is not None:
        params = start_from_clusters(state.params, clusters, spec)
        state = state._replace(params=params, opt_state=make_optimizer(Hyper(), spec).init(params))
    return run_from(state, key, total_steps, program)


def run_from(state: State, key: Array, total_steps: Any, program: Program) -> Run:
    """A run that goes on from this state, at the start of an epoch."""
    n_epochs = -(-jnp.asarray(state.step, jnp.int32) // program.steps_per_epoch)
    return Run(
        state=state,
        shuffle_key=jax.random.key_data(_split(key)[1]),
        position=n_epochs * program.steps_per_epoch,
        total_steps=jnp.asarray(total_steps, jnp.int32),
        best_params=state.params,
        best_npmi=jnp.float32(-jnp.inf),
        best_epoch=n_epochs,
    )


def start_from_clusters(params: Params, clusters: Clusters, spec: Spec) -> Params:
    """The decoder gets the clusters' word rates, and the policy picks the nearest mean."""
    means = clusters.means
    is_word = clusters.counts[0] >= 0
    counts = jnp.maximum(clusters.counts, 0)
    overall = (counts.sum(0) + 0.1) / (counts.sum() + 0.1 * is_word.sum())
    rates = counts / jnp.maximum(counts.sum(1, keepdims=True), 1)
    logits = is_word * layer_norm(jnp.log(rates + BACKGROUND * overall), is_word)
    params = params | {"beta": logits - spec.word_contrast * logits.mean(0)}
    if "vectors" in params:
        params["vectors"] = means
    squared_lengths = jnp.square(means).sum(1)
    scale = spec.distribution.polarity * POLICY_SCALE * jax.lax.rsqrt(squared_lengths.mean() + 1e-6)
    policy = params["policy"]
    head = spec.distribution.heads[0]
    if spec.network == "linear" and "embeddings" in policy[head]:
        nearest = {"embeddings": scale * means, "bias": -0.5 * scale * squared_lengths}
        params["policy"] = policy | {head: policy[head] | nearest}
    elif "skip" in policy:
        params["policy"] = policy | {"skip": scale * means.T}
    return params
