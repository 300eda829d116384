"""What cleaning and terms do to a fitted model, its words and its quotes."""

import numpy as np
from helpers import SMALL, encode
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from rltm_jax import TopicModel
from rltm_jax.fit.ranking import own_words

FOOTER = (
    "Zanzibar Holdings accepts no blame whatever for anything that is said in this private note."
)


def test_a_model_cleans_new_texts_as_it_did_its_own_and_stores_no_text(toy, tmp_path):
    def watched(some):
        assert not any("Zanzibar" in text or "<p>" in text for text in some)
        return encode(some)

    texts = [f"<p>{text}</p>{FOOTER}" if i % 3 else text for i, text in enumerate(toy.texts)]
    texts += ["😀", "<p>https://x.org</p>"]
    model = TopicModel(seeds=2, settings=SMALL, encoder=watched).fit(texts)
    assert adjusted_rand_score(toy.labels, model.proportions_[:400].argmax(1)) == 1
    assert np.isnan(model.proportions_[400:]).all() and model.topics()["size"].sum() == 400
    model.save(tmp_path / "model")
    assert "zanzibar" not in (tmp_path / "model" / "model.json").read_text().lower()
    loaded = TopicModel.load(tmp_path / "model", encoder=watched)
    np.testing.assert_allclose(loaded.transform(texts), model.proportions_, atol=1e-6)


def test_a_topic_shows_only_words_of_its_own():
    vocabulary = ["nothing", "add", "ice cream", "cream", "cone"]
    rows = [[1, 1, 0, 0, 0]] * 5 + [[0, 0, 1, 0, 1]] * 4 + [[0, 0, 0, 1, 1]] * 2
    main_topics = np.array([0] * 6 + [1] * 5)  # with one stray document in the first
    weights = np.tile(np.arange(5.0, 0, -1), (3, 1))
    found = own_words(weights, main_topics, sparse.csr_array(rows), vocabulary)
    assert [ids.tolist() for ids in found] == [[0, 1], [2, 4], [0]]
