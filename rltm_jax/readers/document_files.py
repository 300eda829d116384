"""Each document's topic, as this and other tools write it."""

import re
from pathlib import Path

import numpy as np

from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.readers import delimited
from rltm_jax.readers.columns import as_text, column_key
from rltm_jax.readers.formats import read_table
from rltm_jax.readers.text_files import TextFile
from rltm_jax.readers.topic_files import is_outliers

_NAMES = ("topic", "topic_0", "topic_1")
_MALLET = re.compile(r"0(\t[^\t]*\t| \S+ )[\d.,eE-]+\s[\d.,eE-]+\s")


def read_documents(path: Path, n_rows: int) -> tuple[list[str], np.ndarray | None]:
    """Each document's topic, and its proportions if the file has them.

    Reads a table with a `topic` column or `topic_0`, `topic_1` and so on, or Mallet's doc-topics.
    """
    try:
        topics, proportions = _from_mallet(path) or _from_table(path)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{path}: the proportions are not a table of numbers ({error})."
        ) from error
    if proportions is not None:
        is_whole = np.isfinite(proportions).all(1) | np.isnan(proportions).all(1)
        if not is_whole.all():
            raise InputError(
                f"{path}: in row {is_whole.argmin()}, some proportions are blank or infinite. "
                "Give all of them, or none for a blank document."
            )
    if topics is None and proportions is not None:
        topics = ["" if np.isnan(row[0]) else str(row.argmax()) for row in proportions]
    if topics is None or len(topics) != n_rows:
        raise InputError(
            f"{path} gives topics for {len(topics or [])} documents, and the corpus has {n_rows}. "
            "Give a table with a `topic` column and a line for each."
        )
    if n_outliers := sum(map(is_outliers, topics)):
        log.warning(f"{path}: {n_outliers:,} documents have the topic -1, and are left out.")
    return ["" if is_outliers(topic) else topic for topic in topics], proportions


def _number(cell: str) -> float:
    return float(cell.replace(",", ".") or "nan")


def _from_table(path: Path) -> tuple[list[str] | None, np.ndarray | None]:
    table = read_table(path, _NAMES)
    if list(table.columns) == ["text"]:  # one column, in a file of any name
        table = delimited.read_delimited(TextFile(path), _NAMES)
    names = {column_key(name): name for name in table.columns}
    by_topic = {int(x[6:]): name for x, name in names.items() if re.fullmatch(r"topic[_ ]\d+", x)}
    shares = [[_number(as_text(x)) for x in table[by_topic[k]]] for k in sorted(by_topic)]
    topics = list(map(as_text, table[names["topic"]])) if "topic" in names else None
    return topics, np.array(shares).T if shares else None


def _from_mallet(path: Path) -> tuple[None, np.ndarray] | None:
    """After a number and a name come all proportions, or pairs of a topic and its proportion."""
    if path.suffix.lower() in (".xlsx", ".parquet"):
        return None
    lines = [line.rstrip() for line in TextFile(path) if line.strip() and line[0] != "#"]
    if not lines or not _MALLET.match(lines[0] + "\n"):
        return None
    rows = [line.split("\t" if "\t" in line else None)[2:] for line in lines]
    is_paired = all(len(row) % 2 == 0 and all(map(str.isdecimal, row[::2])) for row in rows)
    if not is_paired or all(cell.isdecimal() for row in rows for cell in row):
        return None, np.array([list(map(_number, row)) for row in rows])
    # With a threshold, Mallet leaves out the small proportions.
    places = {topic: i for i, topic in enumerate(sorted({int(x) for r in rows for x in r[::2]}))}
    proportions = np.zeros((len(rows), len(places)))
    for shares, row in zip(proportions, rows, strict=True):
        shares[[places[int(topic)] for topic in row[::2]]] = list(map(_number, row[1::2]))
    proportions[[not row for row in rows]] = np.nan
    return None, proportions
