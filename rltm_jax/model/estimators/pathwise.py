"""The reparameterisation gradient, which flows through the action and needs no score term."""

from typing import TYPE_CHECKING

import jax.numpy as jnp

from rltm_jax.model.interfaces import Estimator

if TYPE_CHECKING:
    from rltm_jax.model.spec import Spec


def pathwise(spec: "Spec") -> Estimator:
    return Estimator(
        name="pathwise",
        surrogate=lambda samples, _: jnp.zeros_like(samples.rewards[0]),
        actions=spec.actions or 1,
        pathwise=True,
    )
