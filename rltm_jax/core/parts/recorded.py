"""Metrics of a training state, which are recorded at every step beside NPMI and diversity."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from rltm_jax.core.metrics import ALWAYS_RECORDED
from rltm_jax.core.settings import Rule

REWARD_PREFIX = "reward_"  # of each reward's own column
# The other columns of history.csv and of a sweep's results.
_TAKEN = (*ALWAYS_RECORDED, "seed", "step", "steps", "epoch", "epochs", "point", "status", "error")


@dataclasses.dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[[Any], Array]  # from a `State` to a scalar


def topic_similarity(state: Any) -> Array:
    """The mean correlation between two topics' rows of β. It nears 1 as topics collapse."""
    rows = state.params["beta"] - state.params["beta"].mean(1, keepdims=True)
    rows /= jnp.linalg.norm(rows, axis=1, keepdims=True)
    return (jnp.square(rows.sum(0)).sum() - len(rows)) / (len(rows) * (len(rows) - 1))


METRICS = {"topic_similarity": topic_similarity}


def _as_metrics(given: Any) -> list[Metric]:
    def metric(one: Any) -> Metric:
        if isinstance(one, str) and one in METRICS:
            return Metric(one, METRICS[one])
        return one if isinstance(one, Metric) else Metric(getattr(one, "__name__", ""), one)

    if hasattr(given, "items"):
        return [Metric(*pair) for pair in given.items()]
    return list(map(metric, given if isinstance(given, list | tuple) else [given]))


def _are_metrics(given: Any) -> bool:
    metrics = _as_metrics(given)
    names = {str(metric.name) for metric in metrics if callable(metric.function)}
    return len(names - {*_TAKEN, "", "<lambda>"}) == len(metrics)


METRICS_RULE = Rule(
    _are_metrics,
    f"a list of {', '.join(METRICS)}, or a dict from new names to functions of the state",
    lambda given: tuple(_as_metrics(given)),
)
