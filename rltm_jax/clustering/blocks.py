"""Host arrays to jitted functions and back, in few shapes and bounded memory."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

BLOCK, SMALL_BLOCK = 1024, 256  # rows; every padded array has a multiple of the latter


def padded_size(n_rows: int) -> int:
    """At most a quarter more, or one block, so that corpora of like size share their programs."""
    if n_rows <= SMALL_BLOCK:
        return SMALL_BLOCK
    step = max(1 << max(int(n_rows).bit_length() - 3, 0), BLOCK)
    return -(-n_rows // step) * step


def pad_rows(x: np.ndarray, n_rows: int, fill: float = 0) -> np.ndarray:
    if len(x) == n_rows:
        return x
    padded = np.full((n_rows, *x.shape[1:]), fill, x.dtype)
    padded[: len(x)] = x
    return padded


def map_blocks(function: Callable, *arrays: np.ndarray, size: int = BLOCK) -> Any:
    """The function's results for each block of the arrays' rows, joined on the host.

    Blocks have one shape, or a second for a handful of rows, so they compile once or twice.
    """
    n_rows, results = len(arrays[0]), list[Any]()
    size = min(size, padded_size(n_rows))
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
