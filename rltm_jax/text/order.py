"""An order of texts by their wording alone, so that the order of rows does not count."""

import hashlib
from collections.abc import Iterable

import numpy as np


def order_by_wording(texts: Iterable[str]) -> np.ndarray:
    """The rows, as if shuffled. Copies of a text keep their order."""
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.argsort(np.frombuffer(digests, "<u8"), kind="stable")
