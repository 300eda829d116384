"""The reparameterisation gradient, which flows through the action and needs no score term."""

import jax.numpy as jnp

from rltm_jax.core.interfaces import Estimator


def pathwise(actions: int | None) -> Estimator:
    return Estimator(
        name="pathwise",
        surrogate=lambda samples, _: jnp.zeros_like(samples.rewards[0]),
        actions=actions or 1,
        pathwise=True,
    )
