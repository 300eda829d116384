"""Whether two points of a sweep differ by more than their seeds do."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from rltm_jax.errors import InputError, suggest
from rltm_jax.scores.significance import holm, paired_test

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
    table = pd.DataFrame(list(rows)).astype({"point": int, "seed": int})
    corpora = table.reindex(columns=["corpus"])["corpus"].map(str).groupby(table["point"]).first()
    if others is None:
        others = corpora.index[corpora == corpora.get(baseline)].difference([baseline])
    others = [int(n) for n in others] if isinstance(others, Iterable) else [others]
    if unknown := [number for number in (baseline, *others) if number not in corpora]:
        raise InputError(f"There is no point {unknown[0]!r}. They are {corpora.index.tolist()}.")
    if scores is None:
        scores = [name for name in SCORES if name in table]
    names = [scores] if isinstance(scores, str) else list(scores)
    if lacking := [name for name in names if name not in table]:
        raise InputError(f"The rows have no score {lacking[0]!r}. {suggest(lacking[0], table)}")

    values = table.set_index(["point", "seed"])[names].apply(pd.to_numeric, errors="coerce")
    tests: list[dict[str, Any]] = []
    for number, name in itertools.product(others, names):
        pairs = pd.concat([values[name][baseline], values[name][number]], axis=1).dropna()
        if len(pairs) > 1:
            test = {"point": number, "baseline": baseline, "score": name, "seeds": len(pairs)}
            tests.append(test | paired_test(*pairs.to_numpy().T))
    if not tests:
        raise InputError(
            "A paired test needs two points with two or more finished seeds in common."
        )
    adjusted = holm([test["p"] for test in tests]).tolist()
    return [test | {"p_holm": p} for test, p in zip(tests, adjusted, strict=True)]
