"""One way to score a text: the kernels, and that every command agrees with `transform`."""

import json

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import encode
from scipy import optimize, special

from rltm_jax import TopicModel
from rltm_jax.clustering.neighbours import find_nearest
from rltm_jax.embedding.prediction import LEAST_WORDS, Predictor
from rltm_jax.inference.kernels import TAIL, Revision, Scoring, proportions_block
from rltm_jax.inference.scorer import LinearScores
from rltm_jax.inference.scoring import score_texts
from rltm_jax.inference.storage import load_model
from rltm_jax.text.weighting import unit_rows


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_proportions_are_the_nearest_point_of_the_simplex(kind):
    scores = (
        np.random.default_rng(0).normal(size=(40, 4)) * np.logspace(-3, 1, 40)[:, None]
    ).round(3)
    scores[0] = 7  # a tie
    found = LinearScores.given(scores.astype(kind)).evaluate(
        np.zeros((40, 24), "f"), as_proportions=True
    )
    for row, shares in zip(scores, found, strict=True):
        edge = optimize.brentq(
            lambda x, row=row: np.maximum(row - x, 0).sum() - 1, -99, 99, xtol=1e-14
        )
        expected = (1 - TAIL) * np.maximum(row - edge, 0) + TAIL * special.softmax(row)
        np.testing.assert_allclose(shares, expected, atol=50 * np.finfo(kind).eps)


def test_proportions_need_no_loop_that_a_gpu_would_wait_in():
    table = np.zeros((9, 9), "f")
    traced = jax.jit(proportions_block).trace(Scoring(table, True, ()), table, table, table)
    assert "while" not in traced.lower(lowering_platforms=("cuda",)).as_text()


def test_an_accelerator_s_kernels_give_what_numpy_s_do(may_run, months, monkeypatch, compilations):
    model, july = load_model(may_run), months["july"]
    texts = [f"{a} {b}" for a, b in zip(july.texts, july.texts[::-1], strict=True)]
    texts, vectors = july.texts + texts, np.vstack([july.embeddings, encode(texts)])
    points = unit_rows(np.random.default_rng(0).normal(size=(1100, 8)).astype("f"))
    compilations.clear()
    on_host, nearest = score_texts(model, texts, vectors), find_nearest(points)
    assert compilations == [] and 0 < on_host.fits.mean() < 1 < on_host.codes.sum(1).max()
    monkeypatch.setattr("rltm_jax.clustering.blocks.on_cpu", lambda: False)
    compiled = score_texts(model, texts, vectors)
    assert "jit(proportions_block)" in compilations
    np.testing.assert_allclose(compiled.proportions, on_host.proportions, atol=1e-5)
    np.testing.assert_array_equal(compiled.fits, on_host.fits)
    np.testing.assert_array_equal(compiled.codes, on_host.codes)
    np.testing.assert_allclose(find_nearest(points)[0], nearest[0], atol=1e-6)


def test_given_embeddings_take_the_place_of_predicted_ones(may_run, months):
    model, july = load_model(may_run), months["july"]
    n_words = len(model.vocabulary)
    by_word = encode(model.vocabulary)
    zeros = np.zeros((n_words, 1), "f")
    predictor = Predictor(np.ones(n_words, "f"), zeros, by_word, by_word[:1], by_word[0] * 0, 1)
    predicting = model.replace(predictor=predictor)
    predicted = score_texts(predicting, july.texts, encoder=encode)
    vectors = july.embeddings[::-1]
    given = score_texts(predicting, july.texts, vectors)
    np.testing.assert_array_equal(
        given.proportions, score_texts(model, july.texts, vectors).proportions
    )
    assert np.abs(given.proportions - predicted.proportions).max() > 0.1
    is_long = np.diff(given.documents.counts.indptr) >= LEAST_WORDS
    np.testing.assert_array_equal(given.fits[is_long], predicted.fits[is_long])


def test_a_revision_matches_brute_force():
    rng = np.random.default_rng(0)
    parents = np.array([[1, 0, 1, 0], [0, 1, 0, 0], [0, 1, 0, 0]], bool)
    rules, scores, vectors = (rng.normal(size=x) for x in ((3, 6), (9, 4), (9, 5)))
    found = LinearScores.given(scores).evaluate(
        vectors, (Revision(parents, np.array([0, 1, 1]), rules),)
    )
    for row, vector, revised in zip(scores, vectors, found, strict=True):
        a, b = rules[1:] @ np.r_[vector / np.linalg.norm(vector), 1]
        expected = [max(row[0], row[2]), row[1] + min(a - b, 0), row[1] + min(b - a, 0)]
        np.testing.assert_allclose(revised, expected, atol=1e-6)


def test_after_any_chain_of_changes_transform_gives_what_documents_csv_says(
    may_run, months, five, rltm, tmp_path
):
    rng, folder = np.random.default_rng(0), may_run
    (tmp_path / "ban.txt").write_text("\n".join(five.topics[0][:3]))
    steps = rng.permutation(["update", "merge", "split", "drop", "ban", "save"])
    steps, answered = np.insert(steps, 2, "teach"), {}
    for number, step in enumerate(steps):
        month, out = months[rng.choice(list(months))], tmp_path / str(number)
        model = TopicModel.load(folder, encoder=encode)
        if step == "save":
            model.save(folder := out)
            continue
        sizes = np.bincount(model.transform(month.texts).argmax(1), minlength=len(model.topics()))
        former = model.topics()["name"]
        a, b = rng.permutation(len(sizes))[:2]
        if step == "teach":
            answered[month.texts[number]] = f"Code {number}"
            (tmp_path / "a.csv").write_text(f"row,code\n{number},Code {number}\n")
        flags = {
            "teach": ["--answers", tmp_path / "a.csv", "--no-text"],
            "update": [],
            "merge": ["--merge", f"{a},{b}"],
            "split": ["--split", sizes.argmax()],
            "drop": ["--drop", a],
            "ban": ["--extra-stop-words", tmp_path / "ban.txt"],
        }[step]
        name = step if step in ("update", "teach") else "edit"
        command = [name, folder] + ["--input"] * (step != "update")
        status, _, message = rltm(*command, *month.flags, *flags, "--details", "--out", out)
        assert status == 0, message
        model, written = (
            TopicModel.load(folder := out, encoder=encode),
            pd.read_csv(out / "documents.csv"),
        )
        np.testing.assert_allclose(
            model.transform(month.texts), written.filter(regex=r"^topic_\d"), atol=1e-6
        )
        details = model.details(month.texts)
        assert all(
            details[x].tolist() == written[x].tolist() for x in details if x != "probability"
        )
        if step == "drop":
            answered = {x: code for x, code in answered.items() if former[a] != code}
        elif step == "merge":  # which may give a code another's name too
            answered = {
                x: code for x, code in answered.items() if code not in former[[a, b]].values
            }
        kept = model.details(list(answered))["name"]
        assert all(map(str.startswith, kept, answered.values()))
        assert (
            model.topics()["size"].tolist()
            == np.bincount(written["topic"], minlength=len(model.topics())).tolist()
        )


def test_another_file_of_as_many_rows_keeps_none_of_the_tallies(may_run, model, months, five):
    fitted = json.loads((may_run / "summary.json").read_text())["documents"]
    assert model.edit(months["may"].texts).fitted_.overview.documents == fitted
    other = [text for text, label in zip(five.texts, five.labels, strict=True) if label < 4][-400:]
    for later in (model.edit(other), model.update(other), model.compare(texts=other)):
        assert later.fitted_.overview.documents == {"read": 400, "blank": 0}
