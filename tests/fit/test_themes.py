import json

import jax.numpy as jnp
import numpy as np
import pytest
from helpers import SMALL, encode

from rltm_jax import Batch, InputError, TopicModel
from rltm_jax.fit.known_themes import themes_reward

EXPECTED = {"Billing": "charges, at 10:30", "Café": "food"}


def test_the_command_seeds_named_topics_and_reports_an_absent_one(months, five, rltm, tmp_path):
    may, file, out = months["may"], tmp_path / "themes.txt", tmp_path / "run"
    words = [", ".join(some[:4]) for some in five.topics]
    file.write_text(f"Parking: {words[4]}\nDelivery: {words[2]}\nBilling: {words[0]}\n")
    flags = [*may.flags, "--themes", file, "--seeds", 2, "--out", out]
    flags += [f"--set={name}={value}" for name, value in SMALL.items()]
    status, printed, message = rltm("fit", *flags)
    assert status == 0 and "absent from the texts: Parking" in printed and "words alone" in message
    names = TopicModel.load(out).details(may.texts, may.embeddings)["name"]
    assert ((names == "Delivery") == (may.labels == 2)).mean() > 0.99
    assert ((names == "Billing") == (may.labels == 0)).mean() > 0.99
    assert names.nunique() == 4 and "Parking" not in set(names)
    summary = json.loads((out / "summary.json").read_text())
    assert [theme["absent"] for theme in summary["themes"]] == [True, False, False]
    assert "is absent" in (out / "report.html").read_text()
    file.write_text(f"Billing: {words[0]}\n")
    assert "differ in their themes" in rltm("fit", *flags, "--resume")[2]


def test_a_small_theme_that_a_free_fit_would_pool_gets_its_topic(five):
    rows = np.r_[np.flatnonzero(five.labels < 4)[:380], np.flatnonzero(five.labels == 4)[:20]]
    texts, given = [five.texts[row] for row in rows], {"Rare": " ".join(five.topics[4])}
    model = TopicModel(3, seeds=2, encoder=encode, themes=given).fit(texts)
    assert model.topics()["name"][0] == "Rare"
    assert np.flatnonzero(model.proportions_.argmax(1) == 0).tolist() == list(range(380, 400))


def test_the_reward_matches_numpy():
    rng = np.random.default_rng(0)
    gauges, around = rng.normal(size=(2, 5)).astype("f"), rng.normal(size=(6, 5)).astype("f")
    table = themes_reward(gauges, 4).bind(
        None, Batch(None, None, neighbourhood=jnp.asarray(around))
    )
    expected = np.c_[np.tanh(4 * (around @ gauges.T - 1)), np.zeros((6, 2))]
    np.testing.assert_allclose(table, expected, atol=1e-5)


def test_themes_that_cannot_work_are_refused(toy):
    with pytest.raises(InputError, match="default config"):
        TopicModel(4, config="paper", themes=EXPECTED).fit(toy.texts)
    with pytest.raises(InputError, match="3 themes, and only 2 topics"):
        TopicModel(2, themes=EXPECTED | {"Other": "things"}).fit(toy.texts)
