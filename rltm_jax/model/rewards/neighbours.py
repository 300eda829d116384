"""log of the share that the policy itself gives a topic in the document's neighbourhood."""

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.errors import InputError
from rltm_jax.model.batch import Batch, GraphBatch
from rltm_jax.model.counts import emptied
from rltm_jax.model.interfaces import Params, Reward
from rltm_jax.model.policy import log_shares, policy_of

if TYPE_CHECKING:
    from rltm_jax.model.spec import Spec

SHARPNESS = 0.3  # a mean embedding stands for many documents, which do not all agree
BALANCE = 0.3  # a large topic has more neighbours to agree with, and would swallow small ones
FLOOR = 0.02  # bounds the price of disagreeing with them


def neighbours(spec: "Spec") -> Reward:
    if spec.inputs == "bow" and not spec.skip_path:
        raise InputError(
            "The neighbours reward needs a policy that reads embeddings. Set inputs=both."
        )

    def bind(params: Params, batch: GraphBatch) -> Array:
        no_words = emptied(batch.counts)
        around = policy_of(params, Batch(batch.neighbourhood, no_words, batch.mask), spec)
        shares = jax.nn.softmax(SHARPNESS * log_shares(around, spec))
        return stop_gradient(jnp.log(shares + FLOOR) - BALANCE * params["log_sizes"])

    def value(table: Array, batch: GraphBatch, theta: Array) -> Array:
        """A mixed action earns the mean over its shares."""
        return (jnp.abs(theta) * table).sum(-1) / (jnp.abs(theta).sum(-1) + 1e-12)

    return Reward(
        name="neighbours",
        weight="neighbour_weight",
        init=lambda *_: {"log_sizes": jnp.zeros(spec.n_topics, jnp.float32)},  # a start sets them
        prepare=lambda params: stop_gradient({x: params[x] for x in ("policy", "log_sizes")}),
        bind=bind,
        value=value,
        alone=lambda table, _: table,
        reads_embeddings=True,
    )
