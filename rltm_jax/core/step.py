"""The state of a run, and one step of training."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.errors import InputError
from rltm_jax.core.fast.counts import word_totals
from rltm_jax.core.fast.pairs import Cooccurrence, check_table
from rltm_jax.core.gradient import MicroBatches
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.metrics import Tables, topic_metrics
from rltm_jax.core.objective import Totals
from rltm_jax.core.optimizer import at_step, global_norm, make_optimizer
from rltm_jax.core.parts.noise import no_dropout
from rltm_jax.core.parts.rewards import real_words
from rltm_jax.core.parts.topic_rewards import add_ascents, find_ascents, recall, remember
from rltm_jax.core.policy import INITIALIZERS
from rltm_jax.core.sharding import Shard, on_any_mesh, varying_as
from rltm_jax.core.spec import Spec


class State(NamedTuple):
    """One seed's training state: a pytree of plain arrays.

    Args:
        params: A dict. `params["beta"]` is [topics, words], and `params["policy"]` the network's.
        opt_state: The optimiser's state.
        key: Threefry key data, from which each step's key is derived.
        step: The number of steps taken.
        failed: Whether a step was not finite. The state then stays as it was before that step.

    Examples:
        >>> int(state.step), bool(state.failed)
        (0, False)
    """

    params: Params
    opt_state: optax.OptState
    key: Array
    step: Array
    failed: Array

    @property
    def step_key(self) -> Array:
        """The key with which the next step draws its actions and dropout."""
        key = jax.random.wrap_key_data(self.key, impl="threefry2x32")
        return jax.random.fold_in(key, self.step)


def as_threefry(key: Array) -> Array:
    """A typed Threefry key. Under `vmap`, other generators make a seed depend on its neighbours."""
    return jax.random.wrap_key_data(jax.random.key_data(key)[..., :2], impl="threefry2x32")


@on_any_mesh
def init(key: Array, spec: Spec) -> State:
    """A random starting state.

    Args:
        key: A JAX random key. `vmap` over keys for several seeds.
        spec: The static settings.

    Returns:
        A `State` that has taken no step.

    Examples:
        >>> init(jax.random.key(0), spec).params["beta"].shape
        (4, 80)
    """
    params_key, steps_key = jax.random.split(as_threefry(key))
    params = _initial_params(params_key, spec)
    opt_state = make_optimizer(Hyper(), spec).init(params)
    state = State(params, opt_state, jax.random.key_data(steps_key), jnp.int32(0), jnp.bool_(False))
    return varying_as(state, key)


def blank_batch(spec: Spec, size: int = 1) -> Batch:
    """Empty documents of the spec's shapes."""
    vectors = jnp.zeros((size, spec.embedding_size))
    columns = {x.name: jnp.zeros_like(np.zeros((size, *x.shape), x.dtype)) for x in spec.columns}
    return Batch(vectors, jnp.zeros((size, spec.vocab_size)), jnp.ones(size), columns, vectors)


def _initial_params(key: Array, spec: Spec) -> Params:
    """Line 1 of Algorithm 1."""
    policy_key, beta_key, rewards_key = jax.random.split(key, 3)
    shape = (spec.n_topics, spec.vocab_size)
    params = {
        "policy": spec.module.init(policy_key, blank_batch(spec), no_dropout)["params"],
        "beta": INITIALIZERS[spec.initializer](beta_key, shape, jnp.float32),
    }
    prior = spec.distribution.prior(spec.n_topics)
    if prior and spec.trainable_prior:
        params["prior"] = prior
    for reward in spec.reward_parts:
        own = reward.init(rewards_key, spec)
        if taken := sorted(own.keys() & {*params, "prior"}):
            raise InputError(f"The reward {reward.name!r} has a parameter {taken[0]!r}. Rename it.")
        if own:
            params |= own
            rewards_key = jax.random.fold_in(rewards_key, 1)
    return params


