"""The functional core: `init` and `train_step`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rltm_jax.errors import InputError
from rltm_jax.metrics.kernels import Cooccurrence, topic_metrics
from rltm_jax.model.counts import SparseCounts, take_rows, word_totals
from rltm_jax.model.decoder import prepare_decoder
from rltm_jax.model.noise import draw_noise
from rltm_jax.model.objective import Params, Totals, initial_params, surrogate_loss
from rltm_jax.model.policy import Batch
from rltm_jax.model.spec import Hyper, Spec
from rltm_jax.training.optimizer import at_step, make_optimizer


class State(NamedTuple):
    """One seed's training state: a pytree of plain arrays."""

    params: Params  # params["beta"] is [topics, words]
    opt_state: optax.OptState
    key: Array  # Threefry key data; a step's key is this one folded with the step's number
    step: Array  # steps taken
    failed: Array  # a step was not finite; the state stays as it was before that step


class Shard(NamedTuple):
    """Says that a batch is this device's equal part of a larger one."""

    axis: str
    batch_size: int


def as_threefry(key: Array) -> Array:
    """A typed Threefry key. Under `vmap`, other generators make a seed depend on its neighbours."""
    return jax.random.wrap_key_data(jax.random.key_data(key)[..., :2], impl="threefry2x32")


def init(key: Array, spec: Spec) -> State:
    """A random starting state."""
    params_key, steps_key = jax.random.split(as_threefry(key))
    params = initial_params(params_key, spec)
    opt_state = make_optimizer(Hyper()).init(params)
    return State(params, opt_state, jax.random.key_data(steps_key), jnp.int32(0), jnp.bool_(False))


def train_step(
    state: State, batch: Batch, hyper: Hyper, spec: Spec, cooccurrence: Cooccurrence | None = None
) -> tuple[State, dict[str, Array]]:
    """One update. Pure: `jit` it with `spec` static, `vmap` it over states and `Hyper`s.

    Returns the new state and the batch's `loss`, `kl` and `perplexity`; given a `cooccurrence`
    table, also the new topics' `npmi`, `npmi_strict` and `diversity`. A batch that is all padding
    changes nothing. A loss or gradient that is not finite stops the state for good. In both
    cases the metrics are NaN.
    """
    return update(state, batch, hyper, spec, cooccurrence, None)


def update(
    state: State,
    batch: Batch,
    hyper: Hyper,
    spec: Spec,
    cooccurrence: Cooccurrence | None,
    shard: Shard | None,
) -> tuple[State, dict[str, Array]]:
    hyper = at_step(hyper, state.step)
    key = jax.random.fold_in(jax.random.wrap_key_data(state.key, impl="threefry2x32"), state.step)
    gradient, totals = loss_gradient(state.params, batch, key, hyper, spec, shard)
    updates, opt_state = make_optimizer(hyper).update(gradient, state.opt_state, state.params)
    params = optax.apply_updates(state.params, updates)

    is_finite = jnp.isfinite(totals.loss + optax.tree.norm(gradient))
    failed = state.failed | ~is_finite
    moves = ~failed & (totals.documents > 0)
    params, opt_state = optax.tree.where(moves, (params, opt_state), state[:2])

    metrics = totals.means()
    if cooccurrence is not None:
        metrics |= topic_metrics(params["beta"], cooccurrence)
    metrics = {name: jnp.where(moves, value, jnp.nan) for name, value in metrics.items()}
    return State(params, opt_state, state.key, state.step + moves, failed), metrics


def loss_gradient(
    params: Params, batch: Batch, key: Array, hyper: Hyper, spec: Spec, shard: Shard | None = None
) -> tuple[Params, Totals]:
    """An unbiased estimate of the gradient of the batch's mean loss.

    It is summed over micro-batches, which keeps the documents-by-words table in the CPU's cache.
    Those that hold only padding are skipped, so an epoch's short last batch costs what it holds.
    """
    _check_shapes(batch, spec)
    size = len(word_totals(batch.counts))
    mask = jnp.ones(size, bool) if batch.mask is None else jnp.asarray(batch.mask, bool)
    noise = draw_noise(key, shard.batch_size if shard else size, spec)
    offset = jax.lax.axis_index(shard.axis) * size if shard else 0
    part_size = min(spec.micro_batch_size or size, size)
    embeddings, counts = jax.tree.map(jnp.asarray, (batch.embeddings, batch.counts))

    decoder, through_decoder = jax.vjp(
        lambda beta, vectors: prepare_decoder(beta, vectors, spec),
        params["beta"],
        params.get("vectors"),
    )
    others = {name: params[name] for name in ("policy", "prior") if name in params}

    def part(index: Array | int) -> tuple:
        places = index * part_size + jnp.arange(part_size)
        rows = jnp.minimum(places, size - 1)
        keep = (places < size) & mask[rows]
        documents = Batch(
            None if embeddings is None else jnp.where(keep[:, None], embeddings[rows], 0),
            take_rows(counts, rows, keep),
            keep.astype(jnp.float32),
        )
        drawn = jax.tree.map(lambda x: x.at[offset + rows].get(mode="clip"), noise)
        differentiate = jax.grad(surrogate_loss, argnums=(0, 1), has_aux=True)
        return differentiate(others, decoder, documents, drawn, hyper, spec)

    if part_size == size:
        sums = part(0)
    else:
        filled = jnp.max(jnp.where(mask, jnp.arange(size) + 1, 0))
        zeros = optax.tree.zeros_like(((others, decoder), Totals(*jnp.zeros(5))))
        sums = jax.lax.fori_loop(
            0, -(-filled // part_size), lambda i, sums: optax.tree.add(sums, part(i)), zeros
        )
    (gradient, decoder_gradient), totals = sums
    gradient["beta"], vectors_gradient = through_decoder(decoder_gradient)
    if "vectors" in params:
        gradient["vectors"] = vectors_gradient
    if shard:
        gradient, totals = jax.lax.psum((gradient, totals), shard.axis)
    return optax.tree.scale(1 / jnp.maximum(totals.documents, 1), gradient), totals


def _check_shapes(batch: Batch, spec: Spec) -> None:
    size = len(word_totals(batch.counts))
    if not isinstance(batch.counts, SparseCounts) and batch.counts.shape != (size, spec.vocab_size):
        raise InputError(
            f"The counts have shape {batch.counts.shape}; expected (documents, {spec.vocab_size})."
        )
    shape = None if batch.embeddings is None else batch.embeddings.shape
    if spec.reads_embeddings and shape != (size, spec.embedding_size):
        raise InputError(
            f"The embeddings have shape {shape}; expected ({size}, {spec.embedding_size})."
        )
