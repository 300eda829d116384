"""Moved."""

from rltm_jax.fit.plan import check_switches, make_plan  # noqa: F401
