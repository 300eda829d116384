import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from rltm_jax.disk import spool


@given(st.lists(st.text().map(lambda text: text * 20)))
def test_cells_behave_as_a_list(values):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "IN_MEMORY_BYTES", 100)
        cells = spool.Cells()
        for value in values:
            cells.append(value)
            assert cells[-1] == value and cells[0] == values[0]
    assert list(cells) == values and cells[1::2] == values[1::2]


def test_counts_on_disk_are_read_in_blocks_as_they_were_written(monkeypatch):
    for name, value in {"IN_MEMORY_BYTES": 100, "BLOCK_ROWS": 7, "BLOCK_ENTRIES": 20}.items():
        monkeypatch.setattr(spool, name, value)
    dense = np.random.default_rng(0).poisson(0.5, (50, 9))
    counts = spool.stack_counts(sparse.csr_array(dense[part]) for part in spool.slices(50))
    rows = np.arange(49, 0, -2)
    blocks = [block.toarray() for _, block in spool.row_blocks(counts, rows)]
    assert len(blocks) > 3 and (np.vstack(blocks) == dense[rows]).all()
