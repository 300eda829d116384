import logging

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from rltm_jax import TopicModel
from rltm_jax.disk.arrays import load_arrays
from rltm_jax.embedding.scaling import Scaled, Scaling
from rltm_jax.fit.learn_outliers import (
    GROUP,
    MAX_GROUPS,
    extend_detector,
    learn_detector,
    sample_texts,
)
from rltm_jax.text.weighting import unit_rows


def documents_of(vectors, words=None):
    words = np.arange(len(vectors)) if words is None else words
    counts = sparse.csr_array((np.ones(len(words), int), (np.arange(len(words)), words)))
    return Scaled(counts, vectors.astype("f"), Scaling(True, np.zeros(vectors.shape[1], "f")))


def test_a_new_theme_is_flagged_and_warned_of(model, months, caplog):
    june, july = months["june"], months["july"]
    with caplog.at_level(logging.WARNING, "rltm_jax"):
        model.transform(july.texts)
        assert not caplog.text
        fits = model.details(june.texts)["fits"].to_numpy(bool)
    assert fits[june.labels == 4].mean() < 0.2 and fits[june.labels < 4].mean() > 0.93
    assert f"{(~fits).sum()} of 500 texts" in caplog.text
    alone = [model.details([text])["fits"][0] for text in june.texts[:20]]
    assert alone == fits[:20].tolist()


def test_a_blank_has_no_verdict_and_a_series_keeps_its_index(model, months):
    found = model.details(pd.Series([None, months["july"].texts[0]], index=["a", "b"]))
    assert found.loc["a"].isna().all() and found.loc["b", "fits"]
    assert model.details([""]).isna().all(axis=None) and model.details([]).empty


@pytest.mark.parametrize("seed", range(3))
def test_one_in_twenty_fresh_texts_fits_no_topic(seed):
    rng = np.random.default_rng(seed)
    topics = rng.integers(0, 5, 5000)
    vectors = 0.5 * rng.normal(size=(5, 32))[topics] + rng.normal(size=(5000, 32))
    coverage = learn_detector(documents_of(vectors[:2000]), topics[:2000])
    assert 0.02 < 1 - coverage.fits(vectors[2000:]).mean() < 0.07


def test_no_mean_is_of_one_text_and_a_stock_answer_still_fits():
    rng = np.random.default_rng(0)
    rows = np.r_[np.arange(300), [300] * 50]
    topics = np.r_[np.arange(300) % 3, 3][rows]
    vectors = np.eye(64)[topics] + 0.07 * rng.normal(size=(301, 64))[rows]
    coverage = learn_detector(documents_of(vectors, rows), topics)
    cosines = unit_rows(coverage.centroids.means.astype("f")) @ unit_rows(vectors).T
    assert cosines.max() < 0.97 and coverage.centroids.sizes.min() >= GROUP
    assert coverage.fits(vectors)[300:].all() and coverage.centroids.sizes.sum() == 350


def test_the_summary_stays_bounded(monkeypatch):
    monkeypatch.setattr("rltm_jax.fit.learn_outliers.MAX_GROUPS", most := MAX_GROUPS // 5)
    vectors, topics = np.random.default_rng(0).normal(size=(2000, 8)), np.arange(2000) % 4
    coverage = learn_detector(documents := documents_of(vectors), topics)
    for _ in range(3):
        coverage = extend_detector(coverage, sample_texts(documents, topics), np.ones(2000, bool))
    assert len(coverage.centroids.sizes) <= 1.25 * most and coverage.centroids.sizes.sum() == 8000


def test_no_text_holds_through_an_update(may_run, months, rltm, tmp_path):
    may, june = months["may"], months["june"]
    flags = ["--input", *may.flags, "--out", tmp_path / "a", "--no-text"]
    assert rltm("edit", may_run, *flags)[0] == 0
    assert rltm("update", tmp_path / "a", *june.flags, "--out", tmp_path / "b", "--details")[0] == 0
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not any(text.encode() in written for text in may.texts + june.texts)
    arrays = load_arrays(tmp_path / "b" / "model" / "arrays")
    rows = np.vstack([x for x in arrays.values() if x.shape[1:] == (24,)]).astype("f")
    vectors = np.vstack([may.embeddings, june.embeddings]) - arrays["center"]
    assert (unit_rows(rows) @ unit_rows(vectors).T).max() < 0.995


def test_texts_off_the_subject_fit_no_topic(shared_data):
    read = (shared_data.with_name("inputs") / f"{x}.csv" for x in ("emoji", "offtopic_new"))
    old, new = (pd.read_csv(path, keep_default_na=False) for path in read)
    model = TopicModel(5, seeds=2).fit(old["text"])
    found = model.details(new["text"])
    labels = old["label"].groupby(model.details()["topic"]).agg(lambda x: x.mode()[0])
    assert found["fits"].tolist() == [False] * 6 + [True] * 2
    assert labels[found["topic"][6:]].tolist() == ["billing", "delivery"]
