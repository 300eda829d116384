"""What an audit stores, what it outlasts, and how it allows for blanks."""

import numpy as np
import pytest
from helpers import encode

from rltm_jax.inference.answers import CodedSample, audited_codes
from rltm_jax.inference.assignment import Assignment, DistinctTexts
from rltm_jax.inference.scoring import score_texts
from rltm_jax.inference.storage import load_model, save_model
from rltm_jax.readers.answer_files import read_answers
from rltm_jax.revise import audit as auditing
from rltm_jax.revise.audit import audit_figures, audit_model
from rltm_jax.revise.edit import edit_model
from rltm_jax.revise.given_codes import answer_tables
from rltm_jax.revise.questions import choose_questions
from rltm_jax.revise.teach import teach_model
from rltm_jax.revise.update import update_model


@pytest.fixture(scope="module")
def case(may_run, months):
    """The person gives every fifth text the next topic. The first text has 20 more copies."""
    model = load_model(may_run)
    texts = months["may"].texts + months["may"].texts[:1] * 20
    found = score_texts(model, texts, encoder=encode)
    truth = (found.main_topics + (np.arange(420) % 5 == 1) * (np.arange(420) < 400)) % 4
    rows, _ = choose_questions(model, found, n=100, random=True)
    return model, found, truth, rows


def audit(model, found, codes):
    return audit_model(model, found, read_answers(codes, found.texts))


@pytest.fixture(scope="module")
def audited(case):
    model, found, truth, rows = case
    return audit(model, found, {row: truth[row] for row in rows})


def test_the_sample_is_stored_without_text_and_found_in_any_order(case, audited, tmp_path):
    _, found, truth, rows = case
    save_model(audited.renamed({0: "Fees"}), tmp_path / "a")
    assert found.texts[rows[0]] not in (tmp_path / "a" / "model.json").read_text()
    model = load_model(tmp_path / "a")
    backwards = score_texts(model, found.texts[::-1], encoder=encode, judge=False)
    coded = audited_codes(model.answers, backwards)
    assert 0 in rows and sorted(419 - coded.rows) == sorted([*rows, *range(400, 420)])
    np.testing.assert_array_equal(coded.codes, np.eye(4)[truth[::-1][coded.rows]])
    chances = coded.chances[::-1]
    assert chances[:400].sum() == pytest.approx(100)
    assert chances[0] == chances[419] == pytest.approx(1 - (1 - chances[1]) ** 21)
    others = score_texts(model, found.texts[1:300], encoder=encode, judge=False)
    assert audited_codes(model.answers, others) is None


def test_a_merge_gives_the_audit_of_the_merged_codes(case, audited):
    model, found, truth, rows = case
    merged, after = edit_model(audited, found, merge=[1, 2])
    codes = {row: [0, 1, 1, 2][truth[row]] for row in rows}
    fresh = audit(*edit_model(model, found, merge=[1, 2]), codes)
    assert merged.overview.audit == fresh.overview.audit
    assert merged.answers.sample == fresh.answers.sample
    assert merged.overview.audit["accuracy"][0] > audited.overview.audit["accuracy"][0]
    assert audited_codes(merged.answers, after).codes.shape[1] == 3


def test_an_audit_goes_only_when_texts_may_change_their_code(case, audited):
    _, found, _, rows = case
    for edit in ({}, {"ban": audited.topics[0].words[:2]}):
        later, _ = edit_model(audited, found, **edit)
        assert later.overview.audit == audited.overview.audit
        assert later.answers.sample == audited.answers.sample
    for later, _ in (
        edit_model(audited, found, drop=0),
        update_model(audited, found.texts, encoder=encode),
        teach_model(audited, found, read_answers({rows[0]: 1}, found.texts)),
    ):
        assert later.overview.audit is None and later.answers.sample is None


def test_stored_answers_come_back_as_tables_for_other_rows(case, audited):
    model, found, _, _ = case
    texts = found.texts[::-1]
    backwards = score_texts(model, texts, encoder=encode)
    taught, sampled = answer_tables(audited, texts)
    assert taught.empty
    assert audit(model, backwards, sampled).answers.sample == audited.answers.sample
    later, _ = teach_model(model, found, read_answers({3: "Billing", 9: "Fraud"}, found.texts))
    taught, _ = answer_tables(later, found.texts[5:])
    assert taught["row"].fillna(-1).tolist() == [4, -1]
    assert taught[["text", "code"]].values.tolist() == [
        [found.texts[9], "Fraud"],
        [found.texts[3], "Billing"],
    ]


def test_blanks_widen_the_intervals_unless_the_person_just_stopped(case):
    model, found, truth, rows = case
    first = {row: truth[row] for row in rows[:60]}
    alone = audit(model, found, first).overview.audit
    assert audit(model, found, first | dict.fromkeys(rows[60:])).overview.audit == alone

    is_hard = truth != found.main_topics
    later = audit(model, found, {row: None if is_hard[row] else truth[row] for row in rows})
    figures = later.overview.audit
    assert figures["n_blank"] == np.trim_zeros(~is_hard[rows], "b").tolist().count(False) > 10
    assert figures["accuracy"][0] == 1 and figures["accuracy"][1] < 1 - is_hard.mean()


@pytest.mark.parametrize("trouble", ["blanks", "weights"])
def test_intervals_hold_under_telling_blanks_and_skewed_weights(trouble, monkeypatch):
    monkeypatch.setattr(auditing, "DRAWS", 500)
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 1000, p=[0.5, 0.3, 0.2])
    guesses = np.where(rng.random(1000) < 0.5, truth, rng.integers(3, size=1000))
    texts = [f"text {row}" for row in range(1000)]
    found = Assignment(np.eye(3)[guesses], texts, codes=np.eye(3, dtype=bool)[guesses])
    found = found._replace(distinct=DistinctTexts(texts, found.is_blank))
    digests = list(found.copies)
    weights = rng.lognormal(truth / 2, 1) if trouble == "weights" else np.ones(1000)
    shares = np.bincount(truth, weights) / weights.sum()
    held = []
    for _ in range(200):
        rows = rng.permutation(1000)[:150].tolist()
        is_blank = (truth == 2) & (rng.random(1000) < 0.8) & (trouble == "blanks")
        codes = {digests[row]: [] if is_blank[row] else [truth[row]] for row in rows}
        figures = audit_figures(
            CodedSample("", codes, dict.fromkeys(codes, 0.15)), found, None, weights
        )
        held.append((figures["low"] <= shares) & (shares <= figures["high"]))
    assert np.mean(held, 0).min() >= 0.93
    np.testing.assert_allclose(figures["counted"], np.bincount(guesses, weights) / weights.sum())
