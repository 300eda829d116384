"""A matrix of counts that the user gives in place of texts."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.disk.spool import BLOCK_ENTRIES, slices
from rltm_jax.errors import InputError
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.vocabulary import Counted, admitting, check_vocabulary, spelled_as


def is_matrix(given: object) -> bool:
    """A table with one column holds texts."""
    if isinstance(given, list) and given and isinstance(given[0], list):
        return all(isinstance(cell, int | float) for cell in given[0])
    shape: tuple[int, ...] = getattr(given, "shape", ())
    if len(shape) != 2 or shape[1] < 2:
        return False
    return sparse.issparse(given) or np.asarray(given).dtype.kind in "biuf"


def _check_counts(given: Any, n_terms: int) -> sparse.csr_array:
    """As int32, with sorted entries and no stored zeros. It is copied only if it is not so yet."""
    try:
        counts = sparse.csr_array(given if sparse.issparse(given) else np.asarray(given))
    except ValueError as error:
        raise InputError(f"The counts are not a matrix of numbers ({error}).") from error
    if counts.shape[1] != n_terms:
        raise InputError(
            f"The counts have shape {counts.shape}, and the vocabulary has {n_terms} terms. Give "
            "a row for each document, and a column for each term."
        )
    has_zeros = False
    for part in slices(counts.nnz, BLOCK_ENTRIES):
        values = counts.data[part]
        if not ((values >= 0) & (values < 2**31) & (values == np.floor(values))).all():
            raise InputError("The counts must be whole numbers from 0 up, and not weights.")
        has_zeros |= not values.all()
    if has_zeros or counts.dtype != np.int32 or not counts.has_canonical_format:
        counts = counts.astype(np.int32, copy=True)
        counts.sum_duplicates()
        counts.eliminate_zeros()
    return counts


class BagsOfWords(Sequence[str]):
    """Each row's terms as a text, made when it is asked for."""

    def __init__(self, matrix: Any, vocabulary: Iterable[str] | None) -> None:
        if vocabulary is None:
            raise InputError("A matrix of counts needs `vocabulary`, with a term for each column.")
        self.terms = np.array(check_vocabulary(vocabulary), object)
        self.counts = _check_counts(matrix, len(self.terms))

    def counted(self, preprocessing: Preprocessing) -> Counted:
        """With a preprocessing that counts these terms in new texts."""
        terms = self.terms.tolist()
        preprocessing = spelled_as(admitting(preprocessing, terms), terms)
        return Counted(preprocessing, terms, self.counts, np.diff(self.counts.indptr))

    def __len__(self) -> int:
        return self.counts.shape[0]

    def __getitem__(self, index: Any) -> Any:
        row = range(len(self))[index]
        if isinstance(row, range):
            return [self[place] for place in row]
        entries = slice(self.counts.indptr[row], self.counts.indptr[row + 1])
        columns = np.repeat(self.counts.indices[entries], self.counts.data[entries])
        return " ".join(self.terms[columns].tolist())
