"""The expected reward itself, summed over a one-hot policy's few actions. Nothing is sampled."""

import jax.numpy as jnp

from rltm_jax.core.interfaces import Estimator


def exact() -> Estimator:
    return Estimator(
        name="exact", surrogate=lambda samples, _: jnp.zeros_like(samples.rewards[0]), exact=True
    )
