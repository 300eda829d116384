"""Σ x log p: the likelihood of a document's words under the decoder."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.model.batch import Batch
from rltm_jax.model.counts import dense_counts, project, word_totals
from rltm_jax.model.interfaces import Params, Reward
from rltm_jax.model.layers import NORM_EPS, batch_norm, layer_norm, real_words
from rltm_jax.model.likelihood import folded_likelihood
from rltm_jax.model.products import exact_product, product
from rltm_jax.model.rewards.rank_one import Swapped, quadratic_form

if TYPE_CHECKING:
    from rltm_jax.model.spec import Spec


class Folded(NamedTuple):
    """LayerNorm(θβ) written as θ / √(θᵀCθ + eps) · rows, which needs no pass over the words."""

    rows: Array  # [topics, words]: β with each row centred
    columns: Array  # its transpose, stored so that products and gathers read it in order
    gram: Array  # [topics, topics]: C = rows · rowsᵀ / V
    own_log_partition: Array  # [topics]: the log-normaliser of each topic alone


def words(spec: "Spec") -> Reward:
    reward = _cheapest_form(spec)

    def prepare(params: Params) -> Any:
        return reward.prepare({"beta": with_background(params["beta"], spec.word_contrast)})

    return dataclasses.replace(reward, prepare=prepare, weight=_by_length)


def _by_length(hyper: Any, batch: Batch) -> Array:
    return jnp.exp(-hyper.length_exponent * jnp.log(jnp.maximum(word_totals(batch.counts), 1)))


def with_background(beta: Any, contrast: float) -> Any:
    """The decoder's weights. β holds them less `contrast` times their mean over the topics.

    The decoder can express the same either way, but β's largest entries are then the words that
    mark a topic, and not those that all topics use.
    """
    return beta + contrast / (1 - contrast) * beta.mean(0) if contrast else beta


def _cheapest_form(spec: "Spec") -> Reward:
    if spec.distribution.one_hot:
        return Reward(
            name="words",
            prepare=lambda params: topic_log_probs(params["beta"], spec).T,
            bind=lambda columns, batch: project(batch.counts, columns),
            value=lambda table, _, theta: (theta * table).sum(-1),
            alone=lambda table, _: table,
        )
    if spec.decoder == "product" and spec.normalization == "layer":
        return _folded(spec)

    def value(beta: Array, batch: Batch, theta: Array) -> Array:
        return (dense_counts(batch.counts) * word_log_probs(theta, beta, batch.mask, spec)).sum(-1)

    return Reward(
        name="words",
        prepare=lambda params: params["beta"],
        value=value,
        alone=lambda beta, batch: project(batch.counts, topic_log_probs(beta, spec).T),
    )


def topic_log_probs(beta: Array, spec: "Spec") -> Array:
    """[topics, words] of log p for each topic alone."""
    by_layer, is_word = spec.normalization == "layer", real_words(beta, spec)
    logits = layer_norm(beta, is_word) if by_layer else batch_norm(beta, jnp.ones(len(beta)))
    return jax.nn.log_softmax(logits if is_word is None else jnp.where(is_word, logits, -1e4))


def word_log_probs(theta: Array, beta: Array, mask: Array, spec: "Spec") -> Array:
    """[documents, words] of log p, for the decoders that cannot be folded."""
    if spec.decoder == "product":
        return jax.nn.log_softmax(batch_norm(product(theta, beta, spec.precision), mask))
    shares = theta + 1e-8  # dropout may remove every topic
    topics = jnp.exp(topic_log_probs(beta, spec))
    return jnp.log(product(shares / shares.sum(-1, keepdims=True), topics, spec.precision) + 1e-30)


def _folded(spec: "Spec") -> Reward:
    def prepare(params: Params) -> Folded:
        beta = params["beta"]
        rows = beta - beta.mean(1, keepdims=True)
        own = stop_gradient(jax.nn.logsumexp(layer_norm(beta), axis=1))
        return Folded(rows, rows.T, exact_product(rows, rows.T) / beta.shape[1], own)

    def bind(decoder: Folded, batch: Batch) -> tuple[Folded, Array]:
        # `folded_likelihood` has these scores' part of the gradient.
        return decoder, project(batch.counts, stop_gradient(decoder.columns))

    def value(bound: tuple[Folded, Array], batch: Batch, theta: Array) -> Array:
        decoder, scores = bound
        scaled = theta * jax.lax.rsqrt(quadratic_form(theta, decoder.gram) + NORM_EPS)[:, None]
        given = scores, batch.counts, decoder.rows
        return folded_likelihood(spec.precision, scaled, decoder.columns, *given)

    return Reward(name="words", prepare=prepare, bind=bind, value=value, alone=_alone, swaps=_swaps)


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
    mean_excess = swapped.quadratic(theta * excess, excess) / (
        swapped.quadratic(theta * variances, variances) + NORM_EPS
    )
    spread = swapped.quadratic(exact_product(theta, decoder.gram), variances)
    total = swapped.linear(scores) * jax.lax.rsqrt(spread + NORM_EPS)
    return total - word_totals(batch.counts)[:, None] * mean_excess
