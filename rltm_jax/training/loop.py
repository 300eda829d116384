"""The compiled program: a `scan` over steps, under a `vmap` over runs."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rltm_jax.metrics.cooccurrence import Cooccurrence
from rltm_jax.model.objective import Params
from rltm_jax.model.spec import Hyper, Spec
from rltm_jax.training.batches import Documents, shuffled, take_batch
from rltm_jax.training.step import State, train_step

METRICS = ("loss", "kl", "perplexity", "npmi", "npmi_strict", "diversity")


@dataclasses.dataclass(frozen=True)
class Program:
    """All that is static in the loop. Equal programs on data of one shape compile once."""

    spec: Spec
    batch_size: int
    segment_steps: int  # steps between returns to the host
    dense: bool  # whether a batch's counts are expanded


class Run(NamedTuple):
    """One seed at one setting: its latest state, and its best epoch so far by NPMI."""

    state: State
    shuffle_key: Array
    best_params: Params
    best_npmi: Array
    best_epoch: Array  # from 1; 0 until an epoch has ended


def advance_one(
    run: Run,
    hyper: Hyper,
    documents: Documents,
    table: Cooccurrence,
    first_step: Array,
    total_steps: Array,
    program: Program,
) -> tuple[Run, Array]:
    """Takes a segment's steps, and returns [steps, METRICS]. Steps past the end do nothing."""
    steps_per_epoch = -(-documents.size // program.batch_size)

    def step(run: Run, number: Array) -> tuple[Run, Array]:
        epoch, index = jnp.divmod(number, steps_per_epoch)
        places = index * program.batch_size + jnp.arange(program.batch_size)
        keep = (places < documents.size) & (number < total_steps)
        key = jax.random.wrap_key_data(run.shuffle_key, impl="threefry2x32")
        rows = shuffled(jnp.where(keep, places, 0), documents.size, jax.random.fold_in(key, epoch))
        batch = take_batch(documents, rows, keep, dense=program.dense)
        state, metrics = train_step(run.state, batch, hyper, program.spec, table)

        is_best = (index == steps_per_epoch - 1) & (metrics["npmi"] > run.best_npmi)
        best = optax.tree.where(is_best, (state.params, metrics["npmi"], epoch + 1), run[2:])
        return Run(state, run.shuffle_key, *best), jnp.stack([metrics[name] for name in METRICS])

    return jax.lax.scan(step, run, first_step + jnp.arange(program.segment_steps, dtype=jnp.int32))


@partial(jax.jit, static_argnames="program")
def advance(
    runs: Run,
    hypers: Hyper,
    documents: Documents,
    table: Cooccurrence,
    first_step: Array,
    total_steps: Array,
    program: Program,
) -> tuple[Run, Array]:
    """`advance_one` for a chunk of runs, stacked on the first axis."""
    return map_runs(
        lambda run, hyper: advance_one(
            run, hyper, documents, table, first_step, total_steps, program
        ),
        runs,
        hypers,
    )


def map_runs(function: Callable, *stacked: Any) -> Any:
    """`vmap`, except for a chunk of one run, where it would only add selects to every loop."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    return jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], stacked)))
