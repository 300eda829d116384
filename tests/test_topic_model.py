import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, encode
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

from rltm_jax import InputError, TopicModel

STORED = Path(__file__).with_name("stored")


def small(**options):
    return TopicModel(seeds=2, settings=SMALL, **options)


@pytest.fixture(scope="module")
def model(toy_model):
    return toy_model


def test_the_default_recovers_planted_topics_with_full_support(model, toy):
    table = model.topics()
    assert adjusted_rand_score(toy.labels, model.proportions_.argmax(1)) > 0.98
    assert all(any(set(words) <= set(topic) for words in table["words"]) for topic in toy.topics)
    assert (table["support"] == 1).all() and not table["weak"].any()
    assert table["size"].sum() == 400 and table["share"].is_monotonic_decreasing


def test_noise_is_marked_weak(toy):
    rng = np.random.default_rng(0)
    words = rng.permutation(" ".join(toy.texts).split()).reshape(400, -1)
    model = small().fit(list(map(" ".join, words)), embeddings=rng.normal(size=(400, 24)))
    assert model.topics()["weak"].all()


def test_a_mixed_document_reads_as_mixed(model, toy):
    first, second = toy.topics[:2]
    draws = [(first[n:] + first[:n], second[n:] + second[:n]) for n in range(15)]
    texts = [(a[:12], b[:12], a[:6] + b[:6], a[:9] + b[:3]) for a, b in draws]
    found = np.mean([model.transform(list(map(" ".join, some))) for some in texts], axis=0)
    a, b = found[:2].argmax(1)
    assert found[0, a] > 0.9 and 0.3 < found[2, a] < 0.7 and 0.3 < found[2, b] < 0.7
    assert found[2, a] < found[3, a] < found[0, a] and found[3, b] > 0.1


def test_a_document_alone_and_in_a_batch(model, toy):
    np.testing.assert_allclose(model.transform(toy.texts), model.proportions_, atol=1e-12)
    np.testing.assert_allclose(
        model.transform(toy.texts[7:8])[0], model.proportions_[7], atol=1e-12
    )
    assert model.transform([]).shape == (0, 4)


def test_blanks_keep_their_rows_and_wordless_texts_get_a_topic(model, toy):
    texts = pd.Series(
        [None, "the and", np.nan, " ", toy.topics[0][0], pd.NA], index=[9, 3, 3, 1, 0, 5]
    )
    embeddings = toy.embeddings[:6].copy()
    embeddings[0] = np.nan
    found = model.transform(texts, embeddings)
    assert np.isnan(found).all(1).tolist() == [True, False, True, True, False, True]
    assert found[1].argmax() == model.proportions_[1].argmax()
    np.testing.assert_allclose(found[[1, 4]].sum(1), 1)


def test_a_stock_answer_takes_one_topic(toy):
    kept = np.flatnonzero(toy.labels < 3)[:250]
    texts = [toy.texts[row] for row in kept] + [
        "nothing was wrong",
        "Nothing was wrong.",
        "nothing was wrong!",
    ] * 50
    model = small(encoder=lambda some: encode([text.strip(".!") for text in some])).fit(texts)
    topics = model.proportions_.argmax(1)
    assert adjusted_rand_score([*toy.labels[kept], *[9] * 150], topics) > 0.95
    assert sum("nothing" in words for words in model.topics()["words"]) == 1
    assert (model.typical_documents(10)["row"] >= 250).sum() == 1


def test_scikit_learn(model, toy):
    twin = clone(model)
    assert twin.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        twin.transform(["text"])
    texts = pd.Series(toy.texts, index=np.arange(400)[::-1] + 7)
    pipeline = make_pipeline(twin, LogisticRegression()).set_output(transform="pandas")
    assert pipeline.fit(texts, toy.labels).score(texts, toy.labels) > 0.98
    frame = twin.transform(texts=texts)
    assert list(frame) == [f"topic_{k}" for k in range(4)] and frame.index.equals(texts.index)
    np.testing.assert_array_equal(frame, model.proportions_)
    other = small(seed=1).fit_transform(np.array(toy.texts), embeddings=toy.embeddings)
    assert not np.allclose(other, model.proportions_)


def test_the_policys_own_theta(model, toy):
    theta = model.policy_theta(toy.texts)
    assert (theta > 0).all() and adjusted_rand_score(toy.labels, theta.argmax(1)) > 0.7


