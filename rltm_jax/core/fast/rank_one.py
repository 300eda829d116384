"""Linear and quadratic forms of θ, with each topic's weight changed in turn."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from rltm_jax.core.fast.products import exact_product


def quadratic_form(theta: Array, matrix: Array) -> Array:
    return jnp.maximum((exact_product(theta, matrix) * theta).sum(-1), 0)


class RankOneChange(NamedTuple):
    """Column k of each result is the form at rescale_k · (θ + change_k e_k)."""

    theta: Array
    change: Array
    rescale: Array | float

    def linear(self, scores: Array) -> Array:
        return self.rescale * ((self.theta * scores).sum(-1, keepdims=True) + self.change * scores)

    def quadratic(self, matrix: Array) -> Array:
        applied = exact_product(self.theta, matrix)
        whole = (self.theta * applied).sum(-1, keepdims=True)
        changed = whole + self.change * (2 * applied + self.change * jnp.diag(matrix))
        return self.rescale**2 * jnp.maximum(changed, 0)

    def diagonal(self, weights: Array) -> Array:
        """Σ weights · θ²."""
        whole = (jnp.square(self.theta) * weights).sum(-1, keepdims=True)
        changed = whole + self.change * (2 * self.theta + self.change) * weights
        return self.rescale**2 * jnp.maximum(changed, 0)
