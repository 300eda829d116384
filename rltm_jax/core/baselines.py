"""Baselines for the score function. A factor's may depend on anything but that factor's action."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.policy import to_theta
from rltm_jax.core.spec import Spec
from rltm_jax.core.terms import Term, weighted_sum


def baseline(terms: list[Term], policy: Any, weights: Array, dropout: Array, spec: Spec) -> Array:
    """b, broadcastable to [documents, factors]. `weights` is the sampled θ before any softmax."""
    distribution = spec.distribution
    mean_theta = to_theta(jax.vmap(distribution.mean)(policy), dropout, spec.theta_softmax)
    if spec.baseline == "document" or distribution.stand_in is None:
        return weighted_sum(terms, (term.value(mean_theta) for term in terms))[:, None]
    given = weights, jax.vmap(distribution.stand_in)(policy), dropout, spec

    def of_term(term: Term) -> Array:
        if term.reward.swaps:
            return approximate_swaps(term, mean_theta, *given)
        # The host is asked once, and not for each topic.
        return term.value(mean_theta)[:, None] if term.reward.host else exact_swaps(term, *given)

    return weighted_sum(terms, map(of_term, terms))


def exact_swaps(term: Term, weights: Array, stand_in: Array, dropout: Array, spec: Spec) -> Array:
    """The reward with each topic's weight swapped in turn, at one evaluation a topic."""

    def swap(is_topic: Array) -> Array:
        swapped = jnp.where(is_topic, stand_in, weights)
        return term.value(to_theta(swapped, dropout, spec.theta_softmax))

    return jax.lax.map(swap, jnp.eye(weights.shape[1], dtype=bool)).T


def approximate_swaps(
    term: Term, mean_theta: Array, weights: Array, stand_in: Array, dropout: Array, spec: Spec
) -> Array:
    """The same by the reward's own shortcut, corrected by its error at the mean θ."""
    assert term.reward.swaps is not None
    swaps = functools.partial(term.reward.swaps, term.bound, term.batch)
    theta = to_theta(weights, dropout, spec.theta_softmax)
    rescale: Array | float = 1.0
    if spec.theta_softmax:
        normaliser = jax.nn.logsumexp(weights, axis=-1, keepdims=True)
        stand_in = jnp.exp(jnp.minimum(stand_in - normaliser, 30))
        rescale = 1 / (1 - jnp.exp(weights - normaliser) + stand_in + 1e-12)
    swapped = swaps(theta, stand_in * dropout - theta, rescale)
    error = term.value(mean_theta) - swaps(mean_theta, jnp.zeros_like(theta), 1.0)[:, 0]
    return swapped + error[:, None]
