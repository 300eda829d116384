"""A config's grid, spelled out as points."""

import itertools
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from rltm_jax.config import SETTINGS, check_setting, load_points, spell
from rltm_jax.core.identity import stored_form
from rltm_jax.disk.json_files import plain
from rltm_jax.errors import InputError
from rltm_jax.sweeps.datasets import on_corpus

# Changing these leaves a point the same cell of the paper's table.
SAME_CELL = (
    *("estimator", "baseline", "actions", "metrics", "epochs", "seed", "seeds", "grid"),
    *("published", "chunk_size", "micro_batch_size", "checkpoint_seconds"),
)
TUPLES = ("hidden_sizes", "rewards", "metrics", "optimizer")  # one value of these is a tuple


class Point(NamedTuple):
    config: ConfigDict
    axes: dict[str, Any]  # its corpus, and the settings in which points on one corpus differ
    published: dict[str, float]  # the paper's figures for it


def signature(config: Mapping[str, Any], without: tuple[str, ...]) -> str:
    return json.dumps(plain(stored_form({n: config[n] for n in SETTINGS if n not in without})))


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


def _on_corpus(points: list[dict[str, Any]], name: str | None) -> list[dict[str, Any]]:
    """The points that are on this corpus or, if none is, all of them moved to it."""
    if name is None:
        return [point | {"corpus": None} for point in points]
    there = [point for point in points if point["corpus"] == name]
    return there or [point | on_corpus(name) for point in points]


def expand(config: ConfigDict, overrides: Mapping[str, Any]) -> list[Point]:
    """`overrides` maps a setting to a value or to a list of them, and replaces its axis."""
    base = dict(config.items()) | {"grid": (), "published": ()}
    own = [base | point for block in config.grid or [{}] for point in _product(block)]
    published = {
        signature(point, SAME_CELL): entry["figures"]
        for point in own
        for entry in config.published
        if all(point[name] == value for name, value in entry["where"].items())
    }
    overrides = dict(overrides)
    if "corpus" in overrides:
        names = _values("corpus", overrides.pop("corpus"))
        own = [point for name in names for point in _on_corpus(own, name)]
    changed = [point | change for point in own for change in _product(overrides)]
    differences = [{name: x for name, x in point.items() if x != base[name]} for point in changed]
    changed = [dict(point.items()) for point in load_points(config, differences)]
    points = list({signature(point, ()): point for point in changed}.values())

    ordered = [*(name for block in config.grid for name in block), *overrides]
    corpora = dict.fromkeys(point["corpus"] for point in points)
    axes = [
        name
        for name in dict.fromkeys(ordered)
        if any(len({p[name] for p in points if p["corpus"] == c}) > 1 for c in corpora)
    ]
    return [
        Point(
            ConfigDict(point, type_safe=False).lock(),
            {name: stored_form(point[name]) for name in ("corpus", *axes)},
            published.get(signature(point, SAME_CELL), {}),
        )
        for point in points
    ]


def over_topics(config: ConfigDict, points: list[Point]) -> dict[str, dict[str, float]]:
    """By corpus, the paper's means over a list of topic counts, where just those points are run."""
    means = {}
    for entry in config.published:
        where = entry["where"]
        there = [point for point in points if point.config.corpus == where.get("corpus")]
        counts = [point.config.n_topics for point in there]
        if counts == where.get("n_topics") and all(point.published for point in there):
            means[where["corpus"]] = entry["figures"]
    return means


def describe(axes: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={spell(value)}" for name, value in axes.items() if value is not None)
