"""Means over seeds with 90% intervals, as Markdown and LaTeX in which any text stays text."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from rltm_jax.config import spell
from rltm_jax.core.metrics import TOP_WORDS
from rltm_jax.scores.intervals import mean_interval
from rltm_jax.sweeps.grid import Point

TITLES = {
    "npmi": "NPMI",
    "npmi_strict": "strict NPMI",
    "diversity": "diversity",
    "quality": "quality",
    "inverse_rbo": "inverse RBO",
    "vector_coherence": "vector coherence",
    "ari": "ARI",
    "nmi": "NMI",
    "instability": "instability",
}
TEST_TITLES = {
    "test_npmi": "test NPMI",
    "test_npmi_strict": "test strict NPMI",
    "test_ari": "test ARI",
    "test_nmi": "test NMI",
    "test_completion_perplexity": "completion perplexity",
}
# An underscore inside a word is no markup, and is left readable.
_MARKUP = re.compile(r"[\\|<>*`&$~]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])")
# pandas' own escaping leaves the last five, which LaTeX misprints, or misreads at a row's start.
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"±": r"$\pm$", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}", "\n": " "}
    | {"|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}", "*": "{*}", "[": "{[}"}
)

Captioned = dict[str, pd.DataFrame]  # tables of text, by their captions


def score_tables(
    points: list[Point], scores: pd.DataFrame, published_means: Mapping[str, dict]
) -> Captioned:
    """`scores` has a row for each finished run."""
    numbers = [point.number for point in points]
    axes = pd.DataFrame([point.axes for point in points], numbers, dtype=object)
    axes = axes.dropna(axis=1, how="all").map(spell)
    published = pd.DataFrame([point.published for point in points], numbers)
    titles = TITLES | {x.name: x.name for point in points for x in point.config.metrics}
    caption = (
        "Means over seeds ± the 90% confidence interval, at the last epoch unless marked best "
        f"(by NPMI, as the paper reports). Estimator: {_listed(scores['estimator'])}. "
        f"Epochs: {_listed(sorted(scores['epochs']))}."
    )
    by_point = scores.set_index("point")
    tables = {caption: _means(axes, by_point, published, titles)}
    if "test_npmi" in scores:
        caption = "On the test rows, at the last epoch."
        if any(point.config.paper_protocol for point in points):
            caption += " Under the paper's protocol they shaped the vocabulary and the best epoch."
        tables[caption] = _means(axes, by_point, pd.DataFrame(), TEST_TITLES)
    if published_means:
        by_seed = scores.groupby(["corpus", "seed"])
        n_points = pd.Series([point.config.corpus for point in points]).value_counts()
        is_whole = by_seed.size().eq(n_points, level="corpus")
        averaged = by_seed.mean(numeric_only=True)[is_whole].droplevel("seed")
        published = pd.DataFrame(published_means).T
        corpora = published.index.to_frame(name="corpus")
        caption = "The same, averaged over the numbers of topics."
        tables[caption] = _means(corpora, averaged, published, TITLES)
    return tables


def _listed(values: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(spell, values)))


def _means(
    axes: pd.DataFrame, runs: pd.DataFrame, published: pd.DataFrame, titles: dict[str, str]
) -> pd.DataFrame:
    """The three tables are joined by their indices."""
    groups = runs.groupby(level=0)
    columns = {"seeds": groups.size().reindex(axes.index, fill_value=0).astype(str)}
    for name, title in titles.items():
        if name in runs and (name != "inverse_rbo" or name in published):
            columns[title] = groups[name].agg(_with_interval)
            if name == "npmi" or name in published:
                columns[f"best {title}"] = groups[f"best_{name}"].agg(_with_interval)
        if name in published:
            columns[f"paper's {title}"] = published[name].dropna().astype(str)
    return pd.concat([axes, pd.DataFrame(columns, axes.index).fillna("")], axis=1)


def _with_interval(values: pd.Series) -> str:
    mean, half_width = mean_interval(values)
    if np.isnan(mean):
        return ""
    if np.isnan(half_width) or values.name == "instability":  # it is one figure for all seeds
        return f"{mean:.3f}"
    return f"{mean:.3f} ± {half_width:.3f}"


def ensemble_table(ensembles: pd.DataFrame) -> Captioned:
    caption = (
        "All runs on a corpus as repeats of one model, alone and in ensembles: their mean "
        "alignment with the labels, and the instability between them."
    )
    table = ensembles.dropna(axis=1, how="all").rename(columns=TITLES)
    return {caption: table.map(lambda x: f"{x:.3f}" if isinstance(x, float) else str(x))}


def comparison_table(points: list[Point], tests: pd.DataFrame) -> Captioned:
    settings = {point.number: point.describe() for point in points}
    baseline = tests["baseline"][0]
    caption = (
        f"Each point less point {baseline} ({settings[baseline]}), paired by seed, with 90% "
        "intervals. The effect size is Cohen's d of the differences, and Holm's correction "
        "covers the whole table."
    )

    def written(name: str, form: str) -> pd.Series:
        return tests[name].dropna().map(form.format).astype(str)

    def interval(name: str, form: str) -> pd.Series:
        ends = written(f"{name}_low", form) + " to " + written(f"{name}_high", form)
        return written(name, form) + " (" + ends + ")"

    columns = {
        "point": written("point", "{}"),
        "settings": tests["point"].map(settings),
        "score": tests["score"].map(TITLES),
        "seeds": written("seeds", "{}"),
        "difference": interval("difference", "{:+.3f}"),
        "effect size": interval("effect", "{:+.2f}"),
        "p": written("p", "{:.2g}"),
        "Holm's p": written("p_holm", "{:.2g}"),
    }
    return {caption: pd.DataFrame(columns).fillna("")}


def median_topics(points: list[Point], scores: pd.DataFrame, topics: pd.DataFrame) -> str:
    """The paper's Table 8 shows the 15th most coherent of 30 seeds."""
    settings = {point.number: point.describe() for point in points}
    by_run = topics[topics["rank"] <= TOP_WORDS].groupby(["point", "seed"])
    sections = ["# Topics of the median seed by NPMI\n"]
    for number, runs in scores.sort_values("npmi", kind="stable").groupby("point"):
        seed = runs["seed"].iloc[len(runs) // 2]
        lines = by_run.get_group((number, seed)).groupby("topic")["word"].agg(" ".join)
        title = _markdown(f"Point {number}, seed {seed}: {settings[number]}")
        sections += [f"## {title}\n", "```", *lines, "```\n"]
    return "\n".join(sections)


def _markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return text.translate(_LATEX)


def to_markdown(tables: Captioned) -> str:
    parts = []
    for caption, table in tables.items():
        escaped = table.map(_markdown).rename(columns=_markdown)
        parts += [_markdown(caption), escaped.to_markdown(index=False, disable_numparse=True)]
    return "\n\n".join(parts) + "\n"


def to_latex(tables: Captioned) -> str:
    parts = ["% This needs \\usepackage{booktabs}."]
    for caption, table in tables.items():
        style = table.map(_latex).rename(columns=_latex).style.hide(axis="index")
        style.set_table_styles([{"selector": "scriptsize", "props": ":"}])
        parts.append(
            style.to_latex(hrules=True, position_float="centering", caption=_latex(caption))
        )
    return "\n".join(parts)
