"""The report's plots as Matplotlib figures. Each takes a fitted or loaded `TopicModel`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from rltm_jax.describe.breakdowns import mean_curves
from rltm_jax.errors import InputError
from rltm_jax.inference.overview import Overview
from rltm_jax.inference.topic_table import Topic
from rltm_jax.report import charts
from rltm_jax.report.drawing import Chart
from rltm_jax.report.figures import as_figure
from rltm_jax.report.tables import breakdown_of, require_part

if TYPE_CHECKING:
    from rltm_jax.topic_model import TopicModel

__all__ = [
    "by_group",
    "by_label",
    "curves",
    "hierarchy",
    "over_time",
    "shares",
    "topic_counts",
    "topic_map",
    "words",
]


def _topics(model: "TopicModel") -> list[Topic]:
    check_is_fitted(model)
    return model.fitted_.topics


def _overview(model: "TopicModel") -> Overview:
    check_is_fitted(model)
    return model.fitted_.overview


def _for_each_topic(model: "TopicModel", chart: Callable[..., Chart], by: str) -> Figure:
    topics, part = _topics(model), breakdown_of(_overview(model), by)
    return as_figure([chart(topics, part, k) for k in range(len(topics))])


def shares(model: "TopicModel") -> Figure:
    """Each topic's mean share of a document.

    Args:
        model: A fitted or loaded `TopicModel`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> shares(model).savefig("shares.pdf")
    """
    return as_figure([charts.shares(_topics(model))])


def words(model: "TopicModel", n_words: int = 10) -> Figure:
    """Each topic's top words, with their weights.

    Args:
        model: A fitted or loaded `TopicModel`.
        n_words: How many a topic.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> words(model, 5).savefig("words.pdf")
    """
    topics = _topics(model)
    return as_figure([charts.words(topics, k, n_words) for k in range(len(topics))])


def topic_map(model: "TopicModel") -> Figure:
    """Like topics lie near each other, area shows share, and weak topics are orange.

    Args:
        model: A fitted or loaded `TopicModel`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> topic_map(model).savefig("topic_map.pdf")
    """
    return as_figure([charts.topic_map(_topics(model), _overview(model).map or [])])


def hierarchy(model: "TopicModel") -> Figure:
    """The tree in which like topics join, along which `edit(n_topics=...)` merges them.

    Args:
        model: A fitted or loaded `TopicModel`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> hierarchy(model).savefig("hierarchy.pdf")
    """
    return as_figure([charts.hierarchy(_topics(model), _overview(model).tree or [])])


def over_time(model: "TopicModel") -> Figure:
    """Each topic's mean share by period, with its 90% interval.

    Args:
        model: A fitted or loaded `TopicModel`, with times from `compare`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> over_time(model.compare(time=[2023, 2024] * 200)).savefig("over_time.pdf")
    """
    return _for_each_topic(model, charts.over_time, "time")


def by_group(model: "TopicModel", column: str = "group") -> Figure:
    """Each topic's mean share in each group, with its 90% interval.

    Args:
        model: A fitted or loaded `TopicModel`, with groups from `compare`.
        column: The name of a column of groups. By default, the first.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> by_group(model.compare(group=["a", "b"] * 200)).savefig("by_group.pdf")
    """
    return _for_each_topic(model, charts.by_group, column)


def by_label(model: "TopicModel") -> Figure:
    """The labels of each topic's documents.

    Args:
        model: A fitted or loaded `TopicModel`, with labels from `compare`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> by_label(model.compare(label=labels)).savefig("by_label.pdf")
    """
    return as_figure(
        [charts.by_label(_topics(model), require_part(_overview(model).label, "label"))]
    )


def curves(model: Any) -> Figure:
    """Training by epoch: the mean over seeds, with its 90% interval.

    Args:
        model: A fitted or loaded `TopicModel`, or the `Result` of `train`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> curves(result).savefig("curves.pdf")
    """
    if hasattr(model, "by_epoch"):
        finished = ~np.asarray(model.state.failed)
        if not finished.any():
            raise InputError("Every seed turned NaN, so there are no curves.")
        found = mean_curves({name: x[finished] for name, x in model.by_epoch().items()})
    else:
        found = _overview(model).curves
    return as_figure(charts.curves(found))


def topic_counts(model: "TopicModel") -> Figure:
    """The curves by which `n_topics="auto"` chose.

    Args:
        model: A fitted or loaded `TopicModel`, fitted with n_topics="auto".

    Returns:
        A Matplotlib figure.

    Examples:
        >>> chosen = rltm_jax.TopicModel("auto", config=config).fit(texts, embeddings=embeddings)
        >>> topic_counts(chosen).savefig("counts.pdf")
    """
    if not (choice := _overview(model).topic_counts):
        raise InputError('The number of topics was given. Fit with n_topics="auto" first.')
    return as_figure(charts.topic_counts(choice))
