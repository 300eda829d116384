"""Whether two points of a sweep differ by more than their seeds do."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rltm_jax.errors import InputError, suggest
from rltm_jax.scores.significance import holm, paired_test
from rltm_jax.sweeps.tables import TITLES
from rltm_jax.sweeps.typesetting import Table

SCORES = ("npmi", "diversity", "ari", "nmi")


def compare_points(
    rows: Iterable[Mapping[str, Any]],
    baseline: int,
    others: int | Iterable[int] | None = None,
    scores: str | Iterable[str] | None = None,
) -> list[dict[str, Any]]:
    """Tests points of a sweep against one of them, pairing the runs that have the same seed.

    With d = other − baseline for each of n seeds, the effect size is d_z = mean(d) / sd(d), and
    t = d_z √n has n − 1 degrees of freedom. Holm's correction covers all the tests of one call.

    Args:
        rows: What `sweep` returned, or the rows of its results.csv.
        baseline: The number of the point to compare with.
        others: The points to test. By default, all others on the same corpus.
        scores: Columns to test. By default NPMI, diversity, and ARI and NMI where there are any.

    Returns:
        A dict for each point and score, with `seeds`, `difference` and `effect` (each with the
        `_low` and `_high` ends of its 90% interval), the two-sided `p`, and `p_holm`.

    Examples:
        >>> npmis = {0: [0.30, 0.32, 0.31], 1: [0.35, 0.36, 0.37]}
        >>> rows = [{"point": p, "seed": s, "npmi": npmis[p][s]} for p in (0, 1) for s in range(3)]
        >>> (test,) = compare_points(rows, 0, 1)
        >>> round(test["difference"], 3), round(test["effect"], 1), round(test["p_holm"], 3)
        (0.05, 5.0, 0.013)
    """
    points: dict[int, dict[int, Mapping[str, Any]]] = {}
    for row in rows:
        points.setdefault(int(row["point"]), {})[int(row["seed"])] = row
    corpora = {n: str(next(iter(runs.values())).get("corpus")) for n, runs in points.items()}
    if others is None:
        others = [n for n in points if n != baseline and corpora[n] == corpora.get(baseline)]
    others = list(others) if isinstance(others, Iterable) else [others]
    for number in {baseline, *others} - points.keys():
        raise InputError(f"There is no point {number!r}. They are {', '.join(map(str, points))}.")
    known = {name for row in points[baseline].values() for name in row}
    names = (
        [scores] if isinstance(scores, str) else list(scores or filter(known.__contains__, SCORES))
    )
    for name in set(names) - known:
        raise InputError(f"The rows have no score {name!r}. {suggest(name, known)}")

    tests = []
    for number, name in itertools.product(others, names):
        seeds = sorted(points[baseline].keys() & points[number].keys())
        pairs = np.array([[_score(points[n][s], name) for n in (baseline, number)] for s in seeds])
        pairs = pairs[np.isfinite(pairs).all(-1)].reshape(-1, 2)
        if len(pairs) > 1:
            test = {"point": number, "baseline": baseline, "score": name, "seeds": len(pairs)}
            tests.append(test | paired_test(*pairs.T))
    if not tests:
        raise InputError(
            "A paired test needs two points with two or more finished seeds in common."
        )
    adjusted = holm([test["p"] for test in tests]).tolist()  # type: ignore[arg-type]
    return [test | {"p_holm": p} for test, p in zip(tests, adjusted, strict=True)]


def _score(row: Mapping[str, Any], name: str) -> float:
    return math.nan if row.get(name) in (None, "") else float(row[name])


def comparison_table(tests: list[dict[str, Any]], settings: Mapping[int, str]) -> Table:
    """`settings` describes each point."""

    def interval(test: dict[str, Any], name: str, form: str) -> str:
        value, low, high = (format(test[name + end], form) for end in ("", "_low", "_high"))
        return "" if math.isnan(test[name]) else f"{value} ({low} to {high})"

    baseline = tests[0]["baseline"]
    caption = (
        f"Each point less point {baseline} ({settings[baseline]}), paired by seed, with 90% "
        "intervals. The effect size is Cohen's d of the differences, and Holm's correction "
        "covers the whole table."
    )
    cells = [
        [
            *(
                str(test["point"]),
                settings[test["point"]],
                TITLES[test["score"]],
                str(test["seeds"]),
            ),
            *(interval(test, "difference", "+.3f"), interval(test, "effect", "+.2f")),
            *("" if math.isnan(test[name]) else f"{test[name]:.2g}" for name in ("p", "p_holm")),
        ]
        for test in tests
    ]
    header = ["point", "settings", "score", "seeds", "difference", "effect size", "p", "Holm's p"]
    return Table(caption, header, cells)
