"""Vectors by encoder and text, in the user's cache folder."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from rltm_jax.disk.cache import cache_folder
from rltm_jax.progress import log


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


class EmbeddingCache:
    """An SQLite file an encoder. It holds no text. If it fails, embedding goes on without it."""

    def __init__(self, encoder_id: str) -> None:
        self.path = cache_folder() / "embeddings-1" / f"{_digest(encoder_id).hex()[:32]}.sqlite"
        self.database: sqlite3.Connection | None = None
        with self._forgiving():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.database = sqlite3.connect(self.path, timeout=60)
            self.database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (text BLOB PRIMARY KEY, vector BLOB, cut INT)"
            )

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            log.warning(f"Going on without the embedding cache {self.path}: {error}.")
            self.close()

    def get(self, text: str) -> tuple[np.ndarray, bool] | None:
        """The text's vector, and whether the encoder cut the text short."""
        if self.database is not None:
            with self._forgiving():
                query = "SELECT vector, cut FROM vectors WHERE text = ?"
                for vector, cut in self.database.execute(query, (_digest(text),)):
                    return np.frombuffer(vector, "<f4"), bool(cut)
        return None

    def put(self, texts: Sequence[str], vectors: np.ndarray, cut: Sequence[bool]) -> None:
        if self.database is not None:
            rows = zip(map(_digest, texts), map(bytes, vectors.astype("<f4")), cut, strict=True)
            with self._forgiving(), self.database:
                self.database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        if self.database is not None:
            self.database.close()
        self.database = None
