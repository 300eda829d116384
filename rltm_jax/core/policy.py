"""The policy: a network's outputs as a distribution, and the topic weights that it gives."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array
from jax.typing import ArrayLike

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import word_totals
from rltm_jax.core.interfaces import Distribution, Params
from rltm_jax.core.noise import Dropout, no_dropout
from rltm_jax.errors import InputError


def apply_policy(
    params: Params,
    batch: Batch,
    module: nn.Module,
    distribution: Distribution,
    dropout: Dropout = no_dropout,
) -> Any:
    """The distribution's parameters for each document."""
    size = len(word_totals(batch.counts))
    outputs = module.apply({"params": params["policy"]}, batch, dropout)
    if not isinstance(outputs, dict):
        outputs = {distribution.heads[0]: outputs}
    if missing := [name for name in distribution.heads if name not in outputs]:
        raise InputError(
            f"The network gives no {missing[0]!r}. For the {distribution.name} policy, return a "
            f"dict with [documents, topics] for each of: {', '.join(distribution.heads)}."
        )
    return distribution.link(outputs, jnp.ones(size) if batch.mask is None else batch.mask)


def to_theta(weights: Array, dropout: ArrayLike, softmax: bool) -> Array:
    return (jax.nn.softmax(weights) if softmax else weights) * dropout


def topic_entropy(policy: Any, distribution: Distribution) -> Array:
    """The entropy of the topic shares that the policy expects for each document.

    The Gaussian's own entropy would be no bonus: it is Σ log σ, which normalisation holds at 0.
    """
    logs = log_shares(policy, distribution)
    return -(jnp.exp(logs) * logs).sum(-1)


def log_shares(policy: Any, distribution: Distribution) -> Array:
    """[documents, topics]: the log of the share that the policy expects each topic to get."""
    if distribution.log_shares is not None:
        return jax.nn.log_softmax(jax.vmap(distribution.log_shares)(policy))
    return jax.nn.log_softmax(jnp.log(jnp.maximum(jax.vmap(distribution.mean)(policy), 1e-12)))
