"""A corpus on the device, and the batch that a step reads from it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import Packed, dense_counts, take_rows
from rltm_jax.core.parts.noise import scramble
from rltm_jax.core.spec import Spec
from rltm_jax.runs.program import Program

SHUFFLE_ROUNDS = 32  # each moves half of the documents, so that all but 2⁻³² of them move


class Documents(NamedTuple):
    embeddings: Any  # [documents, width], or None; beside each, any neighbourhood's
    counts: Packed
    size: Any = None  # of the corpus, where the arrays are padded
    columns: Any = None  # the user's own, by name


def shuffle_places(places: Array, size: Any, key: Array) -> Array:
    """Where a random permutation of range(size) sends `places`, without building all of it.

    This is the swap-or-not shuffle of Hoang, Morris and Rogaway. A step needs nothing but its
    number to find its batch, and there is no sort, which on a CPU takes most of a step's time.
    """
    pivots, salts = jax.random.bits(key, (2, SHUFFLE_ROUNDS), jnp.uint32)
    pivots = (pivots % jnp.asarray(size, jnp.uint32)).astype(jnp.int32)

    def swap_or_not(turn: Array, x: Array) -> Array:
        partner = jnp.where(x > pivots[turn], size, 0) + pivots[turn] - x
        coin = scramble(jnp.maximum(x, partner).astype(jnp.uint32) + salts[turn]) & 1
        return jnp.where(coin == 1, partner, x)

    return jax.lax.fori_loop(0, SHUFFLE_ROUNDS, swap_or_not, places.astype(jnp.int32))


def batch_rows(
    shuffle_key: Array, position: Array, shard: Array | int, program: Program
) -> tuple[Array, Array]:
    """One shard's documents in a run's step at `position`, and which are more than padding."""
    epoch, index = jnp.divmod(position, program.steps_per_epoch)
    offsets = shard * program.shard_size + jnp.arange(program.shard_size, dtype=jnp.int32)
    places = index * program.batch_size + offsets
    keep = (offsets < program.batch_size) & (places < program.n_documents)
    key = jax.random.fold_in(jax.random.wrap_key_data(shuffle_key, impl="threefry2x32"), epoch)
    return shuffle_places(jnp.where(keep, places, 0), program.n_documents, key), keep


def take_batch(documents: Documents, rows: Array, keep: Array, program: Program) -> Any:
    counts = take_rows(documents.counts, rows, keep)
    embeddings = None if documents.embeddings is None else documents.embeddings[rows]
    if program.dense and program.spec.precision == "float32":  # the device may lack bfloat16
        counts = dense_counts(counts)
    columns = jax.tree.map(lambda x: x[rows], documents.columns)
    return assemble_batch(embeddings, counts, keep, columns, program.spec)


def assemble_batch(vectors: Any, counts: Any, mask: Any, columns: Any, spec: Spec) -> Any:
    if not spec.reads_neighbours:
        return Batch(vectors, counts, mask, columns)
    own, around = vectors[:, : spec.embedding_size], vectors[:, spec.embedding_size :]
    return Batch(own, counts, mask, columns, around)
