"""A column of numbers, with a decimal point or a decimal comma."""

import re
from typing import Any

import numpy as np
import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.readers.cell_kinds import MISSING
from rltm_jax.readers.columns import as_texts
from rltm_jax.readers.unicode_forms import normalize

_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def parse_numbers(values: Any, what: str) -> np.ndarray:
    """Floats, with NaN for a blank. One decimal sign holds for the whole column."""
    written = as_texts(values, what)
    texts = [normalize("NFKC", text).replace("\u2212", "-") for text in written]
    texts = [re.sub(r"[\s'’]", "", text) for text in texts]
    with_comma = [text for text in texts if "," in text]
    has_decimal_comma = not all(map(_GROUPED[","].fullmatch, with_comma))
    is_settled = has_decimal_comma or any("." in text or text.count(",") > 1 for text in texts)
    if with_comma and not is_settled:
        raise InputError(
            f"In the {what}, the comma in {with_comma[0]} may mark thousands or decimals, and no "
            "other number settles it. Write the numbers with a decimal point and no commas."
        )
    thousands = "." if has_decimal_comma else ","

    def plain(text: str) -> str:
        if _GROUPED[thousands].fullmatch(text):
            text = text.replace(thousands, "")
        return text.replace(",", ".")

    numbers = np.asarray(pd.to_numeric(list(map(plain, texts)), errors="coerce"), np.float64)
    for row in np.flatnonzero(~np.isfinite(numbers)).tolist():
        if written[row].lower() not in MISSING:
            raise InputError(
                f"Row {row} of the {what}, {written[row][:40]!r}, is not a number. "
                "Correct it, or leave it blank."
            )
    return numbers
