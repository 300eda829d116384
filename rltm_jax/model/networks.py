"""Networks from a batch to a distribution's parameters."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from rltm_jax.model.batch import Batch
from rltm_jax.model.counts import project, word_totals
from rltm_jax.model.layers import activate, weight_initializer
from rltm_jax.model.noise import Dropout
from rltm_jax.model.products import product

if TYPE_CHECKING:
    from rltm_jax.model.spec import Spec


class Head(nn.Module):
    """An MLP from a document to one number a topic."""

    spec: "Spec"

    @nn.compact
    def __call__(self, batch: Batch, dropout: Dropout, first_layer: int) -> Array:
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
            x = dropout(activate(x, spec), first_layer + layer)
            name = f"layer_{layer + 1}"
            x = nn.Dense(width, kernel_init=initializer, dot_general=multiply, name=name)(x)
        return x


class MLPs(nn.Module):
    """The paper's: a separate MLP for each of the distribution's heads."""

    spec: "Spec"

    @nn.compact
    def __call__(self, batch: Batch, dropout: Dropout) -> dict[str, Array]:
        spec, heads = self.spec, self.spec.distribution.heads
        outputs = {
            name: Head(spec, name=name)(batch, dropout, number * len(spec.hidden_sizes))
            for number, name in enumerate(heads)
        }
        if spec.skip_path:
            shape = (spec.embedding_size, spec.n_topics)
            skip = self.param("skip", nn.initializers.zeros, shape, jnp.float32)
            outputs[heads[0]] += product(batch.embeddings, skip, spec.precision)
        return outputs


class LinearHead(nn.Module):
    spec: "Spec"

    @nn.compact
    def __call__(self, batch: Batch) -> Array:
        spec, zeros = self.spec, nn.initializers.zeros
        x = self.param("bias", zeros, (spec.n_topics,), jnp.float32)
        if spec.inputs != "bow":
            shape = (spec.n_topics, spec.embedding_size)
            weights = self.param("embeddings", weight_initializer(spec), shape, jnp.float32)
            x = x + product(batch.embeddings, weights, spec.precision, "de,he->dh")
        if spec.inputs != "embedding":
            weights = self.param("words", zeros, (spec.vocab_size, spec.n_topics), jnp.float32)
            scale = jax.lax.rsqrt(jnp.maximum(word_totals(batch.counts), 1))[:, None]
            x = x + scale * project(batch.counts, weights)
        return x


class Linear(nn.Module):
    """Linear in the embedding, and in the word counts over the root of their sum."""

    spec: "Spec"

    @nn.compact
    def __call__(self, batch: Batch, dropout: Dropout) -> dict[str, Array]:
        heads = self.spec.distribution.heads
        return {name: LinearHead(self.spec, name=name)(batch) for name in heads}


NETWORKS = {"mlp": MLPs, "linear": Linear}
