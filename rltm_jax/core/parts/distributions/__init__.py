"""The built-in distributions, by the name that `policy` gives.

Each is made by a function of the few settings that it needs.
"""

from rltm_jax.core.parts.distributions.categorical import categorical
from rltm_jax.core.parts.distributions.dirichlet import dirichlet
from rltm_jax.core.parts.distributions.gaussian import gaussian

DISTRIBUTIONS = {"gaussian": gaussian, "dirichlet": dirichlet, "categorical": categorical}