def test_wrong_inputs_are_refused(model, toy):
    with pytest.raises(InputError, match="one string"):
        model.transform("a text")
    with pytest.raises(InputError, match=r"7 wide.*24 wide"):
        model.transform(["a text"], np.ones((1, 7)))
    with pytest.raises(InputError, match="no topic 4"):
        model.rename({4: "x"})


def test_a_saved_model_gives_the_same_in_a_new_process(model, toy, tmp_path):
    model.save(tmp_path / "m")
    TopicModel.load(tmp_path / "m").rename({1: "Billing"}).save(tmp_path / "m")
    (tmp_path / "in.json").write_text(json.dumps([toy.texts, toy.embeddings.tolist()]))
    script = "import json, rltm_jax; m = rltm_jax.TopicModel.load('m'); "
    script += (
        "print(json.dumps([m.topics().name[1], m.transform(*json.load(open('in.json'))).tolist()]))"
    )
    name, found = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    assert name == "Billing" and found == model.proportions_.tolist()
    with pytest.raises(InputError, match="not just a saved model"):
        model.save(tmp_path)


def test_the_stored_model_of_format_1_opens():
    model = TopicModel.load(STORED / "model-1", encoder=encode)
    expected = json.loads((STORED / "model-1.json").read_text())
    np.testing.assert_allclose(
        model.transform(expected["texts"]), expected["proportions"], atol=1e-6
    )
    np.testing.assert_allclose(model.policy_theta(expected["texts"]), expected["theta"], rtol=1e-4)
    assert model.topics()["words"].tolist() == expected["words"]


