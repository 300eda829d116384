"""The report's plots as Matplotlib figures. Each takes a fitted or loaded `TopicModel`."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from rltm_jax.describe.curves import mean_curves
from rltm_jax.describe.tables import breakdown_of
from rltm_jax.errors import InputError
from rltm_jax.estimator import TopicModel
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.report import charts
from rltm_jax.report.figures import as_figure

if TYPE_CHECKING:
    from rltm_jax.training import Result

__all__ = [
    "by_group",
    "by_label",
    "curves",
    "effects",
    "hierarchy",
    "over_time",
    "shares",
    "topic_counts",
    "topic_map",
    "words",
]


def _fitted(model: TopicModel) -> FittedModel:
    check_is_fitted(model)
    return model.fitted_


def shares(model: TopicModel) -> Figure:
    """Each topic's share of the texts.

    Args:
        model: A fitted or loaded `TopicModel`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> shares(model).savefig("shares.pdf")
    """
    return as_figure([charts.shares(_fitted(model).topics)])


def words(model: TopicModel, n_words: int = 10) -> Figure:
    """Each topic's top words, with their weights.

    Args:
        model: A fitted or loaded `TopicModel`.
        n_words: How many a topic.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> words(model, 5).savefig("words.pdf")
    """
    topics = _fitted(model).topics
    return as_figure([charts.words(topics, k, n_words) for k in range(len(topics))])


def topic_map(model: TopicModel) -> Figure:
    """Like topics lie near each other, area shows share, and weak topics are orange.

    Args:
        model: A fitted or loaded `TopicModel`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> topic_map(model).savefig("topic_map.pdf")
    """
    return as_figure([charts.topic_map(_fitted(model).topics, _fitted(model).overview.map or [])])


def hierarchy(model: TopicModel) -> Figure:
    """The tree in which like topics join, along which `edit(n_topics=...)` merges them.

    Args:
        model: A fitted or loaded `TopicModel`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> hierarchy(model).savefig("hierarchy.pdf")
    """
    return as_figure([charts.hierarchy(_fitted(model).topics, _fitted(model).overview.tree or [])])


def over_time(model: TopicModel, counts: bool = False) -> Figure:
    """Each topic's share by period, with its 95% interval. A partial last period is orange.

    Args:
        model: A fitted or loaded `TopicModel`, with times from `compare`.
        counts: If true, it shows the numbers of texts in place of the shares.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> over_time(model.compare(time=[2023, 2024] * 200)).savefig("over_time.pdf")
    """
    fitted = _fitted(model)
    time = breakdown_of(fitted, "time")
    chart = charts.counts_over_time if counts else charts.over_time
    return as_figure([chart(fitted.topics, time, k) for k in range(len(fitted.topics))])


def by_group(model: TopicModel, column: str = "group") -> Figure:
    """Each topic's share in each group, with its 95% interval.

    Args:
        model: A fitted or loaded `TopicModel`, with groups from `compare`.
        column: The name of a column of groups. By default, the first.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> by_group(model.compare(group=["a", "b"] * 200)).savefig("by_group.pdf")
    """
    fitted = _fitted(model)
    part = breakdown_of(fitted, column)
    return as_figure([charts.by_group(fitted.topics, part, k) for k in range(len(fitted.topics))])


def effects(table: pd.DataFrame) -> Figure:
    """Each term's effect on each topic's share, in percentage points, with its 95% interval.

    Args:
        table: What `TopicModel.effects` returns, or some of its rows. The intercept is drawn only
            if it is the one term.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> effects(model.effects("site", {"site": ["a", "b"] * 200})).savefig("effects.pdf")
    """
    if not isinstance(table, pd.DataFrame) or "estimate" not in table or table.empty:
        raise InputError("Give the table that `model.effects` returns, with at least one row.")
    if table["term"].nunique() > 1:
        table = table[table["term"] != "Intercept"]
    by_term = table.groupby("term", sort=False)
    return as_figure([charts.effects(str(term), rows) for term, rows in by_term], panel_width=5)


def by_label(model: TopicModel) -> Figure:
    """The labels of each topic's documents.

    Args:
        model: A fitted or loaded `TopicModel`, with labels from `compare`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> by_label(model.compare(label=labels)).savefig("by_label.pdf")
    """
    fitted = _fitted(model)
    if fitted.overview.label is None:
        raise InputError("The model has no label column. Call model.compare(label=...) first.")
    return as_figure([charts.by_label(fitted.topics, fitted.overview.label)])


def curves(model: "TopicModel | Result") -> Figure:
    """Training by epoch: the mean over seeds, with its 90% interval.

    Args:
        model: A fitted or loaded `TopicModel`, or the `Result` of `train`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> curves(result).savefig("curves.pdf")
    """
    if isinstance(model, TopicModel):
        return as_figure(charts.curves(_fitted(model).overview.curves))
    finished = ~np.asarray(model.state.failed)
    if not finished.any():
        raise InputError("Every seed turned NaN, so there are no curves.")
    found = mean_curves({name: x[finished] for name, x in model.by_epoch().items()})
    return as_figure(charts.curves(found))


def topic_counts(model: TopicModel) -> Figure:
    """The curves by which `n_topics="auto"` chose.

    Args:
        model: A fitted or loaded `TopicModel`, fitted with n_topics="auto".

    Returns:
        A Matplotlib figure.

    Examples:
        >>> chosen = rltm_jax.TopicModel("auto", config=config).fit(texts, embeddings=embeddings)
        >>> topic_counts(chosen).savefig("counts.pdf")
    """
    if not (choice := _fitted(model).overview.topic_counts):
        raise InputError('The number of topics was given. Fit with n_topics="auto" first.')
    return as_figure(charts.topic_counts(choice))
