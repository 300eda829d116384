"""The neighbour graph, the tree of merges, and the choice among divisions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity

from rltm_jax import load_config, make_corpus
from rltm_jax.clustering.kmeans import Linkage, cut, kmeans, merges
from rltm_jax.clustering.neighbours import graph_of, largest, link
from rltm_jax.clustering.partitions import PRIOR_WORDS, Partitioner
from rltm_jax.embedding.scaling import unit_rows


@given(st.integers(1, 9), st.integers(9, 700), st.integers(0, 99))
def test_the_grouped_search_finds_the_largest(n, width, seed):
    values = np.random.default_rng(seed).normal(size=(3, width))
    assert (np.sort(largest(values, n)) == np.sort(np.argsort(values)[:, -n:])).all()


def test_the_graph_matches_brute_force():
    rng = np.random.default_rng(0)
    points, present = unit_rows(rng.normal(size=(300, 8))), 1.0 * (rng.random((300, 40)) < 0.2)
    cosines = points @ points.T - 9 * np.eye(300)
    by_words = cosine_similarity(TfidfTransformer(smooth_idf=False).fit_transform(present))
    expected = np.zeros((300, 300))
    for row in range(300):
        near = sorted(
            np.argsort(-cosines[row])[:50], key=(-cosines - by_words / 2)[row].__getitem__
        )
        expected[row, near[:15]] = np.exp(-np.arange(15) / 7.5)
    found = link(points, sparse.csr_array(present)).toarray()
    np.testing.assert_allclose(found, expected + expected.T, atol=1e-6)


def test_a_search_by_cells_finds_nearly_all_links(monkeypatch):
    rng = np.random.default_rng(0)
    points = unit_rows(
        rng.normal(size=(30, 12))[np.arange(3000) % 30] + rng.normal(size=(3000, 12))
    )
    present = sparse.csr_array(1.0 * (rng.random((3000, 40)) < 0.2))
    exact = link(points, present)
    monkeypatch.setattr("rltm_jax.clustering.neighbours.SEARCHED_WHOLE", 1000)
    found = link(points, present)
    assert 0.95 < exact.multiply(found.sign()).sum() / exact.sum() < 1
    assert not found.diagonal().any()


@pytest.mark.parametrize(("size", "method"), [(1, "ward"), (0, "centroid")])
def test_merges_agree_with_scipys_linkages(size, method):
    points, leaves = np.random.default_rng(0).normal(size=(40, 5)), np.arange(40)
    tree, groups = list(merges(points, leaves, Linkage(size, euclidean=True))), leaves.copy()
    for step, (a, b, *_) in enumerate(hierarchy.linkage(points, method)):
        groups[np.isin(groups, (a, b))] = 40 + step
        assert adjusted_rand_score(groups, cut(tree, leaves, 39 - step)) == 1


def test_kmeans_finds_separate_clusters_in_dense_and_sparse_points():
    truth = np.arange(300) % 6
    points = unit_rows(np.eye(6)[truth] + 0.1 * np.random.default_rng(0).random((300, 6))).astype(
        "f"
    )
    for given_points in (points, sparse.csr_array(points)):
        assert adjusted_rand_score(truth, kmeans(given_points, 6, np.random.default_rng(0))) == 1


def test_the_word_gain_leaves_each_document_out(toy):
    corpus = make_corpus(toy.texts, load_config(n_topics=4), embeddings=toy.embeddings)
    graph = graph_of(corpus, 150)
    present, labels = graph.present.toarray(), toy.labels[graph.rows]
    assert len(present) == 150
    rates, gains = present.sum(0) / present.sum(), []
    for row, words in enumerate(present > 0):
        others = present[labels == labels[row]].sum(0) - words
        own = (others + PRIOR_WORDS * rates) / (others.sum() + PRIOR_WORDS)
        gains.append(np.log(own[words] / rates[words]).sum() / np.sqrt(words.sum()))
    partitioner = Partitioner(graph)
    assert partitioner.word_gain(labels) == pytest.approx(np.mean(gains), rel=1e-3)
    assert partitioner.word_gain(np.arange(150) % 4) < 0 < np.mean(gains)
