"""Rewards on each topic's list of words."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from rltm_jax.core.interfaces import CountingReward, TopicReward
from rltm_jax.core.metrics import Table, pair_npmi


def coherence() -> TopicReward:
    """A word earns its mean strict NPMI with the rest of its list."""

    def value(words: Array, table: Table) -> Array:
        top = words.shape[1]
        ends = np.eye(top, dtype=np.float32)[np.array(np.triu_indices(top, k=1))].sum(0)
        return jnp.matmul(pair_npmi(words, table)[1], ends, precision="highest") / (top - 1)

    return CountingReward("coherence", value, "coherence_weight")  # type: ignore[arg-type]


def diversity(*, vocab_size: int) -> TopicReward:
    """The topics that list a word share one point for it, so the mean is the diversity."""

    def value(words: Array) -> Array:
        return 1 / jnp.zeros(vocab_size, jnp.int32).at[words].add(1)[words]

    return TopicReward("diversity", value, "diversity_weight")
