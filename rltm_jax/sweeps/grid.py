"""A config's grid, spelled out as points."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from rltm_jax.config import SETTINGS, check_setting, load_points, spell
from rltm_jax.core.identity import stored_form
from rltm_jax.errors import InputError
from rltm_jax.sweeps.datasets import on_corpus

# Changing these leaves a point the same cell of the paper's table.
SAME_CELL = frozenset(
    {"estimator", "baseline", "actions", "metrics", "epochs", "seed", "seeds", "ensemble_size"}
    | {"chunk_size", "micro_batch_size", "checkpoint_seconds"}
)
TUPLES = ("hidden_sizes", "rewards", "metrics", "optimizer")  # one value of these is a tuple


class Point(NamedTuple):
    number: int
    config: ConfigDict
    axes: dict[str, Any]  # its corpus, and the settings in which points on one corpus differ
    published: dict[str, float]  # the paper's figures for it

    def describe(self, *without: str) -> str:
        shown = {name: x for name, x in self.axes.items() if name not in without and x is not None}
        return " ".join(f"{name}={spell(value)}" for name, value in shown.items())


def expand(config: ConfigDict, overrides: Mapping[str, Any]) -> list[Point]:
    """`overrides` maps a setting to a value or to a list of them, and replaces its axis."""
    base = dict(config.items())
    own = [change for block in config.grid or [{}] for change in _product(block)]
    published = {
        _key(base | change, SAME_CELL): entry["figures"]
        for change in own
        for entry in config.published
        if entry["where"].items() <= (base | change).items()
    }
    overrides = dict(overrides)
    if "corpus" in overrides:
        names = _values("corpus", overrides.pop("corpus"))
        own = [change for name in names for change in _moved(own, config.corpus, name)]
    changes = [first | second for first, second in itertools.product(own, _product(overrides))]
    distinct: dict[tuple, tuple[ConfigDict, dict]] = {}
    for change, loaded in zip(changes, load_points(config, changes), strict=True):
        figures = published.get(_key(base | change, SAME_CELL), {})
        distinct.setdefault(_key(loaded), (loaded, figures))

    configs = [loaded for loaded, _ in distinct.values()]
    n_corpora = len({loaded.corpus for loaded in configs})
    named = dict.fromkeys(itertools.chain(*config.grid, overrides))
    axes = [name for name in named if len({(x.corpus, x[name]) for x in configs}) > n_corpora]
    return [
        Point(number, loaded, {n: stored_form(loaded[n]) for n in ["corpus", *axes]}, figures)
        for number, (loaded, figures) in enumerate(distinct.values())
    ]


def _key(config: Mapping[str, Any], without: frozenset[str] = frozenset()) -> tuple:
    """A user's parts are in it as objects, so two of one name stay apart."""
    return tuple(config[name] for name in SETTINGS if name not in without | {"grid", "published"})


def _values(name: str, given: Any) -> list[Any]:
    """An axis's values. A lone value, even a list such as layer widths, is an axis of one."""
    if hasattr(given, "tolist"):
        given = given.tolist()
    is_axis = isinstance(given, list | tuple | range)
    if name in TUPLES and SETTINGS[name].rule.accepts(given):
        is_axis = False
    if is_axis and not given:
        raise InputError(f"The grid gives no values for {name}. List some.")
    return [check_setting(name, value) for value in (given if is_axis else [given])]


def _product(block: Mapping[str, Any]) -> list[dict[str, Any]]:
    axes = [_values(name, given) for name, given in block.items()]
    return [dict(zip(block, values, strict=True)) for values in itertools.product(*axes)]


def _moved(changes: list[dict], usual: str | None, name: str | None) -> list[dict]:
    """The points that are on this corpus or, if none is, all of them moved to it."""
    if name is None:
        return [change | {"corpus": None} for change in changes]
    there = [change for change in changes if change.get("corpus", usual) == name]
    return there or [change | on_corpus(name) for change in changes]


def published_means(config: ConfigDict, points: list[Point]) -> dict[str, dict[str, float]]:
    """By corpus, the paper's means over a list of topic counts, where just those points are run."""
    means = {}
    for entry in config.published:
        where = entry["where"]
        there = [point for point in points if point.config.corpus == where.get("corpus")]
        counts = [point.config.n_topics for point in there]
        if counts == where.get("n_topics") and all(point.published for point in there):
            means[where["corpus"]] = entry["figures"]
    return means
