"""Each document's topic, as this and other tools write it."""

import re
from pathlib import Path

import numpy as np

from rltm_jax.errors import InputError
from rltm_jax.readers import files, tables
from rltm_jax.readers.records import as_text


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
        topics = ["" if np.isnan(row[0]) else str(row.argmax()) for row in proportions]
    if topics is None or len(topics) != n_rows:
        raise InputError(
            f"{path} gives topics for {len(topics or [])} documents, and the corpus has {n_rows}. "
            "Give a table with a `topic` column and a line for each."
        )
    return topics, proportions if cells else None
