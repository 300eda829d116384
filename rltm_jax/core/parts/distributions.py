"""The built-in distributions, by the name that `policy` gives, and what follows from any."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import digamma, gammaln
from jax.typing import ArrayLike

from rltm_jax.core.decoder import batch_norm, layer_norm
from rltm_jax.core.interfaces import Distribution, Params
from rltm_jax.core.policy import gaussian


def dirichlet(*, normalization: str) -> Distribution:
    """θ ~ Dirichlet(α), with a Dirichlet prior. The action is log θ, which cannot underflow."""

    def link(outputs: Params, mask: Array) -> Params:
        """log α is normalised as the paper's log σ is."""
        x = outputs["log_alpha"]
        x = layer_norm(x) if normalization == "layer" else batch_norm(x, mask)
        return {"alpha": jnp.exp(x)}

    def log_beta(alpha: Array) -> Array:
        return gammaln(alpha).sum() - gammaln(alpha.sum())

    def kl(policy: Params, prior: Params) -> Array:
        alpha = policy["alpha"]
        other = jnp.exp(prior["log_alpha"])
        expected_logs = digamma(alpha) - digamma(alpha.sum())
        return log_beta(other) - log_beta(alpha) + ((alpha - other) * expected_logs).sum()

    return Distribution(
        name="dirichlet",
        reads=("normalization",),
        heads=("log_alpha",),
        link=link,
        sample=lambda key, policy: jax.nn.log_softmax(jax.random.loggamma(key, policy["alpha"])),
        as_array=jnp.exp,
        log_prob=lambda action, p: ((p["alpha"] - 1) * action).sum() - log_beta(p["alpha"]),
        weights=lambda action, _: jnp.exp(action),
        kl=kl,
        mean=lambda policy: policy["alpha"] / policy["alpha"].sum(),
        prior=lambda n_topics: {"log_alpha": jnp.zeros(n_topics, jnp.float32)},
        reparameterized=True,
    )


def categorical() -> Distribution:
    """The action is one topic, drawn from a softmax, and θ is one-hot."""

    def sample(uniform: Array, policy: Params) -> Array:
        """By the inverse of the distribution function: one random number, where Gumbel's has K."""
        ends = jnp.cumsum(jnp.exp(policy["logits"]))
        topic = (ends[:-1] <= uniform * ends[-1]).sum()
        return jax.nn.one_hot(topic, len(ends), dtype=jnp.float32)

    def kl(policy: Params, prior: Params) -> Array:
        log_probs = policy["logits"]
        return (jnp.exp(log_probs) * (log_probs - jax.nn.log_softmax(prior["logits"]))).sum()

    return Distribution(
        name="categorical",
        heads=("logits",),
        link=lambda outputs, _: {"logits": jax.nn.log_softmax(outputs["logits"])},
        noise=lambda key, n_documents, _: jax.random.uniform(key, (n_documents,), jnp.float32),
        sample=sample,
        log_prob=lambda action, policy: (action * policy["logits"]).sum(),
        kl=kl,
        mean=lambda policy: jnp.exp(policy["logits"]),
        prior=lambda n_topics: {"logits": jnp.zeros(n_topics, jnp.float32)},
        log_shares=lambda policy: policy["logits"],
        one_hot=True,
    )


DISTRIBUTIONS = {"gaussian": gaussian, "dirichlet": dirichlet, "categorical": categorical}


def to_theta(weights: Array, dropout: ArrayLike, softmax: bool) -> Array:
    """The softmax and the policy dropout that the paper's ablation puts back."""
    return (jax.nn.softmax(weights) if softmax else weights) * dropout


def log_shares(policy: Any, distribution: Distribution) -> Array:
    """[documents, topics]: the log of the share that the policy expects each topic to get."""
    if distribution.log_shares is not None:
        return jax.nn.log_softmax(jax.vmap(distribution.log_shares)(policy))
    return jax.nn.log_softmax(jnp.log(jnp.maximum(jax.vmap(distribution.mean)(policy), 1e-12)))


def topic_entropy(policy: Any, distribution: Distribution) -> Array:
    """The entropy of those shares.

    The Gaussian's own entropy would be no bonus: it is Σ log σ, which normalisation holds at 0.
    """
    logs = log_shares(policy, distribution)
    return -(jnp.exp(logs) * logs).sum(-1)
