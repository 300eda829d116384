"""Random walks on a sparse graph. They only gather whole rows, which every device does fast."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from rltm_jax.clustering.blocks import pad_rows, padded_size
from rltm_jax.clustering.neighbours import DIMENSIONS

NODES = 256  # that take a step together
LINKS = 32  # room for each node's, on average, so that graphs of like size share a program


class Steps(NamedTuple):
    """One step's probabilities as compressed rows. Nodes go by falling degree, so that those of
    one block have about equally many links."""

    starts: Any  # [blocks, NODES]
    degrees: Any  # [blocks, NODES]
    targets: Any  # [links]
    probabilities: Any  # [links]


@jax.jit
def take_steps(steps: Steps, values: Array, hops: Array) -> Array:
    def hop(_: Array, values: Array) -> Array:
        def of_block(block: tuple[Array, Array]) -> Array:
            starts, degrees = block

            def add_link(number: Array, total: Array) -> Array:
                weights = jnp.where(number < degrees, steps.probabilities[starts + number], 0)
                return total + weights[:, None] * values[steps.targets[starts + number]]

            return jax.lax.fori_loop(0, degrees[0], add_link, jnp.zeros_like(values[:NODES]))

        return jax.lax.map(of_block, (steps.starts, steps.degrees)).reshape(values.shape)

    return jax.lax.fori_loop(0, hops, hop, values)


def make_steps(links: sparse.csr_array) -> Steps:
    """Of a graph whose nodes go by falling degree."""
    degrees, size = np.diff(links.indptr), padded_size(links.shape[0])
    probabilities = links.data / np.repeat(np.maximum(links.sum(1), 1e-9), degrees)
    by_node = (
        pad_rows(x.astype(np.int32), size).reshape(-1, NODES) for x in (links.indptr[:-1], degrees)
    )
    by_link = links.indices.astype(np.int32), probabilities.astype(np.float32)
    return Steps(*by_node, *(pad_rows(x, max(LINKS * size, links.nnz)) for x in by_link))


def walk(links: sparse.csr_array, values: np.ndarray, hops: int) -> np.ndarray:
    """For each node, the mean of the values at the end of a random walk from it."""
    order = np.argsort(-np.diff(links.indptr), kind="stable")
    places, size = np.argsort(order).astype(np.int32), padded_size(len(order))
    links = sparse.csr_array(links[order])
    links.indices = places[links.indices]
    steps = jax.device_put(make_steps(links))

    columns = values.reshape(len(values), -1)
    walked = np.empty(columns.shape, np.float32)
    for first in range(0, columns.shape[1], DIMENSIONS):  # one width, and so one program
        part, padded = columns[order, first : first + DIMENSIONS], np.zeros((size, DIMENSIONS), "f")
        padded[: len(part), : part.shape[1]] = part
        found = np.asarray(take_steps(steps, padded, hops))
        walked[:, first : first + DIMENSIONS] = found[places, : part.shape[1]]
    return walked.reshape(values.shape)
