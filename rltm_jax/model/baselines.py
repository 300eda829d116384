"""Baselines for REINFORCE. Topic k's may depend on anything but the action a_k."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.model.counts import word_totals
from rltm_jax.model.decoder import COSINE_EPS, Reward, is_folded
from rltm_jax.model.layers import NORM_EPS
from rltm_jax.model.policy import Gaussian, mean_weights, to_theta
from rltm_jax.model.products import exact_product


def baseline(reward: Reward, policy: Gaussian, weights: Array, dropout: Array) -> Array:
    """b, broadcastable to [documents, topics]. `weights` is the sampled θ before any softmax."""
    spec = reward.spec
    if spec.baseline == "none":
        return jnp.zeros((), weights.dtype)
    expected = mean_weights(policy, spec)
    mean_theta = to_theta(expected, dropout, spec)
    if spec.baseline == "document":
        return reward.total(mean_theta)[:, None]

    # The score of log σ is largest for far actions, whose density is low: hence the half.
    stand_in = 0.5 * expected if spec.rl_policy else expected
    if not is_folded(spec):
        return _exact_swaps(reward, weights, stand_in, dropout)
    theta = to_theta(weights, dropout, spec)
    rescale: Array | float = 1.0
    if spec.theta_softmax:
        normaliser = jax.nn.logsumexp(weights, axis=-1, keepdims=True)
        stand_in = jnp.exp(jnp.minimum(stand_in - normaliser, 30))
        rescale = 1 / (1 - jnp.exp(weights - normaliser) + stand_in + 1e-12)
    swapped = _approximate_swaps(reward, theta, stand_in * dropout - theta, rescale)
    unswapped = _approximate_swaps(reward, mean_theta, jnp.zeros_like(theta), 1.0)
    return swapped + reward.total(mean_theta)[:, None] - unswapped


def _exact_swaps(reward: Reward, weights: Array, stand_in: Array, dropout: Array) -> Array:
    """The reward with each topic's weight swapped in turn, at one decoder pass a topic."""

    def swap(is_topic: Array) -> Array:
        return reward.total(to_theta(jnp.where(is_topic, stand_in, weights), dropout, reward.spec))

    return jax.lax.map(swap, jnp.eye(weights.shape[1], dtype=bool)).T


def _approximate_swaps(
    reward: Reward, theta: Array, change: Array, rescale: Array | float
) -> Array:
    """Column k is nearly the reward at rescale_k · (θ + change_k e_k), by rank-one updates.

    Only the log-normaliser is approximate: it is the mean of the topics' own, each weighted by
    the variance that it gives the logits.
    """
    decoder = reward.decoder

    def linear(scores: Array) -> Array:
        return rescale * ((theta * scores).sum(-1, keepdims=True) + change * scores)

    def quadratic(applied: Array, diagonal: Array) -> Array:
        whole = (theta * applied).sum(-1, keepdims=True)
        return rescale**2 * jnp.maximum(whole + change * (2 * applied + change * diagonal), 0)

    assert reward.word_scores is not None
    variances = jnp.diag(decoder.gram)
    excess = variances * (decoder.own_log_partition - math.log(decoder.rows.shape[1]))
    mean_excess = quadratic(theta * excess, excess) / (
        quadratic(theta * variances, variances) + NORM_EPS
    )
    spread = quadratic(exact_product(theta, decoder.gram), variances)
    total = linear(reward.word_scores) * jax.lax.rsqrt(spread + NORM_EPS)
    total -= word_totals(reward.batch.counts)[:, None] * mean_excess
    if reward.vector_scores is not None and decoder.vector_gram is not None:
        applied = exact_product(theta, decoder.vector_gram)
        squared_length = quadratic(applied, jnp.diag(decoder.vector_gram))
        total += linear(reward.vector_scores) * jax.lax.rsqrt(squared_length + COSINE_EPS)
    return total
