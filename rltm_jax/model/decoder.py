"""From topic weights θ to words, and the reward that a document gives them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from rltm_jax.model.counts import densify, project
from rltm_jax.model.layers import NORM_EPS, batch_norm, layer_norm
from rltm_jax.model.likelihood import folded_likelihood
from rltm_jax.model.policy import Batch
from rltm_jax.model.products import exact_product, product
from rltm_jax.model.spec import Spec

COSINE_EPS = 1e-12


class Decoder(NamedTuple):
    """All that depends on the topics alone, and so is computed once a step."""

    rows: Array  # [topics, words]: β, each row centred if the LayerNorm is folded
    columns: Array  # its transpose, stored so that products and gathers read it in order
    gram: Array  # [topics, topics]: C = rows · rowsᵀ / V
    own_log_partition: Array  # [topics]: the log-normaliser of each topic alone
    vectors: Array | None  # [topics, embedding_size]: T
    vector_gram: Array | None  # T · Tᵀ


def is_folded(spec: Spec) -> bool:
    """Whether LayerNorm(θβ) can be written θ / √(θᵀCθ + eps) · rows, with no pass over words."""
    return spec.decoder == "product" and spec.normalization == "layer"


def prepare_decoder(beta: Array, vectors: Array | None, spec: Spec) -> Decoder:
    rows = beta - beta.mean(1, keepdims=True) if is_folded(spec) else beta
    own = jax.lax.stop_gradient(jax.nn.logsumexp(layer_norm(beta), axis=1))
    vector_gram = None if vectors is None else exact_product(vectors, vectors.T)
    gram = exact_product(rows, rows.T) / beta.shape[1]
    return Decoder(rows, rows.T, gram, own, vectors, vector_gram)


def word_log_probs(theta: Array, beta: Array, mask: Array, spec: Spec) -> Array:
    """[documents, words] of log p, for any decoder, computed as it is defined."""
    if spec.decoder == "product":
        logits = product(theta, beta, spec.precision)
        normalised = layer_norm(logits) if is_folded(spec) else batch_norm(logits, mask)
        return jax.nn.log_softmax(normalised)
    by_layer = spec.normalization == "layer"
    topics = jax.nn.softmax(layer_norm(beta) if by_layer else batch_norm(beta, jnp.ones(len(beta))))
    shares = theta + 1e-8  # dropout may remove every topic
    return jnp.log(product(shares / shares.sum(-1, keepdims=True), topics, spec.precision) + 1e-30)


def quadratic_form(theta: Array, matrix: Array) -> Array:
    return jnp.maximum((exact_product(theta, matrix) * theta).sum(-1), 0)


@struct.dataclass
class Reward:
    """R(θ) for each document of a batch, with the parts that do not depend on θ at hand."""

    decoder: Decoder
    batch: Batch
    word_scores: Array | None  # [documents, topics]: counts · columns
    vector_scores: Array | None  # [documents, topics]: weight × unit embedding · Tᵀ
    spec: Spec = struct.field(pytree_node=False)

    def log_likelihood(self, theta: Array) -> Array:
        decoder, batch = self.decoder, self.batch
        if self.word_scores is None:
            assert batch.mask is not None
            log_probs = word_log_probs(theta, decoder.rows, batch.mask, self.spec)
            return (densify(batch.counts) * log_probs).sum(-1)
        scaled = theta * jax.lax.rsqrt(quadratic_form(theta, decoder.gram) + NORM_EPS)[:, None]
        given = self.word_scores, batch.counts, decoder.rows
        return folded_likelihood(self.spec.precision, scaled, decoder.columns, *given)

    def similarity(self, theta: Array) -> Array:
        """w · cos(θT, e), or zero without the embedding reward."""
        if self.vector_scores is None or self.decoder.vector_gram is None:
            return jnp.zeros(len(theta), theta.dtype)
        squared_length = quadratic_form(theta, self.decoder.vector_gram)
        return (theta * self.vector_scores).sum(-1) * jax.lax.rsqrt(squared_length + COSINE_EPS)

    def total(self, theta: Array) -> Array:
        return self.log_likelihood(theta) + self.similarity(theta)


def make_reward(decoder: Decoder, batch: Batch, embedding_weight: ArrayLike, spec: Spec) -> Reward:
    word_scores = vector_scores = None
    if is_folded(spec):  # `folded_likelihood` has their part of the gradient
        word_scores = project(batch.counts, jax.lax.stop_gradient(decoder.columns))
    if decoder.vectors is not None and batch.embeddings is not None:
        squared_length = jnp.square(batch.embeddings).sum(-1, keepdims=True)
        scale = embedding_weight * jax.lax.rsqrt(squared_length + COSINE_EPS)
        vector_scores = scale * product(batch.embeddings, decoder.vectors.T, spec.precision)
    return Reward(decoder, batch, word_scores, vector_scores, spec)
