"""What an encoder's name stands for: a folder's digest, and downloads from a stand-in hub."""

import hashlib
import json
import shutil
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import _snapshot_download, errors

from rltm_jax import InputError, load_config
from rltm_jax.corpus import count_corpus
from rltm_jax.embedded_corpus import with_embeddings
from rltm_jax.embedding import vectors
from rltm_jax.embedding.identity import encoder_id, encoder_revision, is_same_encoder
from rltm_jax.embedding.vectors import Encoding, embed

TEXTS = ["Late parcel.", "The parcel is late.", "Bread and butter.", "Butter and bread."]
NAME = "someone/tiny"
FIRST, SECOND = "a" * 40, "b" * 40
MODULES = [
    {"path": "", "type": "sentence_transformers.models.Transformer"},
    {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
]
OF_SENTENCE_MODEL = {
    "modules.json": MODULES,
    "1_Pooling/config.json": {"pooling_mode": "mean"},
    "sentence_bert_config.json": {},
    "config_sentence_transformers.json": {},
    "tokenizer_config.json": {},
}


def digest_in_order(folder, names):
    digest = hashlib.sha256()
    for name in names:
        digest.update(name.encode() + hashlib.sha256((folder / name).read_bytes()).digest())
    return f"folder:{digest.hexdigest()}"


def test_a_folder_has_one_identity_and_keeps_the_one_that_windows_gave_it(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("README.md", "a/z", "a.json", "config.json", ".hidden"):
        (tmp_path / name).write_text(name)
    usual = digest_in_order(tmp_path, ["README.md", "a/z", "a.json", "config.json"])
    on_windows = digest_in_order(tmp_path, ["a/z", "a.json", "config.json", "README.md"])
    assert encoder_id(str(tmp_path)) == usual and encoder_revision(str(tmp_path)) is None
    assert is_same_encoder(str(tmp_path), usual) and is_same_encoder(str(tmp_path), on_windows)
    (tmp_path / "a.json").write_text("retrained")
    assert not any(is_same_encoder(str(tmp_path), x) for x in (usual, on_windows))


@pytest.fixture
def hub(tiny_encoder, tmp_path, monkeypatch, empty_cache):
    """The hub's own client, with its three requests answered from folders."""
    for revision, mode in ((FIRST, "mean"), (SECOND, "cls")):
        shutil.copytree(tiny_encoder, tmp_path / revision)
        (tmp_path / revision / "1_Pooling").mkdir()
        files = OF_SENTENCE_MODEL | {"1_Pooling/config.json": {"pooling_mode": mode}}
        for name, content in files.items():
            (tmp_path / revision / name).write_text(json.dumps(content))
    root = tmp_path / "home" / "models--someone--tiny"
    hub = SimpleNamespace(root=root, source=tmp_path / FIRST, latest=FIRST, error=None)

    def answer(value):
        if hub.error:
            raise hub.error
        return value

    def listing(_, revision, **__):
        paths = (x for x in (tmp_path / revision).rglob("*") if x.is_file())
        names = (path.relative_to(tmp_path / revision).as_posix() for path in paths)
        return answer([huggingface_hub.RepoFile(path=name, size=1, oid="0") for name in names])

    def download(_, filename, revision, **__):
        path = root / "snapshots" / revision / filename
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(answer(tmp_path / revision / filename), path)
        return str(path)

    def latest(*_, **__):
        return answer(SimpleNamespace(sha=hub.latest))

    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(root.parent))
    monkeypatch.setattr(huggingface_hub.HfApi, "repo_info", latest)
    monkeypatch.setattr(huggingface_hub.HfApi, "list_repo_tree", listing)
    monkeypatch.setattr(_snapshot_download, "hf_hub_download", download)
    vectors.load_encoder.cache_clear()
    yield hub
    vectors.load_encoder.cache_clear()


OFFLINE = errors.OfflineModeIsEnabled("offline")


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_whole_snapshot_needs_no_network(is_plain, hub, tiny_encoder):
    if is_plain:
        for name in OF_SENTENCE_MODEL:
            (hub.source / name).unlink()
    huggingface_hub.snapshot_download(NAME, cache_dir=hub.root.parent)
    hub.error = AssertionError("the hub was asked")
    np.testing.assert_allclose(embed(TEXTS, NAME)[0], embed(TEXTS, tiny_encoder)[0], atol=1e-6)


def test_a_whole_download_of_single_files_needs_no_network(hub):
    encoder_revision(NAME)
    shutil.rmtree(hub.root / "trees")
    hub.error = AssertionError("the hub was asked")
    assert encoder_revision(NAME) == FIRST


@pytest.mark.parametrize("has_listing", [False, True])
@pytest.mark.parametrize("lost", [*OF_SENTENCE_MODEL, "tokenizer.json", "model.safetensors"])
def test_a_half_present_model_is_completed_or_refused(lost, has_listing, hub):
    path = hub.root / "snapshots" / encoder_revision(NAME) / lost
    path.unlink()
    if not has_listing:
        shutil.rmtree(hub.root / "trees")
    hub.error = OFFLINE
    with pytest.raises(InputError, match="cannot be loaded"):
        encoder_revision(NAME)
    hub.error = None
    assert encoder_revision(NAME) == FIRST and path.exists()


def test_a_stored_revision_is_loaded_whatever_the_latest_is(hub, tiny_encoder):
    expected, _ = embed(TEXTS, tiny_encoder)
    hub.latest = SECOND
    assert encoder_revision(NAME) == SECOND
    assert np.abs(embed(TEXTS, NAME)[0] - expected).max() > 0.01
    hub.error = OFFLINE
    with pytest.raises(InputError, match=f"{FIRST}.* cannot be loaded"):
        embed(TEXTS, NAME, Encoding(revision=FIRST))
    hub.error = None
    np.testing.assert_allclose(embed(TEXTS, NAME, Encoding(revision=FIRST))[0], expected, atol=1e-6)


def test_the_revision_is_part_of_a_runs_identity(hub):
    config = load_config(n_topics=2, encoder=NAME, encoder_precision="float32")
    corpus = count_corpus(TEXTS, config)
    first = corpus.fingerprint()
    assert with_embeddings(corpus, config).fingerprint() == first
    shutil.rmtree(hub.root)
    hub.latest = SECOND
    second = count_corpus(TEXTS, config).fingerprint()
    assert [name for name in first if first[name] != second[name]] == ["encoder"]
    hub.error = AssertionError("the hub was asked")
    shutil.rmtree(hub.root)
    assert "encoder" not in count_corpus(TEXTS, config, encoder=np.ones_like).fingerprint()


def test_a_gated_models_error_says_to_log_in(hub):
    response = SimpleNamespace(status_code=401, headers={}, request=None)
    hub.error = errors.GatedRepoError("401 Client Error", response=response)
    with pytest.raises(InputError, match=r"gated.*hf auth login"):
        embed(TEXTS, NAME)


def test_a_missing_folder_is_not_looked_for_on_the_hub(hub, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        embed(TEXTS, str(tmp_path / "absent"))
