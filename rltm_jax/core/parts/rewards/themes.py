"""A prize for giving a known theme's topic to the texts about it, and a price for any other."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from rltm_jax.core.batch import GraphBatch
from rltm_jax.core.fast.products import exact_product
from rltm_jax.core.interfaces import Reward

WEIGHT = 4.0  # about what disagreeing with all neighbours costs
STEEPNESS = 4.0  # of the step from price to prize at a theme's border; by judgement


def themes(gauges: np.ndarray, n_topics: int) -> Reward:
    """The first topics are the themes'. It holds their data, so it has no name in `REWARDS`.

    `gauges` is [themes, embedding_size]. Its product with the mean embedding around a document is
    above 1 where the document is about that theme.
    """

    def bind(_: None, batch: GraphBatch) -> Array:
        excess = exact_product(batch.neighbourhood, jnp.asarray(gauges.T)) - 1
        return jnp.pad(jnp.tanh(STEEPNESS * excess), ((0, 0), (0, n_topics - len(gauges))))

    return Reward(
        name="themes",
        weight=WEIGHT,
        prepare=lambda params: None,
        bind=bind,
        value=lambda table, _, theta: (theta * table).sum(-1),
        alone=lambda table, _: table,
        reads_embeddings=True,
    )
