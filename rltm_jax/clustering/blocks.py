"""Host arrays to jitted functions and back, in few shapes and bounded memory."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rltm_jax.runs.devices import on_cpu
from rltm_jax.runs.padding import BLOCK, SMALL_BLOCK, pad_rows


def map_blocks(function: Callable, *arrays: np.ndarray, size: int | None = None) -> Any:
    """The function's results for each block of the arrays' rows, joined on the host.

    Blocks have one shape on a device, so what a fit has compiled serves any later file.
    """
    n_rows = len(arrays[0])
    size = size or (SMALL_BLOCK if on_cpu() else BLOCK)
    results = []
    for start in range(0, max(n_rows, 1), size):
        results.append(function(*(pad_rows(x[start : start + size], size) for x in arrays)))
        if len(results) > 2:  # the device stays two blocks ahead, and no more
            results[-3] = jax.device_get(results[-3])
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:n_rows], *jax.device_get(results))


def dot_rows(first: Array, second: Array) -> Array:
    """first @ second.T. An accelerator would otherwise round float32 operands."""
    return jnp.einsum("ad,bd->ab", first, second, precision="highest")


def normalise(x: Array) -> Array:
    """To unit rows. A row of zeros stays one."""
    return x / jnp.maximum(jnp.linalg.norm(x, axis=-1, keepdims=True), 1e-12)
