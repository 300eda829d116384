"""The functional core: `init` and `train_step`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.gradient import MicroBatches, Shard
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.layers import real_words
from rltm_jax.core.metrics import Cooccurrence, Tables, topic_metrics
from rltm_jax.core.objective import Totals, initial_params
from rltm_jax.core.optimizer import at_step, make_optimizer
from rltm_jax.core.spec import Spec
from rltm_jax.core.topic_rewards import Pull, add_pulls, find_pulls, recall, remember
from rltm_jax.errors import InputError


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
    params = initial_params(params_key, spec)
    opt_state = make_optimizer(Hyper(), spec).init(params)
    return State(params, opt_state, jax.random.key_data(steps_key), jnp.int32(0), jnp.bool_(False))


def train_step(
    state: State, batch: Batch, hyper: Hyper, spec: Spec, cooccurrence: Cooccurrence | None = None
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

    Returns:
        The new state, and a dict of scalars: the batch's `loss`, `kl` and `perplexity`, each
        reward's mean as `reward_NAME`, each of `spec.metrics`, and with `cooccurrence` also
        `npmi`, `npmi_strict` and `diversity`.

    Examples:
        >>> state, metrics = jax.jit(train_step, static_argnums=3)(state, batch, hyper, spec)
        >>> int(state.step), sorted(metrics)
        (1, ['kl', 'loss', 'perplexity'])
    """
    return update(state, batch, hyper, spec, Tables(cooccurrence, cooccurrence), None)


def update(
    state: State,
    batch: Batch,
    hyper: Hyper,
    spec: Spec,
    tables: Tables,
    shard: Shard | None,
) -> tuple[State, dict[str, Array]]:
    hyper = at_step(hyper, state.step)
    parts = MicroBatches(batch, state.step_key, spec, shard, state.step)
    optimizer, n_updates = make_optimizer(hyper, spec), spec.estimator_part.updates
    pulls = _find_pulls(state, parts, hyper, tables)
    draws = parts.draw(state.params, hyper) if n_updates > 1 else None

    def descend(current: tuple, _: None = None) -> tuple[tuple, tuple[Totals, Array]]:
        params, opt_state = current
        gradient, totals = parts.gradient(params, hyper, draws)
        gradient = add_pulls(gradient, pulls, state.step, hyper, spec)
        value = totals.loss / jnp.maximum(totals.documents, 1)
        updates, opt_state = optimizer.update(gradient, opt_state, params, value=value)
        is_finite = jnp.isfinite(totals.loss + optax.tree.norm(gradient))
        return (optax.apply_updates(params, updates), opt_state), (totals, is_finite)

    before = state.params, state.opt_state
    start = state.params, remember(state.opt_state, pulls)
    if n_updates == 1:
        after, (totals, is_finite) = descend(start)
    else:
        after, (totals, is_finite) = jax.lax.scan(descend, start, length=n_updates)
        totals, is_finite = jax.tree.map(lambda x: x[0], totals), is_finite.all()
    failed = state.failed | ~is_finite
    moves = ~failed & (totals.documents > 0)
    params, opt_state = optax.tree.where(moves, after, before)
    metrics = totals.means() | {name: pull.value for name, pull in pulls.items()}
    for (name, reward), total in zip(spec.document_rewards.items(), totals.rewards, strict=True):
        if name in spec.reward_columns:
            metrics[name] = jnp.where(state.step % reward.every, jnp.nan, total / totals.documents)
    state = State(params, opt_state, state.key, state.step + moves, failed)

    metrics |= {metric.name: metric.function(state) for metric in spec.metrics}
    if tables.scoring is not None:
        beta, is_word = params["beta"], real_words(params["beta"], spec.is_padded)
        shown = beta if is_word is None else jnp.where(is_word, beta, -jnp.inf)
        metrics |= topic_metrics(shown, tables.scoring)
    for name in (name for name, value in metrics.items() if jnp.ndim(value)):
        raise InputError(f"The metric {name!r} has shape {metrics[name].shape}. Return a scalar.")
    return state, {name: jnp.where(moves, value, jnp.nan) for name, value in metrics.items()}


def _find_pulls(state: State, parts: MicroBatches, hyper: Hyper, tables: Tables) -> dict[str, Pull]:
    if not parts.spec.topic_rewards:
        return {}
    is_live = ~state.failed & (parts.sum_over_devices(parts.batch.mask.sum()) > 0)
    given = state.step_key, state.step, hyper, parts.spec, tables.training, recall(state.opt_state)
    pulls = find_pulls(state.params["beta"], *given, is_live)
    # A host may give each device another answer, and their copies of β must stay the same.
    return jax.lax.pmean(pulls, parts.shard.axis) if parts.shard else pulls
