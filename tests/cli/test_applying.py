"""The commands that apply a model to a file."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import encode

from rltm_jax import InputError


def test_search_cites_ids_and_asks_for_an_encoder(may_run, months, rltm, monkeypatch):
    july = months["july"]
    arguments = ["search", may_run, july.texts[7], "--input", *july.flags, "--top", 2]
    assert "--encoder" in rltm(*arguments)[2]
    monkeypatch.setattr("rltm_jax.topic_model.BaseTopicModel._encoder", lambda _: encode)
    lines = rltm(*arguments)[1].splitlines()
    assert lines[0].startswith("1.00  row 7, id july-007") and lines[1].strip() == july.texts[7]
    assert len(lines) == 4


def test_transform_writes_a_real_workbook_also_from_a_pipe(
    may_run, months, rltm, tmp_path, monkeypatch
):
    file, *flags = months["july"].flags
    rltm("transform", may_run, file, *flags, "--details", "--out", tmp_path / "a.csv")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(file.read_bytes())))
    rltm("transform", may_run, "-", *flags, "--details", "--out", tmp_path / "a.XLSX")
    found = pd.read_excel(tmp_path / "a.XLSX").drop(columns="input_topic")
    expected = pd.read_csv(tmp_path / "a.csv").drop(columns="input_topic")
    pd.testing.assert_frame_equal(found, expected)


def test_a_remembered_text_column_that_is_missing_is_refused(may_run, months, rltm, tmp_path):
    file, *embeddings = months["july"].flags
    edit = ["edit", may_run, "--input", file, *embeddings, "--text-column", "message"]
    assert rltm(*edit, "--out", tmp_path / "run")[0] == 0
    pd.read_csv(file).rename(columns={"message": "reply"}).to_csv(tmp_path / "a.csv", index=False)
    for command, out in (("transform", "b.csv"), ("update", "next")):
        arguments = [command, tmp_path / "run", tmp_path / "a.csv", *embeddings]
        status, _, message = rltm(*arguments, "--out", tmp_path / out)
        assert status == 2 and "'message'" in message and "--text-column" in message


@pytest.fixture
def trial(months, tmp_path):
    """July's texts in an experiment, with weights, households and one age missing."""
    rng = np.random.default_rng(0)
    table = pd.read_csv(months["july"].flags[0], keep_default_na=False)
    is_treated = rng.random(200) < np.where(months["july"].labels == 0, 0.8, 0.3)
    table["arm"] = np.where(is_treated, "treated", "control")
    table["age"] = [None, *rng.integers(18, 80, 199)]
    table["weight"] = rng.uniform(0.5, 2, 200).round(3)
    table["household"] = np.arange(200) // 2
    table.to_csv(tmp_path / "trial.csv", index=False)
    return table


def test_effects_are_weighted_least_squares_in_the_command_and_in_python(
    may_run, model, months, trial, rltm, tmp_path
):
    flags = ["--input", tmp_path / "trial.csv", *months["july"].flags[1:], "--formula", "arm + age"]
    flags += ["--weight-column", "weight", "--cluster-column", "household"]
    files = ["--out", tmp_path / "e.csv", "--plot", tmp_path / "e.png"]
    status, printed, message = rltm("effects", may_run, *flags, *files)
    assert status == 0 and "as fitted" in printed, message
    table = pd.read_csv(tmp_path / "e.csv")
    assert list(table) == ["topic", "name", "term", "estimate", "low", "high", "p", "n"]
    assert set(table["n"]) == {199} and (tmp_path / "e.png").read_bytes().startswith(b"\x89PNG")

    known = trial[1:]
    root = np.sqrt(known["weight"].to_numpy())[:, None]
    design = np.c_[np.ones(199), known["arm"] == "treated", known["age"].astype(float)]
    indicators = np.eye(4)[model.transform(known["message"]).argmax(1)]
    expected = np.linalg.lstsq(root * design, root * indicators)[0]
    found = table[table["term"].str.contains("treated")]["estimate"]
    np.testing.assert_allclose(found, expected[1], atol=1e-6)

    shuffled = trial.sample(frac=1, random_state=0)
    in_python = model.effects(
        "arm + age", shuffled, "weight", trial["household"][::-1], texts=trial["message"]
    )
    np.testing.assert_allclose(in_python[["low", "high"]], table[["low", "high"]], atol=1e-6)
    assert rltm("export", may_run, *flags, "--out", tmp_path / "a.xlsx")[0] == 0
    sheet = pd.read_excel(tmp_path / "a.xlsx", "Effects")
    np.testing.assert_allclose(sheet["estimate"], table["estimate"], atol=1e-6)
    assert "Did you mean 'age'" in rltm("effects", may_run, *flags, "--formula", "agee")[2]


def test_weights_are_remembered_and_give_the_shares(may_run, months, trial, rltm, tmp_path):
    given = [tmp_path / "trial.csv", *months["july"].flags[1:]]
    weighted = ["--weight-column", "weight", "--out", tmp_path / "run"]
    assert rltm("update", may_run, *given, *weighted)[0] == 0
    assert rltm("export", tmp_path / "run", "--input", *given, "--out", tmp_path / "a.xlsx")[0] == 0
    topics = pd.read_csv(tmp_path / "run" / "documents.csv")["topic"]
    expected = trial["weight"].groupby(topics).sum() / trial["weight"].sum()
    np.testing.assert_allclose(pd.read_excel(tmp_path / "a.xlsx", "Topics")["share"], expected)
    trial.assign(weight=-trial["weight"]).to_csv(given[0], index=False)
    assert "negative" in rltm("update", may_run, *given, *weighted, "--overwrite")[2]


def test_an_audit_corrects_the_effects_and_is_weighted(model, months, trial):
    """The person disagrees with the model on the treated texts of one topic."""
    later = model.edit(trial["message"], weights=trial["weight"])
    details = later.details()
    is_wrong = (details["topic"] == 0) & (trial["arm"] == "treated")
    truth = details["name"].mask(is_wrong, "Billing")
    sample = later.ask(n=200, random=True)
    audit = later.audit(codes=sample.assign(code=truth[sample["row"]].tolist())).set_index("name")
    weights = trial["weight"]
    is_billing = truth == "Billing"
    assert audit["share"]["Billing"] == pytest.approx(np.average(is_billing, weights=weights))
    effects = later.effects("arm", trial)
    shares = (weights * is_billing).groupby(trial["arm"]).sum() / weights.groupby(
        trial["arm"]
    ).sum()
    found = effects.query("name == 'Billing' and term != 'Intercept'")["estimate"].item()
    assert found == pytest.approx(shares["treated"] - shares["control"]) and is_wrong.any()
    assert "corrected by the audit" in effects.attrs["note"]


def test_export_from_python(model, months, tmp_path):
    july = months["july"]
    later = model.edit(july.texts, group=july.labels, ids=[f"{n:03}" for n in range(200)])
    later.export(tmp_path / "a.xlsx", columns=pd.DataFrame({"label": july.labels}))
    sheets = pd.read_excel(tmp_path / "a.xlsx", None, dtype=object)
    assert sheets["Texts"].loc[7, ["id", "text"]].tolist() == ["007", july.texts[7]]
    assert "By group" in sheets and "label" in sheets["Texts"]
    with pytest.raises(InputError, match=r"End it with \.xlsx"):
        later.export(tmp_path / "a.csv")
    with pytest.raises(InputError, match="3 rows, and the texts 200"):
        later.export(tmp_path / "b.xlsx", columns={"a": [1, 2, 3]})
