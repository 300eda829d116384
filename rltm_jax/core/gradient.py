"""A batch's loss and its gradient, summed over micro-batches and devices."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from rltm_jax.core.batch import Batch, GraphBatch
from rltm_jax.core.fast.counts import Packed, take_rows, word_totals
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.metrics import Cooccurrence
from rltm_jax.core.noise import Noise
from rltm_jax.core.objective import Draw, Totals, draw_noise, surrogate_loss
from rltm_jax.core.optimizer import at_step
from rltm_jax.core.spec import Spec
from rltm_jax.core.terms import prepare_rewards
from rltm_jax.core.topic_rewards import add_pulls, find_pulls
from rltm_jax.errors import InputError


class Shard(NamedTuple):
    """Says that a batch is this device's equal part of a larger one."""

    axis: str
    batch_size: int


def loss(
    params: Params,
    batch: Batch,
    key: Array,
    hyper: Hyper,
    spec: Spec,
    step: ArrayLike = 0,
    cooccurrence: Cooccurrence | None = None,
) -> Array:
    """The batch's mean loss, λ·KL(policy ‖ prior) − R, at one draw of actions.

    `jax.grad` of it is the gradient that training uses, with the estimator's score term. For PPO
    it is that of the first update. A `TopicReward` adds to the gradient, and not to the value.

    Args:
        params: One seed's parameters, `state.params`.
        batch: The documents.
        key: Draws the actions and the dropout. `train_step` uses `state.step_key`.
        hyper: The traced settings.
        spec: The static settings.
        step: The step's number, at which schedules are read.
        cooccurrence: From `count_cooccurrence`, for the coherence reward.

    Returns:
        A scalar.

    Examples:
        >>> gradient = jax.jit(jax.grad(loss), static_argnums=4)
        >>> gradient(state.params, batch, state.step_key, hyper, spec)["beta"].shape
        (4, 80)
    """
    whole = dataclasses.replace(spec, micro_batch_size=None)
    documents, noise, _ = MicroBatches(batch, key, whole).take(0)
    given = documents, noise, at_step(hyper, step), spec, None, step
    surrogate, (totals, _) = surrogate_loss(params, prepare_rewards(params, spec), *given)
    value = stop_gradient(totals.loss) + (surrogate - stop_gradient(surrogate))
    value /= jnp.maximum(totals.documents, 1)
    if not spec.topic_rewards:
        return value
    fixed = stop_gradient(params)
    gradient = loss_and_gradient(fixed, batch, key, hyper, spec, step, cooccurrence)[1]
    through = optax.tree.vdot(gradient, optax.tree.sub(params, fixed))
    return stop_gradient(value) + through


def loss_and_gradient(
    params: Params,
    batch: Batch,
    key: Array,
    hyper: Hyper,
    spec: Spec,
    step: ArrayLike = 0,
    cooccurrence: Cooccurrence | None = None,
) -> tuple[Array, Params]:
    """`jax.value_and_grad(loss)` as training computes it: in micro-batches, and so in less memory.

    Args:
        params, batch, key, hyper, spec, step, cooccurrence: As for `loss`.

    Returns:
        The loss, and its gradient in the shape of `params`.

    Examples:
        >>> both = jax.jit(loss_and_gradient, static_argnums=4)
        >>> value, gradient = both(state.params, batch, state.step_key, hyper, spec)
        >>> value.shape, gradient["beta"].shape
        ((), (4, 80))
    """
    hyper = at_step(hyper, step)
    gradient, totals = MicroBatches(batch, key, spec, step=step).gradient(params, hyper)
    pulls = find_pulls(params["beta"], key, step, hyper, spec, cooccurrence, {})
    gradient = add_pulls(gradient, pulls, step, hyper, spec)
    return totals.loss / jnp.maximum(totals.documents, 1), gradient


def check_batch(batch: Batch, spec: Spec) -> Batch:
    """As JAX arrays, with a mask."""
    size = len(word_totals(batch.counts))
    if not isinstance(batch.counts, Packed) and batch.counts.shape != (size, spec.vocab_size):
        raise InputError(
            f"The counts have shape {batch.counts.shape}; expected (documents, {spec.vocab_size})."
        )
    shape = None if batch.embeddings is None else batch.embeddings.shape
    if spec.reads_embeddings and shape != (size, spec.embedding_size):
        raise InputError(
            f"The embeddings have shape {shape}; expected ({size}, {spec.embedding_size})."
        )
    if spec.reads_neighbours and not isinstance(batch, GraphBatch):
        raise InputError("The neighbours reward needs more than a Batch holds. Use `make_batch`.")
    mask = jnp.ones(size, bool) if batch.mask is None else jnp.asarray(batch.mask, bool)
    return jax.tree.map(jnp.asarray, batch._replace(mask=mask))


