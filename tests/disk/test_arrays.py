"""A model's arrays and a run's checkpoints: what is read back, and what may be discarded."""

import errno
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from rltm_jax import InputError
from rltm_jax.disk.arrays import checkpointer, load_arrays, save_arrays, save_checkpoint
from rltm_jax.runs.checkpoints import Checkpoints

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


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    save_checkpoint(path := tmp_path_factory.mktemp("saved") / "run@7", ARRAYS)
    return path


def test_arrays_come_back_as_they_were(checkpoint, tmp_path):
    save_arrays(tmp_path / "a", ARRAYS)
    assert_same(load_arrays(tmp_path / "a"), ARRAYS)
    assert_same(load_arrays(checkpoint), ARRAYS)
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


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_checkpoint_that_does_not_fit_fails_cleanly(tmp_path):
    former = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, former[1]))
    try:
        with pytest.raises(OSError) as raised:
            save_checkpoint(tmp_path / "a", ARRAYS)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, former)
    assert raised.value.errno == errno.EFBIG and not list(tmp_path.iterdir())


def fail_to_read(*_, **__):
    raise OSError(errno.EIO, "Input/output error")


@pytest.mark.parametrize("fault", ["read", "listing", "unsynced", "manifest", "checksum", "array"])
@pytest.mark.parametrize("is_old", [False, True])
def test_a_passing_fault_deletes_nothing(fault, is_old, checkpoint, tmp_path, monkeypatch):
    path = shutil.copytree(checkpoint, tmp_path / "run@7")
    if is_old:
        path = shutil.copytree(OLD, tmp_path / "run@8")
    with monkeypatch.context() as patch:
        if fault == "read":
            patch.setattr(Path, "read_bytes", fail_to_read)
        elif fault == "listing":
            patch.setattr(os, "scandir", fail_to_read)
            patch.setattr(os, "listdir", fail_to_read)
        elif fault == "unsynced":
            for folder in list(path.glob("**/d")):
                shutil.rmtree(folder)
        elif fault == "manifest":
            (path / "manifest.ocdbt").unlink()
        elif fault == "checksum":
            (path / "checksum").write_text("")
        with pytest.raises((InputError, OSError), match=r"cannot be read|Input/output|lacks"):
            Checkpoints(tmp_path)._read("run", ["other"] * (fault == "array"))
    assert (path / "_METADATA").exists()


@pytest.mark.parametrize("pattern", ["**/d/*", "manifest.ocdbt"])
def test_damage_discards_a_checkpoint(pattern, checkpoint, tmp_path, caplog):
    path = shutil.copytree(checkpoint, tmp_path / "run@7")
    (tmp_path / "run@7 (1)").mkdir()  # as a file synchroniser leaves
    assert_same(Checkpoints(tmp_path)._read("run", ARRAYS), ARRAYS)
    file = next(path.glob(pattern))
    file.write_bytes(file.read_bytes()[:-9])
    assert Checkpoints(tmp_path)._read("run", ARRAYS) == {}
    assert "damaged" in caplog.text and not path.exists()
