"""Dense work on many rows, block by block: by NumPy on a CPU, and compiled on an accelerator.

A kernel is written once, for the namespace of its arrays. On a CPU, compiling one would take longer
than all its work on a usual file.
"""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rltm_jax.runs.devices import on_cpu
from rltm_jax.runs.padding import BLOCK, SMALL_BLOCK, pad_rows
from rltm_jax.text.blocks import in_threads

AnyArray = Any  # NumPy's or JAX's

_compiled = functools.cache(jax.jit)


def map_blocks(kernel: Callable, held: Any, *arrays: np.ndarray) -> Any:
    """`kernel(held, *block)` for each block of the arrays' rows, with the results joined.

    All blocks have one shape, so a row's result does not depend on the others.
    """
    n_rows = len(arrays[0])
    size = SMALL_BLOCK if on_cpu() else BLOCK
    starts = range(0, max(n_rows, 1), size)
    blocks = ([pad_rows(x[start : start + size], size) for x in arrays] for start in starts)
    if on_cpu():
        results = list(in_threads(lambda block: kernel(held, *block), blocks))
    else:
        held = jax.device_put(held)
        results = []
        for block in blocks:
            results.append(_compiled(kernel)(held, *block))
            if len(results) > 2:  # the device stays two blocks ahead, and no more
                results[-3] = jax.device_get(results[-3])
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:n_rows], *jax.device_get(results))


def namespace(x: AnyArray) -> ModuleType:
    return np if isinstance(x, np.ndarray) else jnp


def dot_rows(first: AnyArray, second: AnyArray) -> AnyArray:
    """first @ second.T. An accelerator would otherwise round float32 operands."""
    if namespace(first) is np:
        return first @ second.T
    return jnp.einsum("ad,bd->ab", first, second, precision="highest")


def normalise(x: AnyArray) -> AnyArray:
    """To unit rows. A row of zeros stays one."""
    xp = namespace(x)
    return x / xp.maximum(xp.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


def pick(values: AnyArray, places: AnyArray) -> AnyArray:
    """Each row's values at its places. NumPy's `take_along_axis` takes several times as long."""
    if namespace(values) is jnp:
        return jnp.take_along_axis(values, places, 1)
    return values.ravel().take(places + values.shape[1] * np.arange(len(values))[:, None])


def top_k(values: AnyArray, k: int) -> tuple[AnyArray, AnyArray]:
    """Each row's k largest values, and their places. The largest comes first."""
    if namespace(values) is jnp:
        return jax.lax.top_k(values, k)
    places = np.argpartition(values, -k, axis=1)[:, -k:]
    best = pick(values, places)
    order = np.argsort(-best, axis=1)
    return pick(best, order), pick(places, order)
