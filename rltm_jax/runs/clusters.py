"""Starting parameters from a division of the documents into clusters."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rltm_jax.core.decoder import layer_norm
from rltm_jax.core.interfaces import Params
from rltm_jax.core.spec import Spec

# Tuned with the rest of the default, on the corpora of docs/comparison.md.
POLICY_SCALE = 12.0  # how sure the starting policy is of the nearest mean
BACKGROUND = 0.1  # the part of the corpus's word rates that is added to each cluster's


class Clusters(NamedTuple):
    """What a start needs to know of each."""

    means: Any  # [topics, embedding_size]
    counts: Any  # [topics, words]; −1 in a vocabulary's padding


def blank_clusters(spec: Spec) -> Clusters:
    shapes = (spec.embedding_size,), (spec.vocab_size,)
    return Clusters(*(np.zeros((spec.n_topics, *shape), np.float32) for shape in shapes))


def start_from_clusters(params: Params, clusters: Clusters, spec: Spec) -> Params:
    """The decoder gets the clusters' word rates, and the policy picks the nearest mean."""
    means, counts = clusters
    is_word, counts = counts[0] >= 0, jnp.maximum(counts, 0)
    overall = (counts.sum(0) + 0.1) / (counts.sum() + 0.1 * is_word.sum())
    rates = counts / jnp.maximum(counts.sum(1, keepdims=True), 1)
    logits = is_word * layer_norm(jnp.log(rates + BACKGROUND * overall), is_word)
    params = params | {"beta": logits - spec.word_contrast * logits.mean(0)}
    if "vectors" in params:
        params["vectors"] = means
    squared_lengths = jnp.square(means).sum(1)
    scale = spec.distribution.polarity * POLICY_SCALE * jax.lax.rsqrt(squared_lengths.mean() + 1e-6)
    policy, head = params["policy"], spec.distribution.heads[0]
    if spec.network == "linear" and "embeddings" in policy[head]:
        nearest = {"embeddings": scale * means, "bias": -0.5 * scale * squared_lengths}
        params["policy"] = policy | {head: policy[head] | nearest}
    elif "skip" in policy:
        params["policy"] = policy | {"skip": scale * means.T}
    return params
