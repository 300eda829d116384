import jax.numpy as jnp
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rltm_jax import InputError
from rltm_jax.embedding.given import check_embeddings

VECTORS = np.arange(6, dtype=np.float32).reshape(3, 2) / 4  # exact in bfloat16
USED = np.ones(3, bool)


def test_columns_of_vectors_and_tensors():
    import torch

    tensor = torch.tensor(VECTORS, requires_grad=True)
    for given in (
        pd.Series(list(VECTORS), index=[7, 3, 5]),
        pd.Series(VECTORS.tolist()),
        pd.DataFrame({"embedding": VECTORS.tolist()}),
        pd.DataFrame(VECTORS).astype("Float64"),
        pa.chunked_array([VECTORS.tolist()]),
        jnp.asarray(VECTORS, jnp.bfloat16),
        tensor,
        tensor.bfloat16(),
        list(tensor.bfloat16()),
    ):
        found = check_embeddings(given, USED)
        assert found.dtype == np.float32 and (found == VECTORS).all()


def test_only_a_blank_document_may_lack_its_vector():
    column = pd.Series([None, [1, 2], [3, 4]])
    assert check_embeddings(column, np.array([False, True, True])).tolist() == [
        [0, 0],
        [1, 2],
        [3, 4],
    ]
    with pytest.raises(InputError, match="first in row 0"):
        check_embeddings(column, USED)
    with pytest.raises(InputError, match="different lengths"):
        check_embeddings(pd.Series([[1], [1, 2], [3, 4]]), USED)
    with pytest.raises(InputError, match="array of numbers"):
        check_embeddings(pd.Series(["[1, 2]"] * 3), USED)