@pytest.mark.parametrize(
    ("pattern", "change", "cause"),
    [
        (
            "model.json",
            lambda x: x.replace(b'"format_version": 1', b'"format_version": 9'),
            "newer",
        ),
        ("model.json", lambda x: x[:-99], "damaged"),
        ("model.json", lambda x: x.replace(b'"word_gap": ', b'"word_gap": -'), "damaged"),
        ("arrays/**/d/*", lambda x: x[: len(x) // 2], "damaged"),
        ("arrays/**/d/*", lambda x: x[:900] + bytes(50) + x[950:], "damaged"),
    ],
)
def test_a_damaged_or_newer_model_gets_a_message(pattern, change, cause, tmp_path):
    shutil.copytree(STORED / "model-1", tmp_path / "m")
    for path in (tmp_path / "m").glob(pattern):
        path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        TopicModel.load(tmp_path / "m")


@pytest.mark.slow
def test_a_model_fitted_in_english_assigns_german_and_russian(tmp_path):
    subjects = [
        ["football", "goalkeeper", "stadium", "referee", "tournament", "striker"],
        ["soup", "onions", "recipe", "oven", "garlic", "butter"],
        ["mortgage", "bank", "interest", "loan", "savings", "credit"],
    ]
    texts = [
        f"We talked about the {a} and the {b}." for s in subjects for a in s for b in s if a != b
    ]
    name = "paraphrase-multilingual-MiniLM-L12-v2"
    model = TopicModel(3, seeds=2, encoder=name).fit(texts)
    german = [
        "Der Schiedsrichter pfiff das Fußballspiel an.",
        "Die Zwiebeln in der Pfanne braten.",
        "Die Zinsen steigen.",
    ]
    russian = ["Судья остановил матч.", "Сварите суп с чесноком.", "Банк выдал кредит."]
    expected = model.proportions_[::30].argmax(1).tolist()
    assert (
        len(set(expected)) == 3
        and model.transform(german + russian).argmax(1).tolist() == expected * 2
    )
    model.save(tmp_path / "m")
    with pytest.raises(InputError, match=f"{name}.*all-MiniLM-L6-v2"):
        TopicModel.load(tmp_path / "m", encoder="all-MiniLM-L6-v2").transform(german)


def test_a_table_of_floats_is_refused_as_y(toy):
    for y in (toy.embeddings, toy.embeddings.tolist(), pd.DataFrame(toy.embeddings)):
        with pytest.raises(InputError, match="embeddings="):
            small().fit(toy.texts, y)


@pytest.fixture
def table(toy):
    """Filtered and shuffled, so that no label is its row's number."""
    rows = {"text": toy.texts, "arm": np.where(toy.labels == 0, "treated", "control")}
    rows |= {"id": [f"r{n}" for n in range(400)], "year": 2020 + toy.labels % 2}
    rows |= {"weight": 1.0 + toy.labels, "label": toy.labels}
    return pd.DataFrame(rows, 3 * np.arange(400)).sample(frac=0.9, random_state=0)


def test_every_series_is_matched_by_its_index(model, table, tmp_path):
    def results(other):
        roles = {"time": other["year"], "group": other[["arm"]], "label": other["label"]}
        roles |= {"ids": other["id"], "weights": other["weight"]}
        vectors = pd.DataFrame(encode(other["text"]), other.index)
        later = model.edit(table["text"], vectors).compare(**roles)
        later.export(tmp_path / "a.xlsx", columns=other)
        sheet = pd.read_excel(tmp_path / "a.xlsx", "Texts")
        tables = [later.topics(), later.breakdown("arm"), later.breakdown(), later.details()]
        effects = [later.effects("arm", other, x) for x in (None, "weight", other["weight"])]
        assert effects[0].equals(effects[1]) and effects[0].equals(effects[2])
        return [*tables, later.typical_documents(), effects[0], sheet]

    expected = results(table)
    assert expected[3].index.equals(table.index)
    for found, table_in_order in zip(results(table.sort_index()), expected, strict=True):
        pd.testing.assert_frame_equal(found, table_in_order)
    renumbered = table.reset_index(drop=True)
    for wrong in ({"group": renumbered["arm"]}, {"columns": renumbered}):
        with pytest.raises(InputError, match="index"):
            model.export(tmp_path / "b.xlsx", table["text"], **wrong)


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_other_libraries_columns_work_with_their_nulls(library, model, toy):
    columns = {"text": [None, *toy.texts[1:]], "site": [*["a", "b"] * 199, "a", None]}
    module = pytest.importorskip(library)
    table = module.table(columns) if library == "pyarrow" else module.DataFrame(columns)
    later = model.edit(table["text"], group=table["site"])
    assert later.details()["topic"].isna().tolist() == [True] + [False] * 399
    assert later.breakdown("group")["group"].unique().tolist() == ["a", "b"]
    assert set(later.effects("site", table)["n"]) == {398}


def test_python_fits_a_partly_coded_and_split_table_into_a_folder(toy, tmp_path):
    texts = pd.Series(toy.texts)
    codes = pd.Series(np.where(toy.labels == 0, "Billing", "Post"))[:20].reindex(texts.index)
    split = pd.Series(["test", *["train"] * 4] * 80)
    given = {"codes": codes[::-1], "split": split[::-1], "out": tmp_path, "keep_topics": False}
    model = small(encoder=encode).fit(texts, **given)
    documents = pd.read_csv(tmp_path / "documents.csv")
    assert documents["name"][:20].tolist() == codes[:20].tolist()
    assert json.loads((tmp_path / "summary.json").read_text())["documents"]["test"] == 80
    resumed = small(encoder=encode).fit(texts, **given, resume=True)
    np.testing.assert_allclose(resumed.proportions_, model.proportions_, atol=1e-6)
    with pytest.raises(InputError, match="differ in their embeddings"):
        small(encoder=lambda some: -encode(some)).fit(texts, **given, resume=True)
    with pytest.raises(InputError, match="overwrite=True"):
        model.write(tmp_path)


def test_a_function_names_topics_from_their_words_and_texts(model):
    model = copy.copy(model).rename({1: "Billing"})
    expected = [f"About {words[0]}" for words in model.topics()["words"]]
    seen = []

    def name(words, texts):
        seen.append(texts)
        return None if len(seen) == 2 else f" About {words[0]}\n"

    assert model.rename(name).topics()["name"].tolist() == [expected[0], "Billing", *expected[2:]]
    assert seen[3] == model.typical_documents(10).query("topic == 3")["text"].tolist()


def test_a_mistake_names_the_argument_in_python_and_the_flag_in_the_command(
    rltm, toy_files, tmp_path
):
    with pytest.raises(InputError, match="fewer topics with `n_topics`"):
        TopicModel(5).fit(["one text"])
    message = rltm("fit", toy_files[0], "--topics", 500, "--out", tmp_path)[2]
    assert "fewer topics with --topics" in message
