"""Word vectors from word2vec's text or binary format, or GloVe's."""

import itertools
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from rltm_jax.errors import InputError
from rltm_jax.readers.files import CHUNK, open_bytes, read_lines


def read_word_vectors(source: str | os.PathLike, words: Collection[str]) -> dict[str, np.ndarray]:
    """The vectors of `words` alone. A word that the file has only in another case takes that."""
    path = Path(source)
    wanted = set(words)
    vectors: dict[str, np.ndarray] = {}
    with open_bytes(path) as file:
        header = re.fullmatch(rb"(\d+) (\d+) *\r?\n", file.readline(100))
        start = file.read(CHUNK)
        if header and re.search(rb"[\x00-\x08\x0e-\x1f]", start):
            entries = _binary_entries(start, file, int(header[1]), int(header[2]), path)
        else:
            entries = _text_entries(path, wanted)
        for word, vector in entries:
            if word.lower() in wanted and (word in wanted or word.lower() not in vectors):
                if not np.isfinite(vector).all():
                    raise InputError(f"{path}: the vector of {word!r} is not finite. Mend it.")
                vectors[word.lower()] = vector.copy()
    return vectors


def _binary_entries(
    buffer: bytes, file: IO[bytes], count: int, width: int, path: Path
) -> Iterator[tuple[str, np.ndarray]]:
    place = 0
    for number in range(1, count + 1):
        if len(buffer) - place < 4 * width + 1000:
            buffer = buffer[place:] + file.read(CHUNK)
            place = 0
        space = buffer.find(b" ", place)
        if space < 0 or space + 4 * width >= len(buffer):
            raise InputError(f"{path} breaks off at word {number} of {count}. Download it again.")
        word = buffer[place:space].lstrip(b"\n").decode("utf-8", "replace")
        yield word, np.frombuffer(buffer, "<f4", width, space + 1)
        place = space + 1 + 4 * width


def _text_entries(path: Path, wanted: set[str]) -> Iterator[tuple[str, np.ndarray]]:
    lines = ((n, line) for n, line in enumerate(read_lines(path), 1) if line.strip())
    first = list(itertools.islice(lines, 1))
    fields = first[0][1].split() if first else []
    width = len(fields) - 1
    if width == 1 and all(field.isdecimal() for field in fields):
        width = int(fields[1])
        first = []  # it was word2vec's header
    for number, line in itertools.chain(first, lines):
        if line.split(None, 1)[0].lower() in wanted or number <= 2:
            word, *values = line.strip().rsplit(None, width)  # some GloVe words hold spaces
            try:
                yield word, np.array(values, np.float32).reshape(width or -2)
            except ValueError:
                raise InputError(
                    f"{path}, line {number}: expected a word and {width} numbers. "
                    "Give a word2vec or GloVe file."
                ) from None
