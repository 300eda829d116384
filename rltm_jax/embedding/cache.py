"""Vectors by encoder and text, in the user's cache folder."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from rltm_jax.disk.cache import cache_folder, make_private, prune
from rltm_jax.errors import InputError
from rltm_jax.progress import log

LIMIT_GB = 2.0  # for all encoders: about a million of the default one's vectors
LEFT = 0.8  # of the limit, in a file that was over it, so that it is seldom rewritten
DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _checksum(key: bytes, vector: bytes, cut: object) -> int:
    return zlib.crc32(key + vector + str(cut).encode())


def _limit_bytes() -> int:
    given = os.environ.get("RLTM_CACHE_GB") or LIMIT_GB
    try:
        return max(int(float(given) * 1e9), 0)
    except (ValueError, OverflowError):
        raise InputError(f"RLTM_CACHE_GB is {given!r}. Give a number of gigabytes.") from None


class EmbeddingCache:
    """An SQLite file an encoder. If it fails, embedding goes on without it.

    It holds no text, but a vector tells much of its text, so only its user may read it.
    """

    def __init__(self, encoder: str) -> None:
        self.path = cache_folder() / "embeddings-2" / f"{_digest(encoder).hex()[:32]}.sqlite"
        self.database: sqlite3.Connection | None = None
        self._limit = _limit_bytes()
        self._is_new = False
        self._open()

    def _open(self) -> None:
        with self._forgiving():
            for folder in {self.path.parent, *cache_folder().glob("embeddings-*/")}:
                make_private(folder)
            self.path.touch()  # it is now the most recently used
            self.path.chmod(0o600)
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
            self._disconnect()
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
            rows = []
            for text, vector, is_cut in zip(texts, vectors.astype("<f4"), cut, strict=True):
                entry = (_digest(text), vector.tobytes(), int(is_cut))
                rows.append((*entry, _checksum(*entry)))
            with self._forgiving(), self.database:
                query = "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)"
                self.database.executemany(query, rows)

    def close(self) -> None:
        """Keeps to the limit: the encoders used longest ago go first, then the oldest vectors."""
        if self.database is not None:
            with self._forgiving():
                self._trim(self.database)
                prune(self.path.parent, "*.sqlite", self._limit)
        self._disconnect()

    def _trim(self, database: sqlite3.Connection) -> None:
        size = self.path.stat().st_size
        if size > self._limit:
            (n_rows,) = database.execute("SELECT count(*) FROM vectors").fetchone()
            newest = "SELECT rowid FROM vectors ORDER BY rowid DESC LIMIT ?"
            with database:
                n_left = int(n_rows * LEFT * self._limit / size)
                database.execute(f"DELETE FROM vectors WHERE rowid NOT IN ({newest})", (n_left,))
            database.execute("VACUUM")

    def _disconnect(self) -> None:
        if self.database is not None:
            self.database.close()
        self.database = None
