"""REINFORCE (Williams 1992): (R − b) ∇log π(a)."""

from jax import Array

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Estimator, Samples


def reinforce(actions: int | None) -> Estimator:
    return Estimator(name="reinforce", surrogate=_surrogate, actions=actions or 1)


def _surrogate(samples: Samples, hyper: Hyper) -> Array:
    return -(samples.advantages * samples.log_probs).sum(-1).mean(0)
