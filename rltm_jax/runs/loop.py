"""One run's part of the compiled program: its shuffle, its batches, and a loop over its steps."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import take_rows
from rltm_jax.core.gradient import batch_totals
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.metrics import Tables
from rltm_jax.core.objective import Totals
from rltm_jax.core.optimizer import at_step
from rltm_jax.core.parts.noise import scramble
from rltm_jax.core.sharding import Shard
from rltm_jax.core.step import State, update
from rltm_jax.runs.program import AXIS, Program

SHUFFLE_ROUNDS = 32  # each moves half of the documents, so that all but 2⁻³² of them move


class Documents(NamedTuple):
    """Every array has a row for each document, and is scaled as the model reads it."""

    counts: Any  # SciPy's on the host, and `Packed` on a device
    embeddings: Any = None
    neighbourhood: Any = None  # the mean embedding around each
    columns: Any = None  # the user's own, by name
    size: Any = None  # their number, where the arrays are padded


class HeldOut(NamedTuple):
    documents: Documents  # batch after batch
    keep: Any  # [batches, documents]
    numbers: Any  # [batches], which seed the actions


class Run(NamedTuple):
    """One seed at one setting: its latest state, and its best epoch so far by NPMI."""

    state: State
    shuffle_key: Array
    position: Array  # steps tried; a failed state takes none
    total_steps: Array  # lowered when the run stops early
    best_params: Params
    best_npmi: Array
    best_epoch: Array  # from 1; 0 until an epoch has ended


def shuffle_places(places: Array, size: int, key: Array) -> Array:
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


def segment_rows(
    shuffle_key: Array, position: Array, shard: Array | int, program: Program
) -> tuple[Array, Array]:
    """[steps, documents] of one shard's rows from `position` on, and which are not padding.

    All steps are shuffled at once, since in a step the rounds would be a GPU's most kernels.
    """
    key = jax.random.wrap_key_data(shuffle_key, impl="threefry2x32")
    offsets = shard * program.shard_size + jnp.arange(program.shard_size, dtype=jnp.int32)

    def of_step(position: Array) -> tuple[Array, Array]:
        epoch, index = jnp.divmod(position, program.steps_per_epoch)
        places = index * program.batch_size + offsets
        keep = (offsets < program.batch_size) & (places < program.n_documents)
        places = jnp.where(keep, places, 0)
        return shuffle_places(places, program.n_documents, jax.random.fold_in(key, epoch)), keep

    return jax.vmap(of_step)(position + jnp.arange(program.segment_steps, dtype=jnp.int32))


def take_batch(documents: Documents, rows: Array, keep: Array, program: Program) -> Batch:
    counts = take_rows(documents.counts, rows, keep)
    taken = jax.tree.map(lambda x: x[rows], documents._replace(counts=None, size=None))
    return Batch(taken.embeddings, counts, keep, taken.columns, taken.neighbourhood)


def advance(
    run: Run,
    hyper: Hyper,
    documents: Documents,
    tables: Tables,
    program: Program,
    n_steps: Array | None = None,
) -> tuple[Run, Array]:
    """Takes a segment's steps, and returns [steps, columns]. Steps past its end do nothing.

    `documents` is the corpus or, if the program is streamed, the segment's batches in order.
    Given `n_steps`, which no run may have more of left, it spends no time on the later ones.
    """
    if documents.size is not None:
        program = dataclasses.replace(program, n_documents=documents.size)  # traced, from here on
    end = program.segment_end(run.position)
    shard = Shard(AXIS, program.batch_size) if program.splits_batch else None
    shard_number = jax.lax.axis_index(AXIS) if shard else 0
    rows, keep = segment_rows(run.shuffle_key, run.position, shard_number, program)
    if program.streamed:
        rows = jnp.arange(rows.size).reshape(rows.shape)

    def step(run: Run, turn: Array) -> tuple[Run, Array]:
        is_due = run.position < jnp.minimum(run.total_steps, end)
        batch = take_batch(documents, rows[turn], keep[turn] & is_due, program)
        state, metrics = update(run.state, batch, hyper, program.spec, tables, shard)
        run = run._replace(state=state, position=run.position + is_due)
        if tables.scoring is not None:
            run = keep_best_epoch(run, hyper, metrics["npmi"], is_due, program)
        return run, jnp.stack([metrics.get(x, jnp.nan) for x in program.columns], dtype="float32")

    if n_steps is None:
        return jax.lax.scan(step, run, jnp.arange(program.segment_steps))

    def record(turn: Array, carried: tuple[Run, Array]) -> tuple[Run, Array]:
        run, history = carried
        run, figures = step(run, turn)
        return run, jax.lax.dynamic_update_index_in_dim(history, figures, turn, 0)

    history = jnp.full((program.segment_steps, len(program.columns)), jnp.nan, jnp.float32)
    return jax.lax.fori_loop(0, n_steps.clip(0, program.segment_steps), record, (run, history))


def keep_best_epoch(run: Run, hyper: Hyper, npmi: Array, is_scored: Array, program: Program) -> Run:
    """At an epoch's end, keeps the best one, and stops a run that is out of patience."""
    epoch, index = jnp.divmod(run.position, program.steps_per_epoch)
    ends_epoch = is_scored & (index == 0)
    is_best = ends_epoch & (npmi > run.best_npmi)
    run = run._replace(
        best_params=optax.tree.where(is_best, run.state.params, run.best_params),
        best_npmi=jnp.where(is_best, npmi, run.best_npmi),
        best_epoch=jnp.where(is_best, epoch, run.best_epoch),
    )
    gives_up = ends_epoch & is_out_of_patience(run, hyper, program)
    return run._replace(total_steps=jnp.where(gives_up, run.position, run.total_steps))


def is_out_of_patience(run: Run, hyper: Hyper, program: Program) -> Array:
    waited = run.position // program.steps_per_epoch - run.best_epoch
    return (hyper.patience > 0) & (waited >= hyper.patience)


def score_held_out(params: Params, hyper: Hyper, block: HeldOut, program: Program) -> Totals:
    """With dropout off, and the same draw of actions for every run."""
    hyper = at_step(hyper, jnp.asarray(hyper.total_steps))
    hyper = hyper._replace(inference_dropout=0.0, policy_dropout=0.0)
    n_batches, size = block.keep.shape

    def score(index: Array) -> Totals:
        rows = index * size + jnp.arange(size)
        batch = take_batch(block.documents, rows, block.keep[index], program)
        key = jax.random.key(block.numbers[index], impl="threefry2x32")
        return batch_totals(params, batch, key, hyper, program.spec)

    return jax.tree.map(lambda x: x.sum(0), jax.lax.map(score, jnp.arange(n_batches)))
