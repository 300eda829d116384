"""The built-in estimators, by the name that `estimator` gives. Each is a function of a `Spec`."""

from rltm_jax.model.estimators.pathwise import pathwise
from rltm_jax.model.estimators.ppo import ppo
from rltm_jax.model.estimators.reinforce import reinforce
from rltm_jax.model.estimators.rloo import rloo

ESTIMATORS = {"reinforce": reinforce, "pathwise": pathwise, "rloo": rloo, "ppo": ppo}
