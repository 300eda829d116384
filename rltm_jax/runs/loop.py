"""One run's part of the compiled program: a `scan` over steps."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rltm_jax.core.gradient import batch_totals
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.metrics import Tables
from rltm_jax.core.objective import Totals
from rltm_jax.core.optimizer import at_step
from rltm_jax.core.sharding import Shard
from rltm_jax.core.step import State, update
from rltm_jax.runs.batches import Documents, batch_rows, take_batch
from rltm_jax.runs.program import AXIS, Program


class Run(NamedTuple):
    """One seed at one setting: its latest state, and its best epoch so far by NPMI."""

    state: State
    shuffle_key: Array
    position: Array  # steps tried; a failed state takes none
    total_steps: Array  # lowered when the run stops early
    best_params: Params
    best_npmi: Array
    best_epoch: Array  # from 1; 0 until an epoch has ended


class HeldOut(NamedTuple):
    documents: Documents  # batch after batch
    keep: Any  # [batches, documents]
    numbers: Any  # [batches], which seed the actions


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
    end = run.position + program.segment_length(run.position)
    shard = Shard(AXIS, program.batch_size) if program.splits_batch else None

    def step(run: Run, turn: Array) -> tuple[Run, Array]:
        is_due = run.position < jnp.minimum(run.total_steps, end)
        index = jax.lax.axis_index(AXIS) if shard else 0
        rows, keep = batch_rows(run.shuffle_key, run.position, index, program)
        if program.streamed:
            rows = turn * len(keep) + jnp.arange(len(keep))
        batch = take_batch(documents, rows, keep & is_due, program)
        state, metrics = update(run.state, batch, hyper, program.spec, tables, shard)
        run = run._replace(state=state, position=run.position + is_due)
        if tables.scoring is not None:
            ends_epoch = is_due & (run.position % program.steps_per_epoch == 0)
            run = keep_best_epoch(run, hyper, metrics["npmi"], ends_epoch, program)
        return run, jnp.stack([metrics.get(x, jnp.nan) for x in program.columns], dtype="float32")

    if n_steps is None:
        return jax.lax.scan(step, run, jnp.arange(program.segment_steps))

    def record(turn: Array, carried: tuple[Run, Array]) -> tuple[Run, Array]:
        run, figures = step(carried[0], turn)
        return run, jax.lax.dynamic_update_index_in_dim(carried[1], figures, turn, 0)

    history = jnp.full((program.segment_steps, len(program.columns)), jnp.nan, jnp.float32)
    return jax.lax.fori_loop(0, n_steps.clip(0, program.segment_steps), record, (run, history))


def keep_best_epoch(
    run: Run, hyper: Hyper, npmi: Array, ends_epoch: Array, program: Program
) -> Run:
    """Keeps the best epoch, and stops a run that is out of patience."""
    epoch = run.position // program.steps_per_epoch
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


def held_out(params: Params, hyper: Hyper, block: HeldOut, program: Program) -> Totals:
    """With dropout off, and the same draw of actions for every run."""
    spec = program.spec
    hyper = at_step(hyper, jnp.asarray(hyper.total_steps))
    hyper = hyper._replace(inference_dropout=0.0, policy_dropout=0.0)
    n_batches, size = block.keep.shape

    def score(index: Array) -> Totals:
        rows, keep = index * size + jnp.arange(size), block.keep[index]
        batch = take_batch(block.documents, rows, keep, program)
        key = jax.random.key(block.numbers[index], impl="threefry2x32")
        return batch_totals(params, batch, key, hyper, spec)

    return jax.tree.map(lambda x: x.sum(0), jax.lax.map(score, jnp.arange(n_batches)))
