import itertools
import math
from collections import Counter

import jax
import numpy as np
import pytest
from helpers import brute_npmi
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, stats
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from rltm_jax import InputError, count_cooccurrence, metrics
from rltm_jax.core import metrics as kernels
from rltm_jax.scores import cooccurrence, windows
from rltm_jax.scores.coherence import npmi_from_counts
from rltm_jax.scores.ensembles import Solution, ensemble, score_ensembles, score_runs
from rltm_jax.scores.intervals import mean_interval

LETTERS = list("abcdefgh")
documents = st.lists(st.lists(st.sampled_from(LETTERS[:7]), max_size=14), min_size=1, max_size=8)
rankings = st.permutations(LETTERS).map(lambda words: words[:5])
topic_sets = st.lists(rankings, min_size=3, max_size=3)


@given(documents.filter(any), topic_sets, st.none() | st.integers(2, 9), st.booleans())
def test_npmi_matches_brute_force(texts, topics, window, strict):
    size = window or 99
    units = [t[i : i + size] for t in texts if t for i in range(max(len(t) - size + 1, 1))]
    found = metrics.npmi(topics, texts, window=window, strict=strict)
    np.testing.assert_allclose(found, [brute_npmi(t, units, -strict) for t in topics], atol=1e-9)


@pytest.mark.parametrize("window", [None, 4])
def test_npmi_is_the_same_in_strips_and_blocks(monkeypatch, window):
    texts = np.random.default_rng(0).choice(LETTERS, (30, 9)).tolist()
    whole = metrics.npmi([LETTERS[:5], LETTERS[3:]], texts, window=window)
    monkeypatch.setattr(cooccurrence, "STRIP", 3)
    monkeypatch.setattr(windows, "TABLE_CELLS", 7)
    np.testing.assert_allclose(
        metrics.npmi([LETTERS[:5], LETTERS[3:]], texts, window=window), whole
    )


@given(documents.filter(lambda texts: texts[0]), topic_sets)
def test_npmi_in_some_rows_of_counts_matches_brute_force(texts, topics):
    counts = sparse.csr_array([[text.count(word) for word in LETTERS] for text in texts])
    topics = [topic[: 2 + k] for k, topic in enumerate(topics)]
    ids = [[LETTERS.index(word) for word in topic] for topic in [*topics, "a", ""]]
    found = npmi_from_counts(ids, counts, np.arange(0, len(texts), 2))
    units = [text for text in texts[::2] if text]
    expected = [[*(brute_npmi(t, units, never) for t in topics), 0, 0] for never in (0, -1)]
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert npmi_from_counts([[], []], counts).tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("name", "window"), [("c_npmi", 10), ("c_npmi", 1000), ("c_v", 3), ("c_v", 110)]
)
def test_coherence_matches_gensim(name, window):
    from gensim.corpora import Dictionary
    from gensim.models import CoherenceModel

    rng, words = np.random.default_rng(0), [f"w{i}" for i in range(200)]
    # No word twice in a text: gensim loses a word from a window when its first copy slides out.
    texts = [rng.permutation(words)[: rng.integers(3, 150)].tolist() for _ in range(60)]
    texts += [rng.permutation(part).tolist() for part in (words[:15], words[190:]) * 15]
    topics = [words[:10], words[5:15], words[190:]]
    theirs = CoherenceModel(
        topics=topics,
        texts=texts,
        dictionary=Dictionary(texts),
        coherence=name,
        window_size=window,
        processes=1,
    ).get_coherence_per_topic()
    if name == "c_v":
        np.testing.assert_allclose(metrics.c_v(topics, texts, window=window), theirs, atol=1e-6)
    else:
        np.testing.assert_allclose(metrics.npmi(topics, texts, window=window), theirs, atol=1e-8)


@pytest.mark.parametrize("density", [0.01, 0.2, 1.0])
def test_jitted_kernels_match_brute_force(density):
    rng = np.random.default_rng(0)
    counts, beta = rng.random((60, 600)) < density, rng.normal(size=(6, 600)).astype("f")
    beta[1] += 3 * beta[0]
    found = jax.jit(kernels.topic_metrics)(beta, count_cooccurrence(sparse.csr_array(3 * counts)))
    topics, texts = np.argsort(-beta)[:, :10], [np.flatnonzero(row) for row in counts]
    for name, never in (("npmi", 0), ("npmi_strict", -1)):
        expected = np.mean([brute_npmi(topic, texts, never) for topic in topics])
        assert found[name] == pytest.approx(expected, abs=1e-5)
    assert (
        found["diversity"] == pytest.approx(len(set(topics.flat)) / 60) and found["diversity"] < 1
    )


@given(topic_sets)
def test_inverse_rbo_matches_webbers_equation_23(topics):
    def rbo(a, b):
        shares = [len(set(a[:d]) & set(b[:d])) / d * 0.9**d for d in range(1, 6)]
        return shares[-1] + 0.1 / 0.9 * sum(shares)

    expected = 1 - np.mean([rbo(a, b) for a, b in itertools.combinations(topics, 2)])
    assert metrics.inverse_rbo(topics) == pytest.approx(expected)


def test_inverse_rbo_matches_the_rbo_package():
    rbo = pytest.importorskip("rbo", reason="needs `pip install --no-deps rbo`: it pins NumPy 1")
    topics = np.random.default_rng(0).random((8, 25)).argsort(1)[:, :10].tolist()
    pairs = itertools.combinations(topics, 2)
    expected = 1 - np.mean([rbo.RankingSimilarity(a, b).rbo_ext(p=0.9) for a, b in pairs])
    assert metrics.inverse_rbo(topics) == pytest.approx(expected)


