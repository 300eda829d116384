"""A batch's loss and its gradient, summed over micro-batches and devices."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from rltm_jax.core.batch import Batch
from rltm_jax.core.errors import InputError
from rltm_jax.core.fast.counts import Packed, take_rows, word_totals
from rltm_jax.core.fast.pairs import Cooccurrence, check_table
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.objective import Episodes, Totals, surrogate_loss
from rltm_jax.core.optimizer import at_step
from rltm_jax.core.parts.noise import Noise
from rltm_jax.core.parts.terms import prepare_rewards
from rltm_jax.core.parts.topic_rewards import add_ascents, find_ascents
from rltm_jax.core.sharding import Shard, on_any_mesh, varying_as
from rltm_jax.core.spec import Spec


@on_any_mesh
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
    check_table(cooccurrence, spec.vocab_size)
    surrogate, totals = _whole_surrogate(params, batch, key, at_step(hyper, step), spec, step)
    value = stop_gradient(totals.loss) + (surrogate - stop_gradient(surrogate))
    value /= jnp.maximum(totals.documents, 1)
    if not spec.topic_rewards:
        return value
    fixed = stop_gradient(params)
    _, gradient = loss_and_gradient(fixed, batch, key, hyper, spec, step, cooccurrence)
    return stop_gradient(value) + optax.tree.vdot(gradient, optax.tree.sub(params, fixed))


@on_any_mesh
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
    check_table(cooccurrence, spec.vocab_size)
    params = varying_as(params, params, batch, key, hyper, step)
    hyper = at_step(hyper, step)
    gradient, totals = MicroBatches(batch, key, spec, step=step).gradient(params, hyper)
    ascents = find_ascents(params["beta"], key, step, hyper, spec, cooccurrence, {})
    gradient = add_ascents(gradient, ascents, step, hyper, spec)
    return totals.loss / jnp.maximum(totals.documents, 1), gradient


def batch_totals(params: Params, batch: Batch, key: Array, hyper: Hyper, spec: Spec) -> Totals:
    """The batch's summed figures at one draw of actions. `hyper` is from `at_step`."""
    return _whole_surrogate(params, batch, key, hyper, spec, 0)[1]


def _whole_surrogate(
    params: Params, batch: Batch, key: Array, hyper: Hyper, spec: Spec, step: ArrayLike
) -> tuple[Array, Totals]:
    batch = check_batch(batch, spec)
    batch = _take(batch, slice(None), batch.mask)
    noise = draw_noise(key, len(batch.mask), spec)
    params, batch, noise = varying_as((params, batch, noise), params, batch, key, hyper, step)
    prepared = prepare_rewards(params, spec)
    surrogate, (totals, _) = surrogate_loss(params, prepared, batch, noise, hyper, spec, step=step)
    return surrogate, totals


def draw_noise(key: Array, n_documents: int, spec: Spec) -> Noise:
    def for_action(key: Array) -> Any:
        return spec.distribution.noise(key, n_documents, spec.n_topics)

    action_key, dropout_key = jax.random.split(key)
    n_actions = spec.estimator_part.actions
    keys = action_key[None] if n_actions == 1 else jax.random.split(action_key, n_actions)
    n_dropouts = 2 * len(spec.hidden_sizes) + 1
    salts = jax.random.bits(dropout_key, (n_documents, n_dropouts), jnp.uint32)
    return Noise(jax.vmap(for_action, out_axes=1)(keys), salts)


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
    if spec.reads_neighbours and batch.neighbourhood is None:
        raise InputError("The neighbours reward needs the batch's neighbourhood. Use `make_batch`.")
    mask = jnp.ones(size, bool) if batch.mask is None else jnp.asarray(batch.mask, bool)
    return jax.tree.map(jnp.asarray, batch._replace(mask=mask))


def _take(batch: Batch, rows: Array | slice, keep: Array) -> Batch:
    """Those rows, emptied where `keep` is false, since a NaN in the padding would spread."""

    def take(x: Array) -> Array:
        is_kept = jnp.expand_dims(keep, range(1, x.ndim))
        return jnp.where(is_kept, x[rows], jnp.zeros((), x.dtype))

    dense = jax.tree.map(take, batch._replace(counts=None, mask=None))
    return dense._replace(counts=take_rows(batch.counts, rows, keep), mask=keep.astype(jnp.float32))


