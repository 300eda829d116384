"""θ ~ Dirichlet(α), with a Dirichlet prior. The action is log θ, which cannot underflow."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import digamma, gammaln

from rltm_jax.core.interfaces import Distribution, Params
from rltm_jax.core.layers import batch_norm, layer_norm


def dirichlet(normalization: str) -> Distribution:
    def link(outputs: Params, mask: Array) -> Params:
        """log α is normalised as the paper's log σ is."""
        x = outputs["log_alpha"]
        x = layer_norm(x) if normalization == "layer" else batch_norm(x, mask)
        return {"alpha": jnp.exp(x)}

    return Distribution(
        name="dirichlet",
        heads=("log_alpha",),
        link=link,
        sample=lambda key, policy: jax.nn.log_softmax(jax.random.loggamma(key, policy["alpha"])),
        log_prob=lambda action, p: ((p["alpha"] - 1) * action).sum() - _log_beta(p["alpha"]),
        weights=lambda action, _: jnp.exp(action),
        kl=_kl,
        mean=lambda policy: policy["alpha"] / policy["alpha"].sum(),
        prior=lambda n_topics: {"log_alpha": jnp.zeros(n_topics, jnp.float32)},
        reparameterized=True,
    )


def _log_beta(alpha: Array) -> Array:
    return gammaln(alpha).sum() - gammaln(alpha.sum())


def _kl(policy: Params, prior: Params) -> Array:
    alpha, other = policy["alpha"], jnp.exp(prior["log_alpha"])
    expected_logs = digamma(alpha) - digamma(alpha.sum())
    return _log_beta(other) - _log_beta(alpha) + ((alpha - other) * expected_logs).sum()
