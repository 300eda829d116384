"""The rewards, bound to one batch: the terms of R(θ)."""

import weakref
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import dense_counts
from rltm_jax.core.host import call_on_host, call_traced
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params, Reward
from rltm_jax.core.spec import Spec
from rltm_jax.errors import InputError
from rltm_jax.progress import log

_checked: weakref.WeakSet[Reward] = weakref.WeakSet()


class Term(NamedTuple):
    reward: Reward
    weight: Array  # [documents]
    bound: Any
    batch: Batch
    is_due: Any = True

    def value(self, theta: Array) -> Array:
        """[documents], before its weight."""
        reward, batch = self.reward, self.batch
        theta = theta if reward.differentiable else stop_gradient(theta)
        if reward.host:
            given = self.bound, batch._replace(counts=dense_counts(batch.counts)), theta
            is_due = self.is_due & batch.mask.any()
            return call_on_host(partial(_value_on_host, reward), batch.mask.shape, is_due, *given)
        value = call_traced(reward.name, reward.value, self.bound, batch, theta)
        return _check_shape(reward, jnp.asarray(value, jnp.float32), theta)

    def alone(self, n_topics: int) -> Array:
        """[documents, topics]: the value of each one-hot θ."""
        if self.reward.alone is not None:
            return self.reward.alone(self.bound, self.batch)
        shape = (len(self.batch.mask), n_topics)
        return jax.lax.map(lambda x: self.value(jnp.broadcast_to(x, shape)), jnp.eye(n_topics)).T


def _check_shape(reward: Reward, value: Any, theta: Any) -> Any:
    if value.shape != theta.shape[:1]:
        raise InputError(
            f"The reward {reward.name!r} has shape {value.shape}. Return one number a "
            f"document: {theta.shape[:1]}."
        )
    return value


def _value_on_host(reward: Reward, params: Any, batch: Batch, theta: np.ndarray) -> np.ndarray:
    is_real, values = batch.mask > 0, np.zeros(len(theta), np.float32)
    batch, theta = jax.tree.map(lambda x: x[is_real], (batch, theta))
    values[is_real] = _check_shape(reward, np.asarray(reward.value(params, batch, theta)), theta)
    return values


def warn_if_blind(term: Term, n_topics: int) -> None:
    """Of a user's compiled reward whose value does not follow from θ."""
    if term.reward.host or term.reward.alone or term.reward in _checked:
        return
    _checked.add(term.reward)
    traced = jax.make_jaxpr(term.value)(jnp.zeros((len(term.batch.mask), n_topics))).jaxpr
    reached = set(map(id, traced.invars))
    for equation in traced.eqns:
        if not reached.isdisjoint(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
    if id(traced.outvars[0]) not in reached:
        log.warning(
            f"The reward {term.reward.name!r} does not depend on θ, so no action can earn it, and "
            "only a gradient of its own has any effect. To reward the topics' top words, make it "
            "a TopicReward."
        )


def prepare_rewards(params: Params, spec: Spec) -> list[Any]:
    return [
        reward.prepare(params if reward.differentiable else stop_gradient(params))
        for reward in spec.reward_parts
    ]


def bind_rewards(
    prepared: list[Any], batch: Batch, hyper: Hyper, spec: Spec, step: Any = 0
) -> list[Term]:
    def term(reward: Reward, ready: Any) -> Term:
        weight = getattr(hyper, reward.weight) if isinstance(reward.weight, str) else reward.weight
        weight = jnp.broadcast_to(
            weight(hyper, batch) if callable(weight) else weight, batch.mask.shape
        )
        ready = ready if reward.differentiable else stop_gradient(ready)
        made = Term(reward, weight, reward.bind(ready, batch), batch)
        warn_if_blind(made, spec.n_topics)
        if reward.every == 1:
            return made
        is_due = step % reward.every == 0
        return made._replace(weight=weight * is_due, is_due=is_due)

    return list(map(term, spec.reward_parts, prepared))


def weighted_sum(terms: list[Term], values: Iterable[Array]) -> Any:
    """The sum of the terms' values, each [documents] or [documents, topics]."""
    pairs = zip(terms, values, strict=True)
    return sum((term.weight if x.ndim == 1 else term.weight[:, None]) * x for term, x in pairs)