def _where_kept(keep: Array, x: Array) -> Array:
    return jnp.where(keep.reshape(-1, *[1] * (x.ndim - 1)), x, jnp.zeros((), x.dtype))


class MicroBatches:
    """A batch and its randomness, cut into micro-batches.

    That keeps the documents-by-words table in the CPU's cache.
    """

    def __init__(
        self, batch: Batch, key: Array, spec: Spec, shard: Shard | None = None, step: Any = 0
    ) -> None:
        self.batch, self.spec, self.shard, self.step = check_batch(batch, spec), spec, shard, step
        self.size = len(self.batch.mask)
        self.part_size = min(spec.micro_batch_size or self.size, self.size)
        self.noise = draw_noise(key, shard.batch_size if shard else self.size, spec)
        self.offset = jax.lax.axis_index(shard.axis) * self.size if shard else 0

    def take(self, index: Array | int, draws: Draw | None = None) -> tuple[Batch, Noise, Any]:
        places = index * self.part_size + jnp.arange(self.part_size)
        rows: Any = slice(None) if self.part_size == self.size else places.clip(max=self.size - 1)
        keep = (places < self.size) & self.batch.mask[rows]
        dense = self.batch._replace(counts=None, mask=None)
        documents = jax.tree.map(lambda x: _where_kept(keep, x[rows]), dense)._replace(
            counts=take_rows(self.batch.counts, rows, keep), mask=keep.astype(jnp.float32)
        )
        if self.shard:
            rows = (self.offset + places).clip(max=self.shard.batch_size - 1)
        noise = jax.tree.map(lambda x: x[rows], self.noise)
        return documents, noise, jax.tree.map(lambda x: x[index], draws)

    def draw(self, params: Params, hyper: Hyper) -> Draw:
        """Each micro-batch's actions, for several updates."""
        prepared = prepare_rewards(params, self.spec)

        def of_part(index: Array) -> Draw:
            given = *self.take(index)[:2], hyper, self.spec, None, self.step
            return surrogate_loss(params, prepared, *given)[1][1]

        return jax.lax.map(of_part, jnp.arange(-(-self.size // self.part_size)))

    def gradient(
        self, params: Params, hyper: Hyper, draws: Draw | None = None
    ) -> tuple[Params, Totals]:
        """Of the mean loss. Micro-batches that hold only padding are skipped."""
        spec = self.spec
        prepared, through_rewards = jax.vjp(lambda x: prepare_rewards(x, spec), params)
        of_policy = {name: params[name] for name in ("policy", "prior") if name in params}

        n_documents = self.sum_over_devices(self.batch.mask.sum(dtype=jnp.float32))

        def of_part(index: Array | int) -> tuple:
            documents, noise, earlier = self.take(index, draws)
            given = documents, noise, hyper, spec, earlier, self.step

            def mean_loss(policy: Params, rewards: list[Any]) -> tuple[Array, Totals]:
                total, (totals, _) = surrogate_loss(policy, rewards, *given)
                return total / jnp.maximum(n_documents, 1), totals

            return jax.grad(mean_loss, argnums=(0, 1), has_aux=True)(of_policy, prepared)

        if self.part_size == self.size:
            sums = of_part(0)
        else:
            filled = jnp.max(jnp.where(self.batch.mask, jnp.arange(self.size) + 1, 0))
            nothing = Totals._make([*jnp.zeros(5), jnp.zeros(len(prepared))])
            zeros = optax.tree.zeros_like(((of_policy, prepared), nothing))
            sums = jax.lax.fori_loop(
                0, -(-filled // self.part_size), lambda i, x: optax.tree.add(x, of_part(i)), zeros
            )
        (direct, of_prepared), totals = sums
        (gradient,) = through_rewards(of_prepared)
        gradient |= {name: optax.tree.add(gradient[name], direct[name]) for name in direct}
        return self.sum_over_devices((gradient, totals))

    def sum_over_devices(self, tree: Any) -> Any:
        return jax.lax.psum(tree, self.shard.axis) if self.shard else tree
