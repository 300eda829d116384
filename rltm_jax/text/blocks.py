"""Many texts at once: as blocks of bytes, on several threads.

NumPy and Arrow release the interpreter's lock, so threads that work on whole blocks use all cores.
"""

import ctypes
import itertools
import os
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa

# Arrays with an entry a character stay small. Phrases are sampled by block, so another size would
# change the vocabulary of a large corpus, and its unfinished runs could not resume.
BLOCK_CHARACTERS, BLOCK_TEXTS = 1 << 21, 8192
MOST_THREADS = 4  # by judgement: much of the work holds the lock, and each thread takes memory
RELEASE_EVERY = 32  # blocks; more often, taking memory again would slow a small corpus
MARGIN = 16  # line breaks before and after a block, so that looking around needs no bounds check
_FIRST_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)

Item = TypeVar("Item")
Result = TypeVar("Result")


def text_blocks(texts: Iterable[str]) -> Iterator[list[str]]:
    """At least one."""
    block: list[str] = []
    size = 0
    for text in texts:
        if size >= BLOCK_CHARACTERS or len(block) == BLOCK_TEXTS:
            yield block
            block = []
            size = 0
        block.append(text)
        size += len(text)
    yield block


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, which unlike an executor's reads only a few items ahead."""
    items = iter(items)
    n_threads = min(os.cpu_count() or 1, MOST_THREADS)
    first = list(itertools.islice(items, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[Result]] = deque()
        for n, item in enumerate(itertools.chain(first, items), 1):
            if n % RELEASE_EVERY == 0:
                release_memory()
            pending.append(pool.submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def release_memory() -> None:
    """Arrow and glibc keep what threads have freed: 400 MB after ten times 20 Newsgroups."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def joined(encoded: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """The texts' bytes with line breaks between, and where each starts and the last one ends."""
    margin = b"\n" * (MARGIN - 1)
    data = np.frombuffer(b"\n".join([margin, *encoded, margin]), np.uint8)
    return data, np.cumsum([MARGIN, *(len(text) + 1 for text in encoded)])


def is_between(data: np.ndarray, first: str, last: str) -> np.ndarray:
    return data - np.uint8(ord(first)) <= ord(last) - ord(first)


def is_among(data: np.ndarray, characters: str) -> np.ndarray:
    """For a few characters, comparing is several times as fast as a table."""
    found = data == ord(characters[0])
    for character in characters[1:]:
        found |= data == ord(character)
    return found


def packed(data: np.ndarray, starts: np.ndarray, lengths: np.ndarray | int) -> np.ndarray:
    """So many bytes from each start, and at most eight, as one number."""
    eights = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))[starts]
    eights &= _FIRST_BYTES.take(lengths, mode="clip")
    return eights


def strings(data: np.ndarray | bytes, offsets: np.ndarray) -> pa.Array:
    """Not `pa.array`, which imports pandas."""
    edges = pa.py_buffer(offsets.astype(np.int64, copy=False))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, edges, pa.py_buffer(data))


def number_distinct(values: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each value's place among the distinct ones, and those in order of appearance."""
    encoded = values.dictionary_encode()
    numbers = np.frombuffer(encoded.indices.buffers()[1] or b"", np.int32, len(values))
    return numbers, encoded.dictionary
