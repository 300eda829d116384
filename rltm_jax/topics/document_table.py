"""documents.csv: a line for each input record."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rltm_jax.disk.csv_files import write_csv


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
