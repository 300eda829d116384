"""Long texts' embeddings, predicted from a sample."""

import zlib

import numpy as np
import pytest
from helpers import SMALL, made_up_words
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from rltm_jax import TopicModel, load_config
from rltm_jax.corpus import count_corpus
from rltm_jax.embedded_corpus import with_embeddings
from rltm_jax.embedding import prediction
from rltm_jax.text.weighting import unit_rows

RNG = np.random.default_rng(0)
THEMES = [["".join(RNG.choice(list("bdfgklmnprtv"), 6)) for _ in range(60)] for _ in range(4)]
LABELS = np.arange(600) % 4
LONG = [" ".join(RNG.choice(THEMES[label], 30)) for label in LABELS]
SHORT = [" ".join(theme[:3]) for theme in THEMES]
FOREIGN = " ".join(THEMES[0][:16] + [f"wort{n}" for n in range(200)])
MIXED = [*LONG, *SHORT, FOREIGN, ""]
SMALL_SAMPLES = {"FIRST_SAMPLE": 40, "PER_TOPIC": 5, "LATENT_SIZE": 8, "LEAST_READ": 200}
SMALL_SAMPLES["JUDGING_TOPICS"] = 4


class Encoder:
    """The mean of its words' vectors, drowned in as much noise as is asked."""

    def __init__(self, noise=0.0):
        self.noise, self.seen = noise, []

    def __call__(self, texts):
        def vector(text):
            return np.random.default_rng(zlib.crc32(text.encode())).standard_normal(24)

        self.seen += texts
        means = [np.mean([vector(word) for word in text.split()], axis=0) for text in texts]
        return np.array(means) + self.noise * np.array(list(map(vector, texts)))


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    for name, value in SMALL_SAMPLES.items():
        monkeypatch.setattr(prediction, name, value)


def embedded(texts, encoder, config="default", split=None, **settings):
    config = load_config(config, n_topics=4, **settings)
    return with_embeddings(count_corpus(texts, config, split=split, encoder=encoder), config)


def test_it_is_kernel_ridge_regression_and_its_check_leaves_each_text_out():
    counts, vectors = sparse.csr_array(RNG.poisson(0.15, (30, 50))), RNG.random((30, 6))
    space = prediction._word_space(counts)
    learned = prediction._regress(counts, vectors, *space)
    words, latent = prediction._features(counts, *space)
    is_common = (counts > 0).sum(0) >= 3
    assert not is_common.all() and not learned.predictor.by_word[~is_common].any()
    features = np.hstack([words.toarray()[:, is_common], prediction.LATENT_WEIGHT**0.5 * latent])
    ridge, centred = KernelRidge(prediction.RIDGE), vectors - vectors.mean(0)
    expected = ridge.fit(features, centred).predict(features)
    found = learned.predictor.vectors(counts) - vectors.mean(0)
    np.testing.assert_allclose(unit_rows(found), unit_rows(expected), atol=1e-4)
    left_out = cross_val_predict(ridge, features, centred, cv=LeaveOneOut())
    np.testing.assert_allclose(learned.left_out, left_out, atol=1e-4)


@pytest.fixture(scope="module")
def fitted():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SMALL_SAMPLES.items():
            patch.setattr(prediction, name, value)
        encoder = Encoder()
        return TopicModel(seeds=2, encoder=encoder, settings=SMALL).fit(MIXED), list(encoder.seen)


def test_a_model_embeds_a_sample_and_texts_with_few_known_words(fitted, tmp_path):
    model, seen = fitted
    assert len(seen) == 45 and {*SHORT, FOREIGN} < set(seen)
    assert adjusted_rand_score(LABELS, model.proportions_[:600].argmax(1)) == 1
    assert model.details(MIXED).equals(model.details())
    model.save(tmp_path / "model")
    encoder = Encoder()
    loaded = TopicModel.load(tmp_path / "model", encoder=encoder)
    np.testing.assert_allclose(loaded.transform(MIXED), model.proportions_, atol=1e-6)
    assert encoder.seen == [*SHORT, FOREIGN]
    np.testing.assert_allclose(loaded.transform(MIXED[7:8]), model.proportions_[7:8], atol=1e-6)


def test_given_embeddings_of_long_texts_are_not_predicted(fitted):
    model, _ = fitted
    found = model.transform(LONG[:4], Encoder()(LONG[:4][::-1]))
    assert np.abs(found - model.proportions_[:4]).max() > 0.1


