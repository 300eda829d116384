"""The report's plots as Matplotlib figures. Each takes a fitted or loaded `TopicModel`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import PercentFormatter
from sklearn.utils.validation import check_is_fitted

from rltm_jax.errors import InputError
from rltm_jax.report.page import label_order
from rltm_jax.topics.breakdowns import curves as mean_curves

if TYPE_CHECKING:
    from rltm_jax.topic_model import TopicModel

__all__ = [
    "by_group",
    "by_label",
    "curves",
    "over_time",
    "shares",
    "topic_counts",
    "topic_map",
    "words",
]

BLUE, ORANGE = "#1f6aa5", "#e0a050"


def _literal(text: str) -> str:
    shortened = text if len(text) <= 30 else f"{text[:29]}…"
    return shortened.replace("$", r"\$")  # or Matplotlib would read it as mathematics


def _titles(model: "TopicModel") -> list[str]:
    check_is_fitted(model)
    topics = enumerate(model.fitted_.topics)
    return [f"{k} · {_literal(topic.name)}{' (weak)' * topic.weak}" for k, topic in topics]


def _part(model: "TopicModel", name: str) -> Any:
    check_is_fitted(model)
    if name not in model.fitted_.overview:
        raise InputError(f"The model has no {name} column. Call model.compare({name}=...) first.")
    return model.fitted_.overview[name]


def _multiples(titles: list[str], height: float, **sharing: bool) -> tuple[Figure, list[Any]]:
    n_columns = min(len(titles), 4)
    n_rows = -(-len(titles) // n_columns)
    figure = Figure((3.3 * n_columns, height * n_rows), layout="constrained")
    panels = list(figure.subplots(n_rows, n_columns, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for panel in panels[len(titles) :]:
        panel.remove()
    for panel, title in zip(panels, titles, strict=False):
        panel.set_title(title, fontsize=9, loc="left")
        panel.tick_params(labelsize=8)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels[: len(titles)]


def _band(panel: Any, x: list, mean: list, low: list, high: list) -> None:
    panel.plot(x, mean, color=BLUE, marker="o" * (len(x) < 5))
    panel.fill_between(x, low, high, color=BLUE, alpha=0.2, linewidth=0)


def shares(model: "TopicModel") -> Figure:
    """Each topic's mean share of a document.

    Args:
        model: A fitted or loaded `TopicModel`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> shares(model).savefig("shares.pdf")
    """
    titles, topics = _titles(model), model.fitted_.topics
    figure = Figure((8, 1 + 0.25 * len(titles)), layout="constrained")
    panel = figure.subplots()
    panel.barh(
        titles, [t.share for t in topics], color=[ORANGE if t.weak else BLUE for t in topics]
    )
    panel.set(xlabel="mean share of a document", ylim=(len(titles) - 0.4, -0.6))
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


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
    figure, panels = _multiples(_titles(model), 0.6 + 0.17 * n_words)
    for panel, topic in zip(panels, model.fitted_.topics, strict=True):
        names, weights = list(map(_literal, topic.words[:n_words])), topic.weights[:n_words]
        panel.barh(range(len(names)), weights, tick_label=names, color=BLUE)
        panel.invert_yaxis()
    return figure


def topic_map(model: "TopicModel") -> Figure:
    """Like topics lie near each other, area shows share, and weak topics are orange.

    Args:
        model: A fitted or loaded `TopicModel`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> topic_map(model).savefig("topic_map.pdf")
    """
    figure = Figure((7, 7), layout="constrained")
    panel = figure.subplots()
    for k, (x, y, radius) in enumerate(_part(model, "map")):
        topic = model.fitted_.topics[k]
        panel.add_patch(Circle((x, y), radius, color=ORANGE if topic.weak else BLUE, alpha=0.35))
        panel.text(x, y, str(k), ha="center", va="center", fontsize=9)
        name = _literal(topic.name if topic.is_renamed else topic.words[0])
        panel.text(x, y + radius + 0.005, name, ha="center", va="top", fontsize=9)
    panel.set(xlim=(-0.05, 1.05), ylim=(1.05, -0.05), aspect="equal")
    panel.set_axis_off()
    return figure


def over_time(model: "TopicModel") -> Figure:
    """Each topic's mean share by period, with its 90% interval.

    Args:
        model: A fitted or loaded `TopicModel`, with times from `compare`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> over_time(model.compare(time=[2023, 2024] * 200)).savefig("over_time.pdf")
    """
    time = _part(model, "time")
    figure, panels = _multiples(_titles(model), 1.9)
    ticks = np.unique(np.linspace(0, len(time["names"]) - 1, 3).astype(int))
    for k, panel in enumerate(panels):
        _band(panel, time["places"], time["mean"][k], time["low"][k], time["high"][k])
        panel.set_xticks(np.take(time["places"], ticks), np.take(time["names"], ticks))
        panel.set_ylim(0, max(min(max(time["high"][k]), 1.5 * max(time["mean"][k])), 1e-3))
        panel.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def by_group(model: "TopicModel") -> Figure:
    """Each topic's mean share in each group, with its 90% interval.

    Args:
        model: A fitted or loaded `TopicModel`, with groups from `compare`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> by_group(model.compare(group=["a", "b"] * 200)).savefig("by_group.pdf")
    """
    group = _part(model, "group")
    rows = np.arange(len(group["names"]))
    figure, panels = _multiples(_titles(model), 0.8 + 0.17 * len(rows), sharey=True)
    for k, panel in enumerate(panels):
        panel.hlines(rows, group["low"][k], group["high"][k], color=BLUE, alpha=0.5)
        panel.plot(group["mean"][k], rows, "o", color=BLUE, markersize=4)
        panel.set_yticks(rows, list(map(_literal, group["names"])))
        panel.locator_params(axis="x", nbins=4)
        panel.set(xlim=0, ylim=(len(rows) - 0.5, -0.5))
        panel.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def by_label(model: "TopicModel") -> Figure:
    """The labels of each topic's documents.

    Args:
        model: A fitted or loaded `TopicModel`, with labels from `compare`.

    Returns:
        A Matplotlib figure.

    Examples:
        >>> by_label(model.compare(label=labels)).savefig("by_label.pdf")
    """
    label, titles = _part(model, "label"), _titles(model)
    order = label_order(label["counts"])
    counts = np.array(label["counts"])[order]
    figure = Figure((5 + 0.3 * counts.shape[1], 2.5 + 0.25 * len(counts)), layout="constrained")
    panel = figure.subplots()
    cells = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    image = panel.imshow(cells, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    panel.set_xticks(range(counts.shape[1]), list(map(_literal, label["names"])), rotation=90)
    panel.set_yticks(range(len(counts)), [titles[k] for k in order])
    figure.colorbar(image, label="share of the topic's documents")
    return figure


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
        found = _part(model, "curves")
    titles = {
        "loss": "loss",
        "npmi": "NPMI",
        "npmi_strict": "strict NPMI",
        "diversity": "diversity",
    }
    figure, panels = _multiples(list(titles.values()), 2.6)
    for panel, name in zip(panels, titles, strict=True):
        _band(panel, found["epochs"], **found[name])
        panel.set_xlabel("epoch")
    return figure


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
    check_is_fitted(model)
    if not (choice := model.fitted_.overview.get("topic_counts")):
        raise InputError('The number of topics was given. Fit with n_topics="auto" first.')
    titles = [name for name in ("score", "stability", "quality", "separation") if name in choice]
    figure, panels = _multiples(titles, 2.6)
    ticks = choice["counts"][choice["counts"].index(choice["chosen"]) % 3 :: 3]
    for panel, name in zip(panels, titles, strict=True):
        panel.semilogx(choice["counts"], choice[name], color=BLUE, marker=".")
        panel.axvline(choice["chosen"], color=ORANGE)
        panel.set_xticks(ticks, list(map(str, ticks)))
        panel.minorticks_off()
        panel.set_xlabel("topics")
    return figure
