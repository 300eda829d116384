"""The rewards, bound to one batch: the terms of R(θ)."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.errors import InputError
from rltm_jax.model.batch import Batch
from rltm_jax.model.hyper import Hyper
from rltm_jax.model.interfaces import Params, Reward
from rltm_jax.model.spec import Spec


class Term(NamedTuple):
    reward: Reward
    weight: Array  # [documents]
    bound: Any
    batch: Batch

    def value(self, theta: Array) -> Array:
        """[documents], before its weight."""
        theta = theta if self.reward.differentiable else stop_gradient(theta)
        value = jnp.asarray(self.reward.value(self.bound, self.batch, theta), jnp.float32)
        if value.shape != theta.shape[:1]:
            raise InputError(
                f"The reward {self.reward.name!r} has shape {value.shape}. Return one number a "
                f"document: {theta.shape[:1]}."
            )
        return value

    def alone(self, n_topics: int) -> Array:
        """[documents, topics]: the value of each one-hot θ."""
        if self.reward.alone is not None:
            return self.reward.alone(self.bound, self.batch)
        shape = (len(self.batch.mask), n_topics)
        return jax.lax.map(lambda x: self.value(jnp.broadcast_to(x, shape)), jnp.eye(n_topics)).T


def prepare_rewards(params: Params, spec: Spec) -> list[Any]:
    return [
        reward.prepare(params if reward.differentiable else stop_gradient(params))
        for reward in spec.reward_parts
    ]


def bind_rewards(prepared: list[Any], batch: Batch, hyper: Hyper, spec: Spec) -> list[Term]:
    def term(reward: Reward, ready: Any) -> Term:
        weight = getattr(hyper, reward.weight) if isinstance(reward.weight, str) else reward.weight
        weight = jnp.broadcast_to(
            weight(hyper, batch) if callable(weight) else weight, batch.mask.shape
        )
        ready = ready if reward.differentiable else stop_gradient(ready)
        return Term(reward, weight, reward.bind(ready, batch), batch)

    return list(map(term, spec.reward_parts, prepared))


def weighted_sum(terms: list[Term], values: Iterable[Array]) -> Any:
    """The sum of the terms' values, each [documents] or [documents, topics]."""
    pairs = zip(terms, values, strict=True)
    return sum((term.weight if x.ndim == 1 else term.weight[:, None]) * x for term, x in pairs)
