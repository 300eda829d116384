"""Unicode normalisation in a time that no text can make quadratic."""

import itertools
import re
import unicodedata
from typing import Literal

# Python puts combining marks in order by insertion. Real text has no more than 30 in a row.
_LONG_RUN = re.compile(r"(?:[^\w\x00-\u02ff]|[\uff9e\uff9f]){31,}")


def normalize(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """The result of `unicodedata.normalize`."""
    decomposition: Literal["NFD", "NFKD"] = "NFD" if form == "NFC" else "NFKD"

    def in_order(run: re.Match) -> str:
        characters = "".join(unicodedata.normalize(decomposition, c) for c in run[0])
        groups = itertools.groupby(characters, lambda c: unicodedata.combining(c) > 0)
        return "".join("".join(sorted(some, key=unicodedata.combining)) for _, some in groups)

    if unicodedata.is_normalized(form, text):  # it gives up at the first mark out of order
        return text
    return unicodedata.normalize(form, _LONG_RUN.sub(in_order, text))
