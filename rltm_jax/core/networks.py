"""Networks from a batch to a distribution's parameters."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import project, word_totals
from rltm_jax.core.fast.products import product
from rltm_jax.core.layers import hidden_units, weight_initializer
from rltm_jax.core.noise import Dropout
from rltm_jax.core.settings import build


class Network(nn.Module):
    """The settings that all built-in networks read."""

    n_topics: int
    vocab_size: int
    embedding_size: int
    inputs: str
    initializer: str
    precision: str


class LinearHead(Network):
    @nn.compact
    def __call__(self, batch: Batch) -> Array:
        zeros, initializer = nn.initializers.zeros, weight_initializer(self.initializer)
        x = self.param("bias", zeros, (self.n_topics,), jnp.float32)
        if self.inputs != "bow":
            shape = (self.n_topics, self.embedding_size)
            weights = self.param("embeddings", initializer, shape, jnp.float32)
            x = x + product(batch.embeddings, weights, self.precision, "de,he->dh")
        if self.inputs != "embedding":
            weights = self.param("words", zeros, (self.vocab_size, self.n_topics), jnp.float32)
            scale = jax.lax.rsqrt(jnp.maximum(word_totals(batch.counts), 1))[:, None]
            x = x + scale * project(batch.counts, weights)
        return x


class Linear(Network):
    """Linear in the embedding, and in the word counts over the root of their sum."""

    heads: tuple[str, ...]

    @nn.compact
    def __call__(self, batch: Batch, dropout: Dropout) -> dict[str, Array]:
        return {name: build(LinearHead, self, name=name)(batch) for name in self.heads}


class Layer(nn.Module):
    """A dense layer's parameters, under the names that Flax gives them."""

    initializer: nn.initializers.Initializer

    @nn.compact
    def __call__(self, *shape: int) -> tuple[Array, Array]:
        kernel = self.param("kernel", self.initializer, shape, jnp.float32)
        return kernel, self.param("bias", nn.initializers.zeros, shape[1:], jnp.float32)


class MLP(Network):
    """Activations are stored in the products' precision.

    They are [units, documents], so that no product has to transpose one.
    """

    hidden_sizes: tuple[int, ...]
    activation: str

    @nn.compact
    def __call__(self, batch: Batch, dropout: Dropout, first_layer: int) -> Array:
        initializer, precision = weight_initializer(self.initializer), self.precision
        first, *later = (*self.hidden_sizes, self.n_topics)
        bias, terms = self.param("bias", nn.initializers.zeros, (first,), jnp.float32), []
        if self.inputs != "bow":
            weights = self.param(
                "embeddings", initializer, (first, self.embedding_size), jnp.float32
            )
            stored = precision if later else "float32"
            terms.append(product(weights, batch.embeddings, precision, "he,de->hd", stored))
        if self.inputs != "embedding":
            weights = self.param("words", initializer, (self.vocab_size, first), jnp.float32)
            terms.append(project(batch.counts, weights).T)
        x = sum(terms[1:], terms[0])
        for layer, width in enumerate(later):
            mask = dropout(jnp.ones(x.shape[::-1], jnp.float32), first_layer + layer).T
            x = hidden_units(x, bias, mask, self.activation, precision)
            kernel, bias = Layer(initializer, name=f"layer_{layer + 1}")(len(x), width)
            if layer == len(later) - 1:
                return product(x, kernel, precision, "id,ij->dj") + bias
            x = product(kernel, x, precision, "ij,id->jd", precision)
        return x.T + bias


class MLPs(Network):
    """The paper's: a separate MLP for each of the distribution's heads."""

    heads: tuple[str, ...]
    hidden_sizes: tuple[int, ...]
    activation: str
    skip_path: bool

    @nn.compact
    def __call__(self, batch: Batch, dropout: Dropout) -> dict[str, Array]:
        outputs = {
            name: build(MLP, self, name=name)(batch, dropout, number * len(self.hidden_sizes))
            for number, name in enumerate(self.heads)
        }
        if self.skip_path:
            shape = (self.embedding_size, self.n_topics)
            skip = self.param("skip", nn.initializers.zeros, shape, jnp.float32)
            outputs[self.heads[0]] += product(batch.embeddings, skip, self.precision)
        return outputs


NETWORKS = {"mlp": MLPs, "linear": Linear}