class MicroBatches:
    """A batch and its randomness, cut into micro-batches.

    That keeps the documents-by-words table in the CPU's cache.
    """

    def __init__(
        self, batch: Batch, key: Array, spec: Spec, shard: Shard | None = None, step: ArrayLike = 0
    ) -> None:
        self.batch = check_batch(batch, spec)
        self.spec = spec
        self.shard = shard
        self.step = step
        self.size = len(self.batch.mask)
        self.part_size = min(spec.micro_batch_size or self.size, self.size)
        self.noise = draw_noise(key, shard.batch_size if shard else self.size, spec)
        self.n_documents = self.sum_over_devices(self.batch.mask.sum(dtype=jnp.float32))

    def take(self, index: Array | int) -> tuple[Batch, Noise]:
        places = index * self.part_size + jnp.arange(self.part_size)
        rows = slice(None) if self.part_size == self.size else places.clip(max=self.size - 1)
        documents = _take(self.batch, rows, (places < self.size) & self.batch.mask[rows])
        if self.shard:
            offset = jax.lax.axis_index(self.shard.axis) * self.size
            rows = (offset + places).clip(max=self.shard.batch_size - 1)
        return documents, jax.tree.map(lambda x: x[rows], self.noise)

    def _surrogate(
        self,
        index: Array | int,
        params: Params,
        prepared: list[Any],
        hyper: Hyper,
        earlier: Episodes | None = None,
    ) -> tuple[Array, tuple[Totals, Episodes]]:
        documents, noise = varying_as(self.take(index), params)
        earlier = jax.tree.map(lambda x: x[index], earlier)
        return surrogate_loss(
            params, prepared, documents, noise, hyper, self.spec, earlier, self.step
        )

    def play(self, params: Params, hyper: Hyper) -> Episodes:
        """Each micro-batch's episodes, for several updates."""
        params = varying_as(params, self.batch)
        prepared = prepare_rewards(params, self.spec)

        def of_part(index: Array) -> Episodes:
            _, (_, episodes) = self._surrogate(index, params, prepared, hyper)
            return episodes

        return jax.lax.map(of_part, jnp.arange(-(-self.size // self.part_size)))

    def gradient(
        self, params: Params, hyper: Hyper, earlier: Episodes | None = None
    ) -> tuple[Params, Totals]:
        """Of the mean loss. Micro-batches that hold only padding are skipped."""
        params = varying_as(params, self.batch)
        prepared, through_rewards = jax.vjp(lambda x: prepare_rewards(x, self.spec), params)
        of_policy = {name: params[name] for name in ("policy", "prior") if name in params}

        def of_part(index: Array | int) -> tuple:
            def mean_loss(policy: Params, rewards: list[Any]) -> tuple[Array, Totals]:
                total, (totals, _) = self._surrogate(index, policy, rewards, hyper, earlier)
                return total / jnp.maximum(self.n_documents, 1), totals

            return jax.grad(mean_loss, argnums=(0, 1), has_aux=True)(of_policy, prepared)

        if self.part_size == self.size:
            sums = of_part(0)
        else:
            filled = jnp.max(jnp.where(self.batch.mask, jnp.arange(self.size) + 1, 0))
            n_parts = -(-filled // self.part_size)
            zero = jnp.float32(0)
            nothing = Totals(zero, zero, zero, zero, zero, jnp.zeros(len(prepared)))
            zeros = varying_as(optax.tree.zeros_like(((of_policy, prepared), nothing)), params)
            sums = jax.lax.fori_loop(0, n_parts, lambda i, x: optax.tree.add(x, of_part(i)), zeros)
        (direct, of_prepared), totals = sums
        (gradient,) = through_rewards(of_prepared)
        gradient |= {name: optax.tree.add(gradient[name], direct[name]) for name in direct}
        return self.sum_over_devices((gradient, totals))

    def sum_over_devices(self, tree: Any) -> Any:
        if self.shard is None:
            return tree
        return jax.lax.psum(varying_as(tree, self.batch), self.shard.axis)
