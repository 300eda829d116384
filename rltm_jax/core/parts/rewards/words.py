"""Σ x log p: the likelihood of a document's words under the decoder."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import dense_counts, project, word_totals
from rltm_jax.core.fast.likelihood import folded_likelihood
from rltm_jax.core.fast.products import exact_product, product
from rltm_jax.core.interfaces import Params, Reward
from rltm_jax.core.layers import NORM_EPS, batch_norm, layer_norm, real_words
from rltm_jax.core.parts.rewards.rank_one import Swapped, quadratic_form


class Folded(NamedTuple):
    """LayerNorm(θβ) written as θ / √(θᵀCθ + eps) · rows, which needs no pass over the words."""

    rows: Array  # [topics, words]: β with each row centred
    columns: Array  # its transpose, stored so that products and gathers read it in order
    gram: Array  # [topics, topics]: C = rows · rowsᵀ / V
    own_log_partition: Array  # [topics]: the log-normaliser of each topic alone


def words(
    *,
    decoder: str,
    normalization: str,
    word_contrast: float,
    one_hot: bool,
    is_padded: bool,
    precision: str,
) -> Reward:
    """In the cheapest form that the decoder and the policy allow."""

    def topic_log_probs(beta: Array) -> Array:
        """[topics, words] of log p for each topic alone."""
        by_layer, is_word = normalization == "layer", real_words(beta, is_padded)
        logits = layer_norm(beta, is_word) if by_layer else batch_norm(beta, jnp.ones(len(beta)))
        return jax.nn.log_softmax(logits if is_word is None else jnp.where(is_word, logits, -1e4))

    def plain_value(beta: Array, batch: Batch, theta: Array) -> Array:
        if decoder == "product":
            log_probs = jax.nn.log_softmax(batch_norm(product(theta, beta, precision), batch.mask))
        else:
            shares = theta + 1e-8  # dropout may remove every topic
            shares /= shares.sum(-1, keepdims=True)
            log_probs = jnp.log(product(shares, jnp.exp(topic_log_probs(beta)), precision) + 1e-30)
        return (dense_counts(batch.counts) * log_probs).sum(-1)

    def make(from_beta: Callable[[Array], Any], **functions: Any) -> Reward:
        def prepare(params: Params) -> Any:
            return from_beta(with_background(params["beta"], word_contrast))

        return Reward(name="words", weight=_by_length, prepare=prepare, **functions)

    if one_hot:
        return make(
            lambda beta: topic_log_probs(beta).T,
            bind=lambda columns, batch: project(batch.counts, columns),
            value=lambda table, _, theta: (theta * table).sum(-1),
            alone=lambda table, _: table,
        )
    if decoder == "product" and normalization == "layer":
        value = functools.partial(_folded_value, precision)
        return make(_fold, bind=_bind, value=value, alone=_alone, swaps=_swaps)
    return make(
        lambda beta: beta,
        value=plain_value,
        alone=lambda beta, batch: project(batch.counts, topic_log_probs(beta).T),
    )


def _by_length(hyper: Any, batch: Batch) -> Array:
    return jnp.exp(-hyper.length_exponent * jnp.log(jnp.maximum(word_totals(batch.counts), 1)))


def with_background(beta: Any, contrast: float) -> Any:
    """The decoder's weights. β holds them less `contrast` times their mean over the topics.

    The decoder can express the same either way, but β's largest entries are then the words that
    mark a topic, and not those that all topics use.
    """
    return beta + contrast / (1 - contrast) * beta.mean(0) if contrast else beta


def _fold(beta: Array) -> Folded:
    rows = beta - beta.mean(1, keepdims=True)
    half = exact_product(rows, stop_gradient(rows).T) / beta.shape[1]
    gram = half + (half - stop_gradient(half)).T  # by symmetry, one product gives the gradient
    logits = stop_gradient(rows * jax.lax.rsqrt(jnp.diag(gram) + NORM_EPS)[:, None])
    return Folded(rows, rows.T, gram, jax.nn.logsumexp(logits, axis=1))


def _bind(decoder: Folded, batch: Batch) -> tuple[Folded, Array]:
    # `folded_likelihood` has these scores' part of the gradient.
    return decoder, project(batch.counts, stop_gradient(decoder.columns))


def _folded_value(precision: str, bound: tuple[Folded, Array], batch: Batch, theta: Array) -> Array:
    decoder, scores = bound
    scaled = theta * jax.lax.rsqrt(quadratic_form(theta, decoder.gram) + NORM_EPS)[:, None]
    return folded_likelihood(precision, scaled, decoder.columns, scores, batch.counts, decoder.rows)


def _alone(bound: tuple[Folded, Array], batch: Batch) -> Array:
    decoder, scores = bound
    normalisers = word_totals(batch.counts)[:, None] * decoder.own_log_partition
    return scores * jax.lax.rsqrt(jnp.diag(decoder.gram) + NORM_EPS) - normalisers


def _swaps(bound: tuple[Folded, Array], batch: Batch, theta: Array, *how: Any) -> Array:
    """Only the log-normaliser is approximate.

    It is the mean of the topics' own, each weighted by the variance that it gives the logits.
    """
    (decoder, scores), swapped = bound, Swapped(theta, *how)
    variances = jnp.diag(decoder.gram)
    excess = variances * (decoder.own_log_partition - math.log(decoder.rows.shape[1]))
    mean_excess = swapped.diagonal(excess) / (swapped.diagonal(variances) + NORM_EPS)
    spread = swapped.quadratic(exact_product(theta, decoder.gram), variances)
    total = swapped.linear(scores) * jax.lax.rsqrt(spread + NORM_EPS)
    return total - word_totals(batch.counts)[:, None] * mean_excess