def test_a_long_text_of_another_subject_fits_no_topic(fitted):
    strange = " ".join(THEMES[0][:20] + [f"wort{n}" for n in range(300, 330)])
    usual = " ".join(THEMES[0][:25])
    assert fitted[0].details([strange, usual])["fits"].tolist() == [False, True]


def test_held_out_rows_do_not_shape_the_predictor():
    others = [f"{text} {FOREIGN[-150:]}" for text in LONG[:300]] + [FOREIGN] * 900
    split = ["train"] * 600 + ["test", "validation"] * 600
    alone, beside = embedded(LONG, Encoder()), embedded(LONG + others, Encoder(), split=split)
    for found, expected in zip(beside.predictor, alone.predictor, strict=True):
        np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(beside.embeddings[:600], alone.embeddings, atol=1e-6)


def test_only_a_sampled_texts_opening_is_embedded():
    encoder, texts = Encoder(), [f"{a} {b}" for a, b in zip(LONG[4:], LONG, strict=False)]
    assert embedded(texts, encoder).predictor is not None
    for opening in encoder.seen:
        assert len(opening) < 300 and any(text.startswith(f"{opening} ") for text in texts)


def test_a_poor_prediction_gets_a_larger_sample_and_then_gives_way(monkeypatch):
    sizes, regressed = [], prediction._regress
    monkeypatch.setattr(prediction, "_regress", lambda *x: sizes.append(len(x[1])) or regressed(*x))
    encoder = Encoder(noise=3)
    corpus = embedded(LONG, encoder)
    assert sizes == [40, 80, 160] and corpus.predictor is None
    np.testing.assert_allclose(corpus.embeddings, encoder(LONG), atol=1e-5)


@pytest.mark.parametrize(
    ("texts", "settings"),
    [
        (LONG, {"embed_all": True}),
        (LONG, {"config": "paper"}),
        (LONG[:70], {}),
        ([text[:40] for text in LONG], {}),
        ([text[:174] for text in LONG], {}),
    ],
    ids=["asked", "paper", "few", "short", "medium"],
)
def test_every_text_is_embedded(texts, settings):
    encoder = Encoder()
    assert embedded(texts, encoder, **settings).predictor is None
    assert len(encoder.seen) == len(set(texts))


def test_a_prediction_is_judged_by_the_topics_that_it_keeps_and_not_by_its_cosine():
    rng = np.random.default_rng(0)
    topics = np.eye(24)[np.arange(400) % 4]
    own = np.hstack([np.zeros((400, 4)), rng.normal(size=(400, 20))])
    real = topics + 0.2 * own
    wrong_topics = topics[rng.permutation(400)] + 0.6 * own
    noisy = topics + 0.2 * own[rng.permutation(400)]
    cosines = [(unit_rows(x) * unit_rows(real)).sum(1).mean() for x in (wrong_topics, noisy)]
    assert cosines[0] > cosines[1]
    kept = [prediction._kept_together(real, x) for x in (wrong_topics, noisy)]
    assert kept[0] < prediction.GOOD < kept[1]


def test_an_accelerator_embeds_every_text(monkeypatch):
    monkeypatch.setattr("rltm_jax.embedded_corpus.on_cpu", lambda: False)
    assert embedded(LONG, Encoder()).predictor is None


def test_many_whole_documents_are_read_by_all_their_words(tmp_path):
    """Their openings are all alike, and a word of one of them is a secret."""
    rng = np.random.default_rng(0)
    openings = [" ".join(rng.choice(made_up_words(20), 250)) for _ in range(400)]
    texts = [" ".join([x, *rng.choice(THEMES[n % 4], 450)]) for n, x in enumerate(openings)]
    texts[:2] = [f"{text} secret" for text in texts[:2]]
    encoder = Encoder()
    model = TopicModel(encoder=encoder, settings=SMALL).fit(texts)
    assert adjusted_rand_score(LABELS[:400], model.proportions_.argmax(1)) == 1
    assert max(map(len, encoder.seen)) < 20 and "secret" not in encoder.seen
    vectors = model._held.documents.embeddings
    expected = Encoder()(texts[2:])
    cosines = unit_rows(vectors[2:] - vectors.mean(0)) * unit_rows(expected - expected.mean(0))
    assert cosines.sum(1).min() > 0.99
    model.save(tmp_path / "model")
    again = TopicModel.load(tmp_path / "model", encoder=encoder).transform(texts[:9])
    np.testing.assert_allclose(again, model.proportions_[:9], atol=1e-6)
