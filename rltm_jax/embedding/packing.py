"""Texts' tokens packed into rows, in batches of few shapes."""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

SHORTEST_ROW = 64  # below this, attention is too small a share to matter
TOKENS_PER_TEXT = 4  # a row has room for a text in so many tokens; a one-word text takes 3
# Up to this length, rows are made to hold two usual texts. In a simulation of five corpora
# that came within 2% of the best length.
LONGEST_PAIR, ROW_STEP = 256, 32


class Packed(NamedTuple):
    tokens: np.ndarray  # [rows, length], and -1 where there is none
    texts: np.ndarray  # [rows, length]: each token's text, numbered within its row
    sources: np.ndarray  # [rows, length // TOKENS_PER_TEXT]: each text's index, or -1


def pack(
    ids: Sequence[np.ndarray], batch_tokens: int, n_devices: int, least_saving: float
) -> Iterator[Packed]:
    """Fills each row with the longest texts that fit, in batches of `batch_tokens` a device.

    Attention costs a token as much as its row is long, and each length costs a compilation. So rows
    get shorter only when the tokens left, times the fall in length, come to `least_saving`.
    """
    waiting = defaultdict[int, list[int]](list)
    for index in reversed(range(len(ids))):
        waiting[len(ids[index])].append(index)
    sizes, n_texts, n_tokens, length = sorted(waiting), len(ids), sum(map(len, ids)), 0
    pair = ROW_STEP * math.ceil(2 * n_tokens / max(n_texts, 1) / ROW_STEP)
    usual = min(max(pair, SHORTEST_ROW), LONGEST_PAIR)
    while n_texts:
        wanted = usual if sizes[-1] <= usual else 1 << (sizes[-1] - 1).bit_length()
        if not length or n_tokens * (length - wanted) >= least_saving:
            length = wanted
        n_rows = max(batch_tokens // length, 1) * n_devices
        widths = length, length, length // TOKENS_PER_TEXT
        batch = Packed(*(np.full((n_rows, width), -1, np.int32) for width in widths))
        for tokens, texts, sources in zip(*batch, strict=True):
            start = 0
            for number in range(len(sources)):
                if (place := bisect.bisect_right(sizes, length - start) - 1) < 0:
                    break
                size = sizes[place]
                sources[number] = index = waiting[size].pop()
                if not waiting[size]:
                    del sizes[place]
                tokens[start : start + size], texts[start : start + size] = ids[index], number
                start, n_texts, n_tokens = start + size, n_texts - 1, n_tokens - size
        yield batch
