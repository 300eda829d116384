"""The neighbour graph, the tree of merges, and the choice among divisions."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial import distance
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import cosine_similarity

from rltm_jax.clustering.graph import Graph, build_graph
from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.merge_tree import UNLINKED, Linkage, cut, merge_clusters
from rltm_jax.clustering.neighbours import NEAREST, find_nearest_alike, project
from rltm_jax.text.weighting import unit_rows


@settings(max_examples=12)
@given(st.integers(1, 1024), st.integers(1, 9), st.integers(0, 99))
def test_the_search_finds_the_nearest_of_the_same_label(n_points, n_labels, seed):
    rng = np.random.default_rng(seed)
    points, labels = (
        unit_rows(project(rng.normal(size=(n_points, 8)))),
        rng.integers(n_labels, size=n_points),
    )
    is_other = (labels[:, None] == labels) & ~np.eye(n_points, dtype=bool)
    table = np.pad(
        np.where(is_other, points @ points.T, -np.inf), (0, NEAREST), constant_values=-np.inf
    )
    cosines, rows = find_nearest_alike(points, labels)
    np.testing.assert_allclose(cosines, -np.sort(-table[:n_points])[:, :NEAREST], atol=1e-5)
    is_found = np.isfinite(cosines)
    np.testing.assert_allclose(
        np.take_along_axis(table[:n_points], rows, 1)[is_found], cosines[is_found], atol=1e-5
    )


def test_the_projection_is_the_leading_singular_vectors():
    vectors = np.random.default_rng(0).normal(size=(1500, 140)) * np.linspace(0.2, 3, 140)
    left, values, _ = np.linalg.svd(vectors, full_matrices=False)
    found, expected = project(vectors)[:50], (left * values)[:50, :128]
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=0.02)


@pytest.mark.parametrize(("shape", "hops"), [((), 1), ((200,), 3)])
def test_a_walk_is_a_power_of_the_transition_matrix(shape, hops):
    rng = np.random.default_rng(0)
    links = rng.random((700, 700)) * (rng.random((700, 700)) < 0.01)
    links[3], links[5] = 1, 0  # a hub, and a node without links
    values = rng.normal(size=(700, *shape))
    step = links / np.maximum(links.sum(1, keepdims=True), 1e-9)
    expected = np.linalg.matrix_power(step, hops) @ values
    found = Graph(sparse.csr_array(links), None, None).walk(values, hops)
    np.testing.assert_allclose(found, expected, atol=1e-5)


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
    found = build_graph(points, sparse.csr_array(present)).links.toarray()
    np.testing.assert_allclose(found, expected + expected.T, atol=1e-6)


@pytest.mark.parametrize("linkage", [Linkage(1), Linkage(0.25, 0.5), Linkage(0, 1, 20)], ids=str)
def test_each_merge_is_the_cheapest(linkage):
    rng = np.random.default_rng(0)
    sums, sizes, flows = rng.normal(size=(12, 5)), rng.integers(1, 50, 12), rng.random((12, 12))
    flows += flows.T
    tree, groups = merge_clusters(sums, sizes, linkage, flows), np.arange(12)

    def cost(pair):
        a, b = (groups == x for x in pair)
        between = flows[a][:, b].sum()
        joined = between / flows[a].sum() + between / flows[b].sum() + UNLINKED
        size = 1 / (1 / sizes[a].sum() + 1 / sizes[b].sum())
        apart = distance.cosine(sums[a].sum(0), sums[b].sum(0))
        can_wait = min(sizes[a].sum(), sizes[b].sum()) >= linkage.least
        return can_wait, apart * size**linkage.size / joined**linkage.links

    for n_groups in range(11, 1, -1):
        kept, gone = min(itertools.combinations(set(groups), 2), key=cost)
        groups[groups == gone] = kept
        assert adjusted_rand_score(groups, cut(tree, n_groups)) == 1


def test_kmeans_finds_separate_clusters_and_survives_too_few_points():
    truth, rng = np.arange(300) % 6, np.random.default_rng(0)
    points = unit_rows(project(np.eye(6)[truth] + 0.1 * rng.random((300, 6))))
    assert adjusted_rand_score(truth, find_clusters(points, 6, rng)) == 1
    assert adjusted_rand_score([0, 1, 0], find_clusters(points[[0, 1, 0]], 6, rng)) == 1
