"""The action is one topic, drawn from a softmax, and θ is one-hot."""

import jax
import jax.numpy as jnp
from jax import Array

from rltm_jax.core.interfaces import Distribution, Params


def categorical() -> Distribution:
    return Distribution(
        name="categorical",
        heads=("logits",),
        link=lambda outputs, _: {"logits": jax.nn.log_softmax(outputs["logits"])},
        noise=lambda key, n_documents, _: jax.random.uniform(key, (n_documents,), jnp.float32),
        sample=_sample,
        log_prob=lambda action, policy: (action * policy["logits"]).sum(),
        kl=_kl,
        mean=lambda policy: jnp.exp(policy["logits"]),
        prior=lambda n_topics: {"logits": jnp.zeros(n_topics, jnp.float32)},
        log_shares=lambda policy: policy["logits"],
        one_hot=True,
    )


def _sample(uniform: Array, policy: Params) -> Array:
    """By the inverse of the distribution function: one random number, where Gumbel's way has K."""
    ends = jnp.cumsum(jnp.exp(policy["logits"]))
    return jax.nn.one_hot((ends[:-1] <= uniform * ends[-1]).sum(), len(ends), dtype=jnp.float32)


def _kl(policy: Params, prior: Params) -> Array:
    log_probs = policy["logits"]
    return (jnp.exp(log_probs) * (log_probs - jax.nn.log_softmax(prior["logits"]))).sum()
