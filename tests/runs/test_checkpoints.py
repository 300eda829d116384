"""What a run's checkpoints keep, what is read back, and when a folder is refused."""

import errno
import json
import os
import resource
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from helpers import SMALL_MLP

from rltm_jax import InputError, load_config, make_corpus, train
from rltm_jax.runs.checkpoints import Checkpoints, save_checkpoint

CONFIG = load_config("paper", **SMALL_MLP, seeds=1, epochs=25, checkpoint_seconds=0)
ARRAYS = {
    "history": np.random.default_rng(0).random((30, 40), np.float32).T,
    "params-Dense_0.kernel/a": np.arange(6).reshape(2, 3).astype(ml_dtypes.bfloat16),
    "step": np.array(7, np.int32),
    "failed": np.array([True, False]),
}


@pytest.fixture(scope="module")
def corpus(toy):
    return make_corpus(toy.texts, CONFIG, embeddings=toy.embeddings)


@pytest.fixture(scope="module")
def trained(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return folder, train(CONFIG, corpus, checkpoints=folder).history["loss"]


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "copy")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "run@7"
    save_checkpoint(path, ARRAYS)
    return path


def cut_short(checkpoint, pattern="**/d/*"):
    file = next(checkpoint.glob(pattern))
    file.write_bytes(file.read_bytes()[:-9])


def fail_to_read(*_, **__):
    raise OSError(errno.EIO, "Input/output error")


@pytest.mark.parametrize("harm", [cut_short, lambda path: (path / "manifest.ocdbt").unlink()])
def test_a_run_goes_on_from_the_earlier_of_its_two_checkpoints(
    harm, trained, folder, corpus, caplog
):
    assert list(Checkpoints(folder).saved("seed-0")) == [100, 96]
    harm(folder / "seed-0@100")
    resumed = train(CONFIG, corpus, checkpoints=folder)
    assert resumed.timing["resumed_steps"] == 96
    assert "seed-0@100" in caplog.text and "goes on from step 96" in caplog.text
    np.testing.assert_array_equal(resumed.history["loss"], trained[1])
    assert train(CONFIG, corpus, checkpoints=folder).timing["resumed_steps"] == 100


def test_fewer_epochs_are_trained_and_the_longer_run_stays(trained, folder, corpus):
    fewer = load_config(CONFIG, epochs=10)
    np.testing.assert_array_equal(
        train(fewer, corpus, checkpoints=folder).history["loss"], trained[1][:, :40]
    )
    assert train(fewer, corpus, checkpoints=folder).timing["resumed_steps"] == 40
    assert train(CONFIG, corpus, checkpoints=folder).timing["resumed_steps"] == 100


def test_under_a_schedule_fewer_epochs_are_another_run(corpus, tmp_path):
    def run(epochs, checkpoints=tmp_path):
        config = load_config(CONFIG, epochs=epochs)
        return train(config, corpus, checkpoints=checkpoints, learning_rate_final=0.1)

    run(10)
    np.testing.assert_array_equal(run(9).history["loss"], run(9, None).history["loss"])
    assert [run(epochs).timing["resumed_steps"] for epochs in (9, 10)] == [36, 40]
    with pytest.raises(InputError, match="10 epochs cannot be extended"):
        run(11)


def test_a_count_matrix_trains_as_its_texts_do(trained, corpus, toy):
    given = {"vocabulary": corpus.vocabulary, "embeddings": toy.embeddings}
    counted = make_corpus(corpus.counts.toarray(), CONFIG, **given)
    result = train(CONFIG, counted)
    np.testing.assert_array_equal(result.history["loss"], trained[1])
    assert result.model(counted).proportions_.shape == (400, 4)


def test_another_devices_precision_is_no_obstacle_and_another_setting_is(folder, corpus):
    manifest = json.loads((folder / "run.json").read_text())
    manifest["settings"]["precision"] = "bfloat16"
    (folder / "run.json").write_text(json.dumps(manifest))
    assert train(CONFIG, corpus, checkpoints=folder).timing["resumed_steps"] == 100
    with pytest.raises(InputError, match=r"kl_weight was 5\.0 and is now 1\.0"):
        train(load_config(CONFIG, kl_weight=1), corpus, checkpoints=folder)


def test_only_our_own_files_are_touched(folder, corpus):
    own = [folder / name for name in ("notes.txt", "seed-0@1", "seed-0@96 (1)/a", "mine@3/a")]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    train(load_config(CONFIG, epochs=40), corpus, checkpoints=folder)
    assert list(Checkpoints(folder).saved("seed-0")) == [160, 132]
    Checkpoints(folder).clear()
    assert {path for path in folder.rglob("[!.]*") if path.is_file()} == set(own)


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


@pytest.mark.parametrize("fault", ["read", "listing", "unsynced", "manifest", "checksum", "array"])
def test_a_passing_fault_deletes_nothing(fault, checkpoint, tmp_path, monkeypatch):
    path = shutil.copytree(checkpoint, tmp_path / "run@7")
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
            Checkpoints(tmp_path).read("run", ["other"] if fault == "array" else [], 7)
    assert (path / "_METADATA").exists()


@pytest.mark.parametrize("pattern", ["**/d/*", "manifest.ocdbt"])
def test_arrays_come_back_as_they_were_unless_damaged(pattern, checkpoint, tmp_path, caplog):
    path = shutil.copytree(checkpoint, tmp_path / "run@7")
    found = Checkpoints(tmp_path).read("run", ARRAYS, 7)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(found[name], array, strict=True)
    cut_short(path, pattern)
    assert Checkpoints(tmp_path).read("run", ARRAYS, 7) == {}
    assert "damaged, so that run starts again" in caplog.text and not path.exists()
