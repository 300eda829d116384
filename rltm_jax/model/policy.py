"""The policy: a network's outputs as a distribution, and the topic weights that it gives."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rltm_jax.errors import InputError
from rltm_jax.model.batch import Batch
from rltm_jax.model.counts import word_totals
from rltm_jax.model.interfaces import Params
from rltm_jax.model.noise import Dropout, no_dropout

if TYPE_CHECKING:
    from rltm_jax.model.spec import Spec


def policy_of(params: Params, batch: Batch, spec: "Spec", dropout: Dropout = no_dropout) -> Any:
    """The distribution's parameters for each document."""
    distribution, size = spec.distribution, len(word_totals(batch.counts))
    outputs = spec.module.apply({"params": params["policy"]}, batch, dropout)
    if not isinstance(outputs, dict):
        outputs = {distribution.heads[0]: outputs}
    if missing := [name for name in distribution.heads if name not in outputs]:
        raise InputError(
            f"The network gives no {missing[0]!r}. For the {distribution.name} policy, return a "
            f"dict with [documents, topics] for each of: {', '.join(distribution.heads)}."
        )
    return distribution.link(outputs, jnp.ones(size) if batch.mask is None else batch.mask)


def to_theta(weights: Array, dropout: ArrayLike, spec: "Spec") -> Array:
    return (jax.nn.softmax(weights) if spec.theta_softmax else weights) * dropout


def topic_entropy(policy: Any, spec: "Spec") -> Array:
    """The entropy of the topic shares that the policy expects for each document.

    The Gaussian's own entropy would be no bonus: it is Σ log σ, which normalisation holds at 0.
    """
    logs = log_shares(policy, spec)
    return -(jnp.exp(logs) * logs).sum(-1)


def log_shares(policy: Any, spec: "Spec") -> Array:
    """[documents, topics]: the log of the share that the policy expects each topic to get."""
    distribution = spec.distribution
    if distribution.log_shares is not None:
        return jax.nn.log_softmax(jax.vmap(distribution.log_shares)(policy))
    return jax.nn.log_softmax(jnp.log(jnp.maximum(jax.vmap(distribution.mean)(policy), 1e-12)))
