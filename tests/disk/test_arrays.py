"""A model's arrays: what is read back, and what counts as damage."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from rltm_jax import InputError
from rltm_jax.disk.arrays import load_arrays, save_arrays
from rltm_jax.runs.checkpoints import checkpointer

OLD = Path(__file__).parents[1] / "stored" / "model-2" / "arrays"
ARRAYS = {
    "history": np.random.default_rng(0).random((30, 40), np.float32).T,
    "params-Dense_0.kernel/a": np.arange(6).reshape(2, 3).astype(ml_dtypes.bfloat16),
    "step": np.array(7, np.int32),
    "failed": np.array([True, False]),
}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_arrays_come_back_as_they_were(tmp_path):
    save_arrays(tmp_path / "a", ARRAYS)
    assert_same(load_arrays(tmp_path / "a"), ARRAYS)
    assert_same(load_arrays(OLD), checkpointer().restore(OLD))
    file = tmp_path / "a" / "arrays.safetensors"
    file.write_bytes(file.read_bytes()[:-4] + b"oops")
    with pytest.raises(InputError, match="damaged"):
        load_arrays(tmp_path / "a")


def test_a_models_arrays_need_neither_jax_nor_orbax(tmp_path):
    program = """if True:
        import pathlib, sys
        from rltm_jax.disk.arrays import load_arrays, save_arrays
        old, new = map(pathlib.Path, sys.argv[1:])
        save_arrays(new, load_arrays(old))
        assert load_arrays(new) and not {"jax", "orbax"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", program, OLD, tmp_path / "a"], check=True)
