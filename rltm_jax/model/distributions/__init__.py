"""The built-in distributions, by the name that `policy` gives.

Each is made by a function of the few settings that it needs.
"""

from rltm_jax.model.distributions.categorical import categorical
from rltm_jax.model.distributions.dirichlet import dirichlet
from rltm_jax.model.distributions.gaussian import gaussian

DISTRIBUTIONS = {"gaussian": gaussian, "dirichlet": dirichlet, "categorical": categorical}
