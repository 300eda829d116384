"""Embeddings that the user gives: an array, a tensor, a column of vectors or a file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax.disk.spool import join, slices
from rltm_jax.errors import InputError, option
from rltm_jax.readers.files import require_file
from rltm_jax.text.passages import Passages


def check_given(embeddings: Any, texts: Sequence[str], is_used: np.ndarray) -> np.ndarray:
    """`check_embeddings`, for texts that may have been cut into passages."""
    try:
        return check_embeddings(embeddings, is_used)
    except InputError as error:
        if not isinstance(texts, Passages):
            raise
        raise InputError(
            f"{error} The documents are cut into {len(texts):,} passages, and each needs its own "
            f"embedding. Leave {option('embeddings')} out to have them embedded."
        ) from error


def check_embeddings(source: Any, used: np.ndarray) -> np.ndarray:
    """An array, tensor, column of vectors or .npy file as float32, with a row a record.

    Rows not `used` become zero.
    """
    name = "The embeddings"
    if isinstance(source, str | os.PathLike):
        name = f"The embeddings in {source}"
        require_file(Path(source), "embeddings file")
        try:
            source = np.lib.format.open_memmap(source, mode="r")
        except (ValueError, EOFError) as error:
            raise InputError(
                f"{source} is not a whole .npy array of numbers ({error}). Save it with numpy.save."
            ) from error
    try:
        source = _as_array(source)
    except ValueError as error:
        raise InputError(f"{name} have rows of different lengths. Give one array.") from error
    if source.ndim != 2 or not source.shape[1] or source.dtype.kind not in "fiu":
        raise InputError(
            f"{name} have shape {source.shape} and type {source.dtype}. "
            "Give an array of numbers with a row a document."
        )
    if len(source) != len(used):
        raise InputError(
            f"{name} have {len(source)} rows, but there are {len(used)} documents. "
            "Give one row for each, in the same order, blank documents included."
        )

    def converted(rows: slice) -> np.ndarray:
        return np.where(used[rows, None], source[rows], 0).astype(np.float32, order="C")

    bad = np.flatnonzero(join(~np.isfinite(converted(s)).all(1) for s in slices(len(used))))
    if len(bad):
        raise InputError(
            f"{name} hold NaN or infinity in {len(bad)} rows, first in row {bad[0]}. "
            "Embed those documents again, or remove them."
        )
    return join(map(converted, slices(len(used))))


def _as_array(source: Any) -> np.ndarray:
    if hasattr(source, "detach"):  # PyTorch's: maybe with gradients, on a GPU, or in bfloat16
        source = source.detach().cpu().float().numpy()
    if not isinstance(source, list | tuple):
        source = np.asarray(source)
        if source.dtype.name.startswith(("bfloat", "float8")):
            return source.astype(np.float32)
        if source.dtype != object or not source.ndim:
            return source
        source = source[:, 0] if source.shape[1:] == (1,) else source
    # A row without a vector is NaN, which only a blank document may have.
    rows = [_as_array(row) if hasattr(row, "shape") else np.array(row) for row in source]
    blank = np.full(next((row.shape for row in rows if row.ndim), ()), np.nan, np.float32)
    return np.array([row if row.ndim or not blank.ndim else blank for row in rows])
