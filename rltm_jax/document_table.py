"""documents.csv: a line for each input record."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rltm_jax.corpus import files, tables
from rltm_jax.corpus.records import as_text
from rltm_jax.errors import InputError
from rltm_jax.storage import write_csv


def topic_columns(n_topics: int) -> list[str]:
    return [f"topic_{number}" for number in range(n_topics)]


def top_topics(proportions: np.ndarray) -> list[int | None]:
    blank, topics = np.isnan(proportions[:, 0]).tolist(), proportions.argmax(1).tolist()
    return [None if is_blank else topic for is_blank, topic in zip(blank, topics, strict=True)]


def write_documents(
    path: Path, proportions: np.ndarray, id_name: str | None, ids: Sequence[str] | None
) -> None:
    header = ["row", "topic", "probability", *topic_columns(proportions.shape[1])]
    if id_name is not None:
        header.append(f"input_{id_name}" if id_name.lower() in header else id_name)

    def rows() -> Iterator[list]:
        for row, topic in enumerate(top_topics(proportions)):
            shares = proportions[row].tolist()
            yield [row, topic, shares[topic or 0], *shares, *([ids[row]] if ids else [])]

    write_csv(path, header, rows())


def read_documents(path: Path, n_rows: int) -> tuple[list[str], np.ndarray | None]:
    """Each document's topic, and its proportions if the file has them.

    Reads a table with a `topic` column or `topic_0`, `topic_1` and so on, or Mallet's doc-topics.
    """
    lines = [line for line in files.read_lines(path) if line.strip() and line[0] != "#"]
    topics, cells = None, []
    if lines and re.match(r"0\t[^\t]*\t[\d.eE-]+\t[\d.eE-]+\s", lines[0]):
        cells = [line.strip().split("\t")[2:] for line in lines]
    else:
        read = tables.read_csv(path, ("topic", "topic_0", "topic_1"))
        columns = {tables.column_key(name): list(map(as_text, x)) for name, x in read.items()}
        shares = [x for name, x in columns.items() if re.fullmatch(r"topic[_ ]\d+", name)]
        topics, cells = columns.get("topic"), [list(row) for row in zip(*shares, strict=True)]
    try:
        proportions = np.array([[cell or "nan" for cell in row] for row in cells], np.float64)
    except ValueError as error:
        raise InputError(
            f"{path}: the proportions are not a table of numbers ({error})."
        ) from error
    if topics is None and cells:
        topics = list(map(as_text, top_topics(proportions)))
    if topics is None or len(topics) != n_rows:
        raise InputError(
            f"{path} gives topics for {len(topics or [])} documents, and the corpus has {n_rows}. "
            "Give a table with a `topic` column and a line for each."
        )
    return topics, proportions if cells else None
