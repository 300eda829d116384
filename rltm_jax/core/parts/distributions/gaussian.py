"""The paper's policy: a ~ N(μ, σ²), whose density π(a), or else a itself, is θ."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.interfaces import Distribution, Params
from rltm_jax.core.layers import batch_norm, layer_norm
from rltm_jax.errors import InputError


class Action(NamedTuple):
    """μ + σε, kept in parts: their sum would lose ε's digits when σ is tiny beside μ."""

    epsilon: Array
    mean: Array
    log_std: Array


def gaussian(*, rl_policy: bool, learn_mean: bool, normalization: str) -> Distribution:
    if not rl_policy and not learn_mean:
        raise InputError("With rl_policy=false the mean carries θ. Set learn_mean=true.")

    def link(outputs: Params, mask: Array) -> Params:
        log_std = outputs["log_std"]
        mean = outputs["mean"] if learn_mean else jnp.zeros_like(log_std)
        if normalization == "layer":
            return {"mean": mean, "log_std": layer_norm(log_std)}
        # ProdLDA normalises the log-variance.
        return {"mean": batch_norm(mean, mask), "log_std": 0.5 * batch_norm(log_std, mask)}

    def log_prob(action: Action, policy: Params) -> Array:
        standardised = action.epsilon * jnp.exp(action.log_std - policy["log_std"])
        # With θ = π(a), the mirrored action 2μ − a earns the same reward and the opposite
        # gradient for μ. Leaving μ out averages the pair at no cost.
        if not rl_policy:
            standardised += (action.mean - policy["mean"]) * jnp.exp(-policy["log_std"])
        return -0.5 * jnp.square(standardised) - policy["log_std"] - 0.5 * math.log(2 * math.pi)

    def weights(action: Action, policy: Params) -> Array:
        if rl_policy:
            return jnp.exp(log_prob(action, policy))
        return action.mean + jnp.exp(action.log_std) * action.epsilon

    def mean(policy: Params) -> Array:
        """E[π(a)] = 1 / (2σ√π), or E[a] = μ."""
        if rl_policy:
            return jnp.exp(-policy["log_std"]) / (2 * math.sqrt(math.pi))
        return policy["mean"]

    return Distribution(
        name="gaussian",
        heads=("log_std", "mean")[: 1 + learn_mean],
        link=link,
        noise=lambda key, *shape: jax.random.normal(key, shape, jnp.float32),
        sample=lambda epsilon, policy: Action(epsilon, policy["mean"], policy["log_std"]),
        log_prob=log_prob,
        weights=weights,
        kl=_kl,
        mean=mean,
        prior=_prior,
        log_shares=lambda policy: -policy["log_std"] if rl_policy else policy["mean"],
        # The score of log σ is largest for far actions, whose density is low: hence the half.
        stand_in=lambda policy: (0.5 if rl_policy else 1) * mean(policy),
        reparameterized=True,
        polarity=-1.0,
    )


def _prior(n_topics: int) -> Params:
    ones = jnp.ones(n_topics, jnp.float32)
    return {"mean": 0 * ones, "std": (1 - 1 / n_topics) * ones}


def _kl(policy: Params, prior: Params) -> Array:
    """The paper's Equation 6."""
    prior_variance = jnp.square(prior["std"])
    spread = jnp.square(policy["mean"] - prior["mean"]) + jnp.exp(2 * policy["log_std"])
    of_policy = (spread * (0.5 / prior_variance) - policy["log_std"]).sum(-1)
    return of_policy + 0.5 * (jnp.log(prior_variance) - 1).sum(-1)
