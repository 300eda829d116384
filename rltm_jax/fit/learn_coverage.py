"""Moved."""

from rltm_jax.fit.learn_outliers import *  # noqa: F403
from rltm_jax.fit.learn_outliers import extend_detector, learn_detector

learn_coverage = learn_detector
extend_coverage = extend_detector
