"""The rewards, bound to one batch: the terms of R(θ)."""

import logging
import weakref
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from rltm_jax.core.batch import Batch
from rltm_jax.core.errors import InputError
from rltm_jax.core.fast.counts import dense_counts
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params, Reward
from rltm_jax.core.parts.host import call_on_host, call_traced
from rltm_jax.core.spec import Spec

_checked: weakref.WeakSet[Reward] = weakref.WeakSet()


class Term(NamedTuple):
    reward: Reward
    weight: Array  # [documents]
    bound: Any
    batch: Batch
    is_due: ArrayLike
    job: ArrayLike

    def value(self, theta: Array) -> Array:
        """[documents], before its weight."""
        reward = self.reward
        if not reward.differentiable:
            theta = stop_gradient(theta)
        if not reward.host:
            value = call_traced(reward.name, reward.value, self.bound, self.batch, theta)
            return _check_shape(reward, jnp.asarray(value, jnp.float32), len(theta))
        batch = self.batch._replace(counts=dense_counts(self.batch.counts))
        is_due = self.is_due & batch.mask.any()
        function = partial(_value_on_host, reward)
        return call_on_host(function, (len(theta),), is_due, self.job, self.bound, batch, theta)

    def alone(self, n_topics: int) -> Array:
        """[documents, topics]: the value of each one-hot θ."""
        if self.reward.alone is not None:
            return self.reward.alone(self.bound, self.batch)
        shape = (len(self.batch.mask), n_topics)
        return jax.lax.map(lambda x: self.value(jnp.broadcast_to(x, shape)), jnp.eye(n_topics)).T


def _check_shape(reward: Reward, value: Any, n_documents: int) -> Any:
    if value.shape != (n_documents,):
        raise InputError(
            f"The reward {reward.name!r} has shape {value.shape}. Return one number a "
            f"document: {(n_documents,)}."
        )
    return value


def _value_on_host(reward: Reward, params: Any, batch: Batch, theta: np.ndarray) -> np.ndarray:
    is_real = batch.mask > 0
    found = reward.value(params, jax.tree.map(lambda x: x[is_real], batch), theta[is_real])
    values = np.zeros(len(theta), np.float32)
    values[is_real] = _check_shape(reward, np.asarray(found), int(is_real.sum()))
    return values


def _warn_if_blind(term: Term, n_topics: int) -> None:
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
        logging.getLogger("rltm_jax").warning(
            f"The reward {term.reward.name!r} does not depend on θ, so no action can earn it, and "
            "only a gradient of its own has any effect. To reward the topics' top words, make it "
            "a TopicReward."
        )


def prepare_rewards(params: Params, spec: Spec) -> list[Any]:
    """What each reward makes of the parameters, once a step."""
    return [
        reward.prepare(params if reward.differentiable else stop_gradient(params))
        for reward in spec.reward_parts
    ]


def bind_rewards(
    prepared: list[Any], batch: Batch, hyper: Hyper, spec: Spec, step: ArrayLike = 0
) -> list[Term]:
    terms = []
    for reward, ready in zip(spec.reward_parts, prepared, strict=True):
        if callable(reward.weight):
            weight = reward.weight(hyper, batch)
        else:
            weight = weight_of(reward.weight, hyper)
        is_due = reward.every == 1 or jnp.asarray(step) % reward.every == 0
        weights = jnp.broadcast_to(weight * is_due, batch.mask.shape)
        bound = reward.bind(ready if reward.differentiable else stop_gradient(ready), batch)
        terms.append(Term(reward, weights, bound, batch, is_due, hyper.job))
        _warn_if_blind(terms[-1], spec.n_topics)
    return terms


def weight_of(weight: float | str, hyper: Hyper) -> Any:
    """A reward's weight, which may be the name of a traced setting."""
    if not isinstance(weight, str):
        return weight
    if getattr(hyper, weight) is None:
        raise InputError(f"A reward is weighted by {weight}, which is not set. Give Hyper one.")
    return getattr(hyper, weight)


def weighted_sum(terms: list[Term], values: Iterable[Array]) -> Array:
    """The sum of the terms' values, which are all [documents] or all [documents, topics]."""
    weighted = [
        value * (term.weight if value.ndim == 1 else term.weight[:, None])
        for term, value in zip(terms, values, strict=True)
    ]
    return sum(weighted[1:], weighted[0])