@on_any_mesh
def train_step(
    state: State,
    batch: Batch,
    hyper: Hyper,
    spec: Spec,
    cooccurrence: Cooccurrence | None = None,
    axis_name: str | None = None,
) -> tuple[State, dict[str, Array]]:
    """One step down the gradient of `loss`. It is pure: `jit` it with `spec` static, and `vmap` it.

    A batch that is all padding changes nothing. A loss or gradient that is not finite stops the
    state for good. In both cases the metrics are NaN.

    Args:
        state: From `init` or from an earlier step.
        batch: The documents.
        hyper: The traced settings. Schedules are read at `state.step`.
        spec: The static settings.
        cooccurrence: From `count_cooccurrence`, to score the new topics with. The coherence
            reward reads it too, so count only training documents for that.
        axis_name: Under `shard_map`, the axis over which one batch is divided. Every device then
            takes the whole batch's step.

    Returns:
        The new state, and a dict of scalars: the batch's `loss`, `kl` and `perplexity`, each
        reward's mean as `reward_NAME`, each of `spec.metrics`, and with `cooccurrence` also
        `npmi`, `npmi_strict` and `diversity`.

    Examples:
        >>> state, metrics = jax.jit(train_step, static_argnums=3)(state, batch, hyper, spec)
        >>> int(state.step), sorted(metrics)
        (1, ['kl', 'loss', 'perplexity'])
    """
    check_table(cooccurrence, spec.vocab_size)
    shard = None
    if axis_name is not None:
        shard = Shard(axis_name, len(word_totals(batch.counts)) * jax.lax.axis_size(axis_name))
    return update(state, batch, hyper, spec, Tables(cooccurrence, cooccurrence), shard)


def update(
    state: State, batch: Batch, hyper: Hyper, spec: Spec, tables: Tables, shard: Shard | None
) -> tuple[State, dict[str, Array]]:
    """Line 8 of Algorithm 1, with the optimiser in place of a step size."""
    state = varying_as(state, state, batch, hyper, besides=shard.axis if shard else None)
    hyper = at_step(hyper, state.step)
    optimizer = make_optimizer(hyper, spec)
    parts = MicroBatches(batch, state.step_key, spec, shard, state.step)
    is_live = ~state.failed & (parts.n_documents > 0)
    ascents = {}
    if spec.topic_rewards:
        beta = state.params["beta"]
        earlier = recall(state.opt_state)
        ascents = find_ascents(
            beta, state.step_key, state.step, hyper, spec, tables.training, earlier, is_live
        )
        if shard:  # a host may give each device another answer, and their β must stay the same
            ascents = jax.lax.pmean(varying_as(ascents, batch), shard.axis)
    n_updates = spec.estimator_part.updates
    episodes = parts.play(state.params, hyper) if n_updates > 1 else None

    def descend(current: tuple, _: None = None) -> tuple[tuple, tuple[Totals, Array]]:
        params, opt_state = current
        gradient, totals = parts.gradient(params, hyper, episodes)
        gradient = add_ascents(gradient, ascents, state.step, hyper, spec)
        value = totals.loss / jnp.maximum(totals.documents, 1)
        updates, opt_state = optimizer.update(gradient, opt_state, params, value=value)
        is_finite = jnp.isfinite(totals.loss + global_norm(gradient))
        return (optax.apply_updates(params, updates), opt_state), (totals, is_finite)

    start = state.params, remember(state.opt_state, ascents)
    if n_updates == 1:
        after, (totals, is_finite) = descend(start)
    else:
        after, (totals, is_finite) = jax.lax.scan(descend, start, length=n_updates)
        totals = jax.tree.map(lambda x: x[0], totals)
        is_finite = is_finite.all()
    moves = is_live & is_finite
    params, opt_state = optax.tree.where(moves, after, (state.params, state.opt_state))
    moved = State(params, opt_state, state.key, state.step + moves, state.failed | ~is_finite)

    metrics = totals.means() | {name: ascent.value for name, ascent in ascents.items()}
    metrics |= _reward_means(totals, state.step, spec) | _state_metrics(moved, spec, tables)
    return moved, {name: jnp.where(moves, value, jnp.nan) for name, value in metrics.items()}


def _reward_means(totals: Totals, step: Array, spec: Spec) -> dict[str, Array]:
    means = {}
    for (name, reward), total in zip(spec.document_rewards.items(), totals.rewards, strict=True):
        if name in spec.reward_columns:
            means[name] = jnp.where(step % reward.every == 0, total / totals.documents, jnp.nan)
    return means


def _state_metrics(state: State, spec: Spec, tables: Tables) -> dict[str, Array]:
    metrics = {}
    for metric in spec.metrics:
        value = metric.function(state)
        if jnp.ndim(value):
            raise InputError(
                f"The metric {metric.name!r} has shape {value.shape}. Return a scalar."
            )
        metrics[metric.name] = value
    if tables.scoring is not None:
        beta = state.params["beta"]
        if spec.is_padded:
            beta = jnp.where(real_words(beta), beta, -jnp.inf)
        metrics |= topic_metrics(beta, tables.scoring)
    return metrics
