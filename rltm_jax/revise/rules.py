"""The linear rules by which a revision chooses between topics, fitted by logistic regression."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import optimize

from rltm_jax.clustering.blocks import dot_rows, pad_rows, padded_size

ITERATIONS = 60  # of L-BFGS; few texts change their topic after that


@jax.jit
@jax.value_and_grad
def penalised_loss(rules: Array, inputs: Array, targets: Array, offsets: Array, ridge: Any) -> Any:
    log_shares = jax.nn.log_softmax(dot_rows(inputs, rules) + offsets)
    return (ridge * jnp.square(rules)).sum() / 2 - (targets * log_shares).sum()


def fit_rules(
    points: np.ndarray, targets: np.ndarray, weights: np.ndarray, offsets: Any, ridge: Any
) -> np.ndarray:
    """[topics, width + 1], from unit points. `offsets` are added to the logits."""
    arrays = np.c_[points, np.ones(len(points))], weights[:, None] * targets, offsets + 0 * targets
    size, shape = padded_size(len(points)), (targets.shape[1], points.shape[1] + 1)
    held = jax.device_put([pad_rows(x.astype(np.float32), size) for x in arrays])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = penalised_loss(flat.reshape(shape).astype(np.float32), *held, ridge)
        return float(value), np.asarray(gradient, np.float64).ravel()

    start, options = np.zeros(shape).ravel(), {"maxiter": ITERATIONS}
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(shape).astype(np.float32)
