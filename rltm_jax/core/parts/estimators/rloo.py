"""REINFORCE leave-one-out (Kool et al. 2019): each action's baseline is the mean of the others."""

from jax import Array

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Estimator, Samples
from rltm_jax.errors import InputError


def rloo(actions: int | None) -> Estimator:
    if actions == 1:
        raise InputError("estimator=rloo compares a document's actions. Set actions=2 or more.")
    return Estimator(name="rloo", surrogate=_surrogate, actions=actions or 4)


def _surrogate(samples: Samples, hyper: Hyper) -> Array:
    """It centres advantages, and not rewards, so that each topic keeps a baseline of its own."""
    centred = samples.advantages - samples.advantages.mean(0)
    return -(centred * samples.log_probs).sum((0, 2)) / (len(centred) - 1)
