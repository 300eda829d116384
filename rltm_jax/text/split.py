"""Which rows are held out of training."""

from collections.abc import Iterable

import numpy as np

from rltm_jax.errors import InputError
from rltm_jax.readers.columns import as_texts

TRAIN_NAMES = ("train", "training")
VALIDATION_NAMES = ("validation", "valid", "val", "dev")
TEST_NAMES = ("test", "testing")


def read_split(
    split: Iterable[str] | None, is_blank: np.ndarray, paper_protocol: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are for validation, and which for the test. The paper has one set for both."""
    if split is None:
        return np.zeros_like(is_blank), np.zeros_like(is_blank)
    names = np.array([name.lower() for name in as_texts(split, "split")])
    if len(names) != len(is_blank):
        raise InputError(f"The split has {len(names)} rows, and the texts {len(is_blank)}.")
    is_validation, is_test = np.isin(names, VALIDATION_NAMES), np.isin(names, TEST_NAMES)
    is_held_out = is_validation | is_test
    unknown = np.flatnonzero(~np.isin(names, TRAIN_NAMES) & ~is_held_out & ~is_blank)
    if len(unknown):
        raise InputError(
            f"The split of row {unknown[0]} is {str(names[unknown[0]])!r}. "
            "Mark each document train, validation or test."
        )
    return (is_held_out, is_held_out) if paper_protocol else (is_validation, is_test)
