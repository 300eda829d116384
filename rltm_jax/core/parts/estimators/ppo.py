"""Clipped proximal policy optimisation (Schulman et al. 2017): several updates from one draw."""

import jax.numpy as jnp
from jax import Array

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Estimator, Samples

MAX_LOG_RATIO = 20.0  # far beyond any clip; it only keeps the exponential finite


def ppo(actions: int | None, ppo_updates: int) -> Estimator:
    return Estimator(name="ppo", surrogate=_surrogate, actions=actions or 1, updates=ppo_updates)


def _surrogate(samples: Samples, hyper: Hyper) -> Array:
    """Each factor of the action has its own ratio, as it has its own advantage."""
    ratios = jnp.exp(jnp.minimum(samples.log_probs - samples.old_log_probs, MAX_LOG_RATIO))
    clipped = jnp.clip(ratios, 1 - hyper.ppo_clip, 1 + hyper.ppo_clip)
    return -jnp.minimum(ratios * samples.advantages, clipped * samples.advantages).sum(-1).mean(0)
