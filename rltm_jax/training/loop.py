"""The compiled program: a `scan` over steps, under a `vmap` over runs."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rltm_jax.metrics.cooccurrence import Cooccurrence
from rltm_jax.model.decoder import prepare_decoder
from rltm_jax.model.noise import draw_noise
from rltm_jax.model.objective import Params, Totals, surrogate_loss
from rltm_jax.model.spec import Hyper, Spec
from rltm_jax.training.batches import Documents, shuffled, take_batch
from rltm_jax.training.optimizer import at_step
from rltm_jax.training.step import State, train_step

METRICS = ("loss", "kl", "perplexity", "npmi", "npmi_strict", "diversity")


@dataclasses.dataclass(frozen=True)
class Program:
    """All that is static in the loop. Equal programs on data of one shape compile once."""

    spec: Spec
    batch_size: int
    segment_steps: int  # steps between returns to the host
    dense: bool  # whether a batch's counts are expanded
    start: str = "random"


class Run(NamedTuple):
    """One seed at one setting: its latest state, and its best epoch so far by NPMI."""

    state: State
    shuffle_key: Array
    position: Array  # steps tried; a failed state takes none
    total_steps: Array  # lowered when the run stops early
    best_params: Params
    best_npmi: Array
    best_epoch: Array  # from 1; 0 until an epoch has ended


def advance(
    run: Run, hyper: Hyper, documents: Documents, table: Cooccurrence, program: Program
) -> tuple[Run, Array]:
    """Takes a segment's steps, and returns [steps, METRICS]. Steps past the end do nothing."""
    steps_per_epoch = -(-documents.size // program.batch_size)

    def step(run: Run, _: None) -> tuple[Run, Array]:
        is_due = run.position < run.total_steps
        epoch, index = jnp.divmod(run.position, steps_per_epoch)
        places = index * program.batch_size + jnp.arange(program.batch_size, dtype=jnp.int32)
        keep = (places < documents.size) & is_due
        key = jax.random.wrap_key_data(run.shuffle_key, impl="threefry2x32")
        rows = shuffled(jnp.where(keep, places, 0), documents.size, jax.random.fold_in(key, epoch))
        batch = take_batch(documents, rows, keep, dense=program.dense)
        state, metrics = train_step(run.state, batch, hyper, program.spec, table)

        ends_epoch = is_due & (index == steps_per_epoch - 1)
        is_best = ends_epoch & (metrics["npmi"] > run.best_npmi)
        best = optax.tree.where(is_best, (state.params, metrics["npmi"], epoch + 1), run[-3:])
        patience = jnp.asarray(hyper.patience)
        gives_up = ends_epoch & (patience > 0) & (epoch + 1 - best[-1] >= patience)
        total_steps = jnp.where(gives_up, run.position + 1, run.total_steps)
        run = Run(state, run.shuffle_key, run.position + is_due, total_steps, *best)
        return run, jnp.stack([metrics[name] for name in METRICS])

    return jax.lax.scan(step, run, length=program.segment_steps)


def held_out(
    params: Params, hyper: Hyper, documents: Documents, program: Program
) -> dict[str, Array]:
    """Loss, KL and perplexity with dropout off, and the same draw of actions for every run."""
    spec = dataclasses.replace(program.spec, estimator="pathwise")  # no gradient, so no baseline
    hyper = at_step(hyper, jnp.asarray(hyper.total_steps))
    hyper = hyper._replace(inference_dropout=0.0, policy_dropout=0.0)
    decoder = prepare_decoder(params["beta"], params.get("vectors"), spec)
    size = spec.micro_batch_size or program.batch_size
    n_batches = -(-documents.size // size)

    def score(index: Array) -> Totals:
        rows = index + n_batches * jnp.arange(size)  # dealt out, so that none is nearly empty
        keep = rows < documents.size
        batch = take_batch(documents, jnp.where(keep, rows, 0), keep, dense=program.dense)
        noise = draw_noise(jax.random.key(index, impl="threefry2x32"), size, spec)
        batch = batch._replace(mask=keep.astype(jnp.float32))
        return surrogate_loss(params, decoder, batch, noise, hyper, spec)[1]

    return jax.tree.map(jnp.sum, jax.lax.map(score, jnp.arange(n_batches))).means()


def map_runs(function: Callable, *stacked: Any) -> Any:
    """`vmap`, except for a chunk of one run, where it would only add selects to every loop."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return jax.vmap(function)(*stacked)
    return jax.tree.map(lambda x: x[None], function(*jax.tree.map(lambda x: x[0], stacked)))
