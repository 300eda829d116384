"""The built-in networks, by the name that `network` gives, and how any network is applied."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.errors import InputError
from rltm_jax.core.fast.counts import project, word_totals
from rltm_jax.core.fast.products import product
from rltm_jax.core.interfaces import Distribution, Dropout, Params
from rltm_jax.core.parts.noise import no_dropout
from rltm_jax.core.policy import MLPs, Network
from rltm_jax.core.settings import build


class LinearHead(Network):
    @nn.compact
    def __call__(self, batch: Batch) -> Array:
        x = self.zeros("bias", self.n_topics)
        if self.inputs != "bow":
            weights = self.weights("embeddings", self.n_topics, self.embedding_size)
            x = x + product(batch.embeddings, weights, self.precision, "de,he->dh")
        if self.inputs != "embedding":
            weights = self.zeros("words", self.vocab_size, self.n_topics)
            scale = jax.lax.rsqrt(jnp.maximum(word_totals(batch.counts), 1))[:, None]
            x = x + scale * project(batch.counts, weights)
        return x


class Linear(Network):
    """Linear in the embedding, and in the word counts over the root of their sum."""

    reads: ClassVar = ()
    heads: tuple[str, ...]

    @nn.compact
    def __call__(self, batch: Batch, dropout: Dropout) -> dict[str, Array]:
        return {name: build(LinearHead, self, name=name)(batch) for name in self.heads}


NETWORKS = {"mlp": MLPs, "linear": Linear}


def apply_policy(
    params: Params,
    batch: Batch,
    module: nn.Module,
    distribution: Distribution,
    dropout: Dropout = no_dropout,
) -> Any:
    """The distribution's parameters for each document."""
    outputs = module.apply({"params": params["policy"]}, batch, dropout)
    if not isinstance(outputs, dict):
        outputs = {distribution.heads[0]: outputs}
    if missing := [name for name in distribution.heads if name not in outputs]:
        raise InputError(
            f"The network gives no {missing[0]!r}. For the {distribution.name} policy, return a "
            f"dict with [documents, topics] for each of: {', '.join(distribution.heads)}."
        )
    mask = jnp.ones_like(word_totals(batch.counts)) if batch.mask is None else batch.mask
    return distribution.link(outputs, mask)
