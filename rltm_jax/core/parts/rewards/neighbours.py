"""log of the share that the policy itself gives a topic in the document's neighbourhood."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.core.batch import Batch, GraphBatch
from rltm_jax.core.fast.counts import without_words
from rltm_jax.core.interfaces import Distribution, Params, Reward
from rltm_jax.core.policy import apply_policy, log_shares
from rltm_jax.errors import InputError

# Tuned with the rest of the default, on the corpora of docs/comparison.md.
SHARPNESS = 0.3  # a mean embedding stands for many documents, which do not all agree
FLOOR = 0.02  # bounds the price of disagreeing with them


def neighbours(
    *, module: nn.Module, distribution: Distribution, inputs: str, skip_path: bool
) -> Reward:
    if inputs == "bow" and not skip_path:
        raise InputError(
            "The neighbours reward needs a policy that reads embeddings. Set inputs=both."
        )

    def bind(params: Params, batch: GraphBatch) -> Array:
        around = Batch(batch.neighbourhood, without_words(batch.counts), batch.mask, batch.columns)
        policy = apply_policy(params, around, module, distribution)
        shares = jax.nn.softmax(SHARPNESS * log_shares(policy, distribution))
        return stop_gradient(jnp.log(shares + FLOOR))

    def value(table: Array, batch: GraphBatch, theta: Array) -> Array:
        """A mixed action earns the mean over its shares."""
        return (jnp.abs(theta) * table).sum(-1) / (jnp.abs(theta).sum(-1) + 1e-12)

    return Reward(
        name="neighbours",
        weight="neighbour_weight",
        prepare=lambda params: stop_gradient({"policy": params["policy"]}),
        bind=bind,
        value=value,
        alone=lambda table, _: table,
        reads_embeddings=True,
    )
