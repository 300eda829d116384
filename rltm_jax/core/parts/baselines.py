"""What an action earns, and its baseline b.

A factor's baseline may depend on anything but that factor's action.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.core.parts.distributions import to_theta
from rltm_jax.core.parts.terms import Term, weighted_sum
from rltm_jax.core.spec import Spec


class Earnings(NamedTuple):
    values: list[Array]  # [documents] for each term, before its weight
    baseline: Array | float  # broadcastable to [documents, factors]


def make_judge(
    terms: list[Term], policy: Any, dropout: Array, spec: Spec
) -> Callable[[Array], Earnings]:
    """A function of an action's topic weights, before any softmax and the `dropout` mask."""
    if spec.one_hot:
        return _make_table_judge(terms, policy, spec)
    fixed = [term._replace(bound=stop_gradient(term.bound)) for term in terms]

    def judge(weights: Array) -> Earnings:
        theta = to_theta(weights, dropout, spec.theta_softmax)
        values = [term.value(theta) for term in terms]
        if spec.estimator_part.pathwise or spec.baseline == "none":
            return Earnings(values, 0.0)
        baseline = _baseline(fixed, stop_gradient(policy), stop_gradient(weights), dropout, spec)
        return Earnings(values, baseline)

    return judge


def _make_table_judge(terms: list[Term], policy: Any, spec: Spec) -> Callable[[Array], Earnings]:
    """One-hot actions look their rewards up, and the baseline is the exact expected reward.

    The host is asked only about the actions that were drawn, and about the likeliest.
    """
    is_exact = spec.estimator_part.exact
    tables = [None if x.reward.host and not is_exact else x.alone(spec.n_topics) for x in terms]

    def look_up(theta: Array, for_host: Array) -> list[Array]:
        return [
            term.value(for_host) if table is None else (theta * table).sum(-1)
            for term, table in zip(terms, tables, strict=True)
        ]

    shares = jax.vmap(spec.distribution.mean)(policy)
    expected = look_up(shares, jax.nn.one_hot(shares.argmax(-1), spec.n_topics))
    baseline = 0.0 if spec.baseline == "none" else weighted_sum(terms, expected)[:, None]
    return lambda theta: Earnings(expected if is_exact else look_up(theta, theta), baseline)


def _baseline(terms: list[Term], policy: Any, weights: Array, dropout: Array, spec: Spec) -> Array:
    """The `document`'s is the reward at the mean θ.

    A `topic`'s is counterfactual: the reward with that topic's weight replaced by a stand-in.
    """
    distribution = spec.distribution
    mean_theta = to_theta(jax.vmap(distribution.mean)(policy), dropout, spec.theta_softmax)
    if spec.baseline == "document" or distribution.stand_in is None:
        return weighted_sum(terms, (term.value(mean_theta) for term in terms))[:, None]
    stand_in = jax.vmap(distribution.stand_in)(policy)

    def of_term(term: Term) -> Array:
        if term.reward.counterfactuals:
            return approximate_counterfactuals(term, mean_theta, weights, stand_in, dropout, spec)
        if term.reward.host:  # it is asked once, and not for each topic
            return term.value(mean_theta)[:, None]
        return exact_counterfactuals(term, weights, stand_in, dropout, spec)

    return weighted_sum(terms, map(of_term, terms))


def exact_counterfactuals(
    term: Term, weights: Array, stand_in: Array, dropout: Array, spec: Spec
) -> Array:
    """[documents, topics], at one evaluation of the reward for each topic."""

    def without(is_topic: Array) -> Array:
        replaced = jnp.where(is_topic, stand_in, weights)
        return term.value(to_theta(replaced, dropout, spec.theta_softmax))

    return jax.lax.map(without, jnp.eye(weights.shape[1], dtype=bool)).T


def approximate_counterfactuals(
    term: Term, mean_theta: Array, weights: Array, stand_in: Array, dropout: Array, spec: Spec
) -> Array:
    """The same by the reward's own shortcut, corrected by its error at the mean θ."""
    assert term.reward.counterfactuals is not None
    shortcut = functools.partial(term.reward.counterfactuals, term.bound, term.batch)
    theta = to_theta(weights, dropout, spec.theta_softmax)
    rescale: Array | float = 1.0
    if spec.theta_softmax:
        normaliser = jax.nn.logsumexp(weights, axis=-1, keepdims=True)
        stand_in = jnp.exp(jnp.minimum(stand_in - normaliser, 30))
        rescale = 1 / (1 - jnp.exp(weights - normaliser) + stand_in + 1e-12)
    error = term.value(mean_theta) - shortcut(mean_theta, jnp.zeros_like(theta), 1.0)[:, 0]
    return shortcut(theta, stand_in * dropout - theta, rescale) + error[:, None]
