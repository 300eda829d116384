"""cos(θT, e): how near a mixture of trainable topic vectors T lies to the embedding e."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.products import exact_product, product
from rltm_jax.core.interfaces import Params, Reward
from rltm_jax.core.layers import weight_initializer
from rltm_jax.core.parts.rewards.rank_one import Swapped, quadratic_form

COSINE_EPS = 1e-12  # only keeps a zero vector finite


def embedding(*, n_topics: int, embedding_size: int, initializer: str, precision: str) -> Reward:
    def init(key: Array, _: Any) -> Params:
        shape = (n_topics, embedding_size)
        return {"vectors": weight_initializer(initializer)(key, shape, jnp.float32)}

    def prepare(params: Params) -> tuple[Array, Array]:
        return params["vectors"], exact_product(params["vectors"], params["vectors"].T)

    def bind(prepared: tuple[Array, Array], batch: Batch) -> tuple[Array, Array]:
        vectors, gram = prepared
        scale = jax.lax.rsqrt(jnp.square(batch.embeddings).sum(-1, keepdims=True) + COSINE_EPS)
        return scale * product(batch.embeddings, vectors.T, precision), gram

    return Reward(
        name="embedding",
        weight="embedding_weight",
        init=init,
        prepare=prepare,
        bind=bind,
        value=_cosine,
        alone=lambda bound, _: bound[0] * jax.lax.rsqrt(jnp.diag(bound[1]) + COSINE_EPS),
        swaps=_swaps,
        reads_embeddings=True,
    )


def _cosine(bound: tuple[Array, Array], batch: Batch, theta: Array) -> Array:
    scores, gram = bound
    return (theta * scores).sum(-1) * jax.lax.rsqrt(quadratic_form(theta, gram) + COSINE_EPS)


def _swaps(bound: tuple[Array, Array], batch: Batch, theta: Array, *how: Any) -> Array:
    (scores, gram), swapped = bound, Swapped(theta, *how)
    squared_length = swapped.quadratic(exact_product(theta, gram), jnp.diag(gram))
    return swapped.linear(scores) * jax.lax.rsqrt(squared_length + COSINE_EPS)
