"""The built-in estimators, by the name that `estimator` gives.

Each is made by a function of the few settings that it needs.
"""

from rltm_jax.core.parts.estimators.exact import exact
from rltm_jax.core.parts.estimators.pathwise import pathwise
from rltm_jax.core.parts.estimators.ppo import ppo
from rltm_jax.core.parts.estimators.reinforce import reinforce
from rltm_jax.core.parts.estimators.rloo import rloo

ESTIMATORS = {
    "reinforce": reinforce,
    "pathwise": pathwise,
    "rloo": rloo,
    "ppo": ppo,
    "exact": exact,
}
