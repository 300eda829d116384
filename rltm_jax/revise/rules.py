"""The linear rules by which a revision chooses between topics, fitted by logistic regression."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jax import Array

from rltm_jax.clustering.blocks import dot_rows
from rltm_jax.runs.padding import pad_rows, padded_size

ITERATIONS = 60  # of L-BFGS; few texts change their topic after that


@jax.jit
@jax.value_and_grad
def penalised_loss(
    rules: Array, inputs: Array, targets: Array, offsets: Array, ridge: Array
) -> Array:
    log_shares = jax.nn.log_softmax(dot_rows(inputs, rules) + offsets)
    return (ridge * jnp.square(rules)).sum() / 2 - (targets * log_shares).sum()


def fit_rules(
    points: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    ridge: np.ndarray,
) -> np.ndarray:
    """[topics, width + 1], from unit points. `offsets` are added to the logits."""
    inputs = np.c_[points, np.ones(len(points))]
    size = padded_size(len(points))
    arrays = (inputs, weights[:, None] * targets, offsets)
    held = jax.device_put([pad_rows(x.astype(np.float32), size) for x in arrays])
    shape = (targets.shape[1], inputs.shape[1])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = penalised_loss(flat.reshape(shape).astype(np.float32), *held, ridge)
        return float(value), np.asarray(gradient, np.float64).ravel()

    start = np.zeros(shape).ravel()
    options = {"maxiter": ITERATIONS}
    found = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(shape).astype(np.float32)
