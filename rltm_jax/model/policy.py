"""The Gaussian policy over topics, and the topic weights that an action gives."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array
from jax.typing import ArrayLike

from rltm_jax.model.counts import Counts, project
from rltm_jax.model.layers import activate, batch_norm, layer_norm, weight_initializer
from rltm_jax.model.noise import dropout_mask
from rltm_jax.model.products import product
from rltm_jax.model.spec import Spec


class Batch(NamedTuple):
    """Documents for one step. Rows where `mask` is false are padding and count for nothing."""

    embeddings: Array | None  # [documents, embedding_size]
    counts: Counts  # [documents, vocab_size]
    mask: Array | None = None  # [documents]


class Gaussian(NamedTuple):
    mean: Array
    log_std: Array


class Network(nn.Module):
    """An MLP from a document to one number a topic."""

    spec: Spec

    @nn.compact
    def __call__(self, batch: Batch, salts: Array, rate: ArrayLike) -> Array:
        spec, initializer = self.spec, weight_initializer(self.spec)

        def multiply(x: Array, kernel: Array, *_: Any, **__: Any) -> Array:
            return product(x, kernel, spec.precision)

        first, *later = (*spec.hidden_sizes, spec.n_topics)
        x = self.param("bias", nn.initializers.zeros, (first,), jnp.float32)
        if spec.inputs != "bow":
            shape = (first, spec.embedding_size)  # this way round, its gradient is faster
            weights = self.param("embeddings", initializer, shape, jnp.float32)
            x = x + product(batch.embeddings, weights, spec.precision, "de,he->dh")
        if spec.inputs != "embedding":
            shape = (spec.vocab_size, first)
            x = x + project(batch.counts, self.param("words", initializer, shape, jnp.float32))
        for layer, width in enumerate(later):
            x = activate(x, spec) * dropout_mask(salts[:, layer], x.shape[1], rate)
            name = f"layer_{layer + 1}"
            x = nn.Dense(width, kernel_init=initializer, dot_general=multiply, name=name)(x)
        return x


class Policy(nn.Module):
    """Two separate networks, for μ and log σ. Without `learn_mean`, μ is the prior's: zero."""

    spec: Spec

    @nn.compact
    def __call__(self, batch: Batch, salts: Array, rate: ArrayLike) -> Gaussian:
        spec = self.spec
        log_std = Network(spec, name="log_std")(batch, salts, rate)
        if spec.skip_path:
            shape = (spec.embedding_size, spec.n_topics)
            skip = self.param("skip", nn.initializers.zeros, shape, jnp.float32)
            log_std = log_std + product(batch.embeddings, skip, spec.precision)
        mean = jnp.zeros_like(log_std)
        if spec.learn_mean:
            mean = Network(spec, name="mean")(batch, salts[:, len(spec.hidden_sizes) :], rate)
        if spec.normalization == "layer":
            return Gaussian(mean, layer_norm(log_std))
        mask = jnp.ones(len(mean)) if batch.mask is None else batch.mask
        # ProdLDA normalises the log-variance.
        return Gaussian(batch_norm(mean, mask), 0.5 * batch_norm(log_std, mask))


def log_density(standardised: Array, log_std: Array) -> Array:
    """log π_k(a_k), given (a − μ) / σ."""
    return -0.5 * jnp.square(standardised) - log_std - 0.5 * math.log(2 * math.pi)


def mean_weights(policy: Gaussian, spec: Spec) -> Array:
    """The expected θ before any softmax: E[π(a)] = 1 / (2σ√π), or E[a] = μ."""
    if spec.rl_policy:
        return jnp.exp(-policy.log_std) / (2 * math.sqrt(math.pi))
    return policy.mean


def to_theta(weights: Array, dropout: ArrayLike, spec: Spec) -> Array:
    return (jax.nn.softmax(weights) if spec.theta_softmax else weights) * dropout


def kl_divergence(policy: Gaussian, prior_mean: ArrayLike, prior_std: ArrayLike) -> Array:
    """KL(policy ‖ prior) for each document: the paper's Equation 6."""
    prior_variance = jnp.square(prior_std)
    spread = jnp.square(policy.mean - prior_mean) + jnp.exp(2 * policy.log_std)
    log_ratio = jnp.log(prior_variance) - 2 * policy.log_std
    return 0.5 * (spread / prior_variance + log_ratio - 1).sum(-1)


def topic_entropy(policy: Gaussian, spec: Spec) -> Array:
    """The entropy of the topic shares that the policy expects for each document.

    The Gaussian's own entropy would be no bonus: it is Σ log σ, which normalisation holds at 0.
    """
    log_shares = jax.nn.log_softmax(-policy.log_std if spec.rl_policy else policy.mean)
    return -(jnp.exp(log_shares) * log_shares).sum(-1)