def best_matching(first, second, weights):
    def distance(a, b):
        return 1 - sum(w * len(set(a[:d]) & set(b[:d])) / d for d, w in enumerate(weights, 1))

    return min(
        np.mean(list(map(distance, first, order))) for order in itertools.permutations(second)
    )


@given(st.lists(topic_sets, min_size=2, max_size=3))
def test_instability_matches_brute_force(runs):
    pairs = itertools.combinations(runs, 2)
    expected = np.mean([best_matching(a, b, [0.2] * 5) for a, b in pairs])
    assert metrics.instability(runs) == pytest.approx(expected, abs=1e-12)


def test_document_instability_matches_brute_force():
    first, second = np.random.default_rng(0).dirichlet(np.ones(3), (2, 31))
    lists = [np.argsort(-run.T)[:, :10] for run in (first, second)]
    expected = best_matching(*lists, 0.1 * 0.9 ** np.arange(10))
    assert metrics.document_instability([first, second]) == pytest.approx(expected)


def test_alignment_matches_its_definitions():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 80)
    topics = np.where(rng.random(80) < 0.6, labels, rng.integers(0, 5, 80))
    found = metrics.alignment([*topics, None, 2], [*labels, 1, float("nan")])
    cells, rows, columns = (Counter(x) for x in (zip(topics, labels, strict=True), topics, labels))
    both, by_topic, by_label = (
        sum(math.comb(n, 2) for n in c.values()) for c in (cells, rows, columns)
    )
    chance = by_topic * by_label / math.comb(80, 2)
    joint, of_topics, of_labels = (stats.entropy(list(c.values())) for c in (cells, rows, columns))
    assert found["ari"] == pytest.approx((both - chance) / ((by_topic + by_label) / 2 - chance))
    assert found["nmi"] == pytest.approx(2 - 2 * joint / (of_topics + of_labels))
    assert found["purity"] == sum(max(cells[k, c] for c in columns) for k in rows) / 80
    assert found["inverse_purity"] == sum(max(cells[k, c] for k in rows) for c in columns) / 80
    assert (found["compared"], found["left_out"]) == (80, 2)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=12))
def test_alignment_matches_scikit_learn_also_for_one_group_or_lone_texts(pairs):
    topics, labels = zip(*pairs, strict=True)
    found = metrics.alignment(topics, labels)
    assert found["ari"] == pytest.approx(adjusted_rand_score(labels, topics), abs=1e-9)
    assert found["nmi"] == pytest.approx(normalized_mutual_info_score(labels, topics), abs=1e-9)


def test_vector_coherence_leaves_unknown_words_out():
    vectors = {"a": [2, 0], "b": [0, 3], "c": [1, 1]}
    assert metrics.vector_coherence([list("abcz"), list("yz")], vectors) == pytest.approx(
        2**0.5 / 3
    )


def test_intervals_match_scipy():
    values = [0.3, 0.5, 0.45, 0.41]
    mean, half = mean_interval(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.9)
    np.testing.assert_allclose([mean - half, mean + half], expected)


def test_strings_are_not_taken_for_lists_of_letters():
    with pytest.raises(InputError, match="list of words"):
        metrics.npmi(["cat dog"], [["cat"]])
    with pytest.raises(InputError, match="list of words"):
        metrics.npmi([["cat", "dog"]], ["cat dog"])


def test_completion_perplexity_matches_an_optimiser():
    rng = np.random.default_rng(0)
    topic_words = rng.dirichlet(np.full(12, 0.3), 2)
    counts = np.array([rng.multinomial(n, topic_words[n % 2]) for n in (0, 1, 7, 20, 31)])
    logs = []
    for row, drawn in zip(counts, np.random.default_rng(0).binomial(counts, 0.5), strict=True):
        seen, hidden = topic_words.repeat(row - drawn, 1), topic_words.repeat(drawn, 1)

        def loss(x, seen=seen):
            return -np.log([x, 1 - x] @ seen).sum() - np.log([x, 1 - x]).mean()

        share = optimize.minimize_scalar(loss, bounds=(0, 1)).x
        logs += np.log([share, 1 - share] @ hidden).tolist()
    found = metrics.completion_perplexity(topic_words, counts)
    assert found == pytest.approx(np.exp(-np.mean(logs)), rel=1e-4)
    assert np.isnan(metrics.completion_perplexity(topic_words, counts, np.arange(1)))


def test_an_ensemble_undoes_its_runs_orders_and_noise():
    rng = np.random.default_rng(0)
    labels, words = np.arange(300) % 3, np.reshape(list("abcdefghijkl"), (3, 4))
    runs = []
    for number in range(10):
        order = rng.permutation(3)
        shares = np.eye(3)[labels] + 2 * rng.dirichlet(np.ones(3), 300)
        shares[0] = np.nan
        runs.append(Solution([[*words[k], f"stray{number}"] for k in order], shares[:, order] / 3))
    merged = ensemble(runs)
    assert sorted(topic[:4] for topic in merged.topics) == words.tolist()
    assert [merged.topics[k][0] for k in merged.proportions[1:4].argmax(1)] == list("eia")
    assert np.isnan(merged.proportions[0]).all()
    alone, together = score_runs(runs, labels), score_ensembles(runs, labels, 5)
    assert alone["ari"] < 0.8 and together["ari"] > 0.97
