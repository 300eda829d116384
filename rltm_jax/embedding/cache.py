"""Vectors by encoder and text, in the user's cache folder."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from rltm_jax.disk.cache import cache_folder
from rltm_jax.progress import log

DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _checksum(key: bytes, vector: bytes, cut: object) -> int:
    return zlib.crc32(key + vector + str(cut).encode())


class EmbeddingCache:
    """An SQLite file an encoder. It holds no text. If it fails, embedding goes on without it."""

    def __init__(self, encoder: str) -> None:
        self.path = cache_folder() / "embeddings-2" / f"{_digest(encoder).hex()[:32]}.sqlite"
        self.database: sqlite3.Connection | None = None
        self._is_new = False
        self._open()

    def _open(self) -> None:
        with self._forgiving():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.database = sqlite3.connect(self.path, timeout=60)
            self.database.execute("PRAGMA synchronous = OFF")  # damage is found, and mended
            self.database.execute(
                "CREATE TABLE IF NOT EXISTS vectors "
                "(text BLOB PRIMARY KEY, vector BLOB, cut INT, checksum INT)"
            )

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.close()
            if self._is_new or getattr(error, "sqlite_errorcode", 0) % 256 not in DAMAGED:
                log.warning(f"Going on without the embedding cache {self.path}: {error}.")
                return
            log.warning(f"The embedding cache {self.path} is damaged, and starts anew.")
            self._is_new = True
            with suppress(OSError):
                self.path.unlink()
            self._open()

    def get(self, text: str) -> tuple[np.ndarray, bool] | None:
        """The text's vector, and whether the encoder cut the text short. None if it is damaged."""
        if self.database is not None:
            with self._forgiving():
                key = _digest(text)
                query = "SELECT CAST(vector AS BLOB), cut, checksum FROM vectors WHERE text = ?"
                for vector, cut, checksum in self.database.execute(query, (key,)):
                    if vector and checksum == _checksum(key, vector, cut):
                        return np.frombuffer(vector, "<f4"), bool(cut)
        return None

    def put(self, texts: Sequence[str], vectors: np.ndarray, cut: Sequence[bool]) -> None:
        if self.database is not None:
            columns = map(_digest, texts), map(bytes, vectors.astype("<f4")), map(int, cut)
            rows = [(*row, _checksum(*row)) for row in zip(*columns, strict=True)]
            with self._forgiving(), self.database:
                query = "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)"
                self.database.executemany(query, rows)

    def close(self) -> None:
        if self.database is not None:
            self.database.close()
        self.database = None
