"""The built-in estimators, by the name that `estimator` gives."""

import jax.numpy as jnp
from jax import Array

from rltm_jax.core.errors import InputError
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Estimator, Samples
from rltm_jax.core.policy import reinforce

MAX_LOG_RATIO = 20.0  # far beyond any clip; it only keeps the exponential finite


def _no_score_term(samples: Samples, hyper: Hyper) -> Array:
    return jnp.zeros_like(samples.rewards[0])


def pathwise(*, actions: int | None) -> Estimator:
    """The reparameterisation gradient, which flows through the action."""
    return Estimator(
        name="pathwise",
        reads=("actions",),
        surrogate=_no_score_term,
        actions=actions or 1,
        pathwise=True,
    )


def exact() -> Estimator:
    """The expected reward itself, summed over a one-hot policy's few actions."""
    return Estimator(name="exact", reads=(), surrogate=_no_score_term, exact=True)


def rloo(*, actions: int | None) -> Estimator:
    """REINFORCE leave-one-out (Kool et al. 2019): an action's baseline is the others' mean."""
    if actions == 1:
        raise InputError("estimator=rloo compares a document's actions. Set actions=2 or more.")

    def surrogate(samples: Samples, hyper: Hyper) -> Array:
        # Advantages, and not rewards, so that each topic keeps a baseline of its own.
        centred = samples.advantages - samples.advantages.mean(0)
        return -(centred * samples.log_probs).sum((0, 2)) / (len(centred) - 1)

    return Estimator(
        name="rloo", reads=("actions", "baseline"), surrogate=surrogate, actions=actions or 4
    )


def ppo(*, actions: int | None, ppo_updates: int) -> Estimator:
    """Clipped PPO (Schulman et al. 2017): several updates from one draw of actions."""

    def surrogate(samples: Samples, hyper: Hyper) -> Array:
        # Each factor of the action has its own ratio, as it has its own advantage.
        ratios = jnp.exp(jnp.minimum(samples.log_probs - samples.old_log_probs, MAX_LOG_RATIO))
        clipped = jnp.clip(ratios, 1 - hyper.ppo_clip, 1 + hyper.ppo_clip)
        gains = jnp.minimum(ratios * samples.advantages, clipped * samples.advantages)
        return -gains.sum(-1).mean(0)

    return Estimator(
        name="ppo",
        reads=("actions", "baseline", "ppo_updates", "ppo_clip"),
        surrogate=surrogate,
        actions=actions or 1,
        updates=ppo_updates,
    )


ESTIMATORS = {
    "reinforce": reinforce,
    "pathwise": pathwise,
    "rloo": rloo,
    "ppo": ppo,
    "exact": exact,
}
