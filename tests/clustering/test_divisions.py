"""Dividing a graph, the consensus of divisions, and support."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, jaccard_score

from rltm_jax.clustering.consensus import find_consensus
from rltm_jax.clustering.divisions import divide, halves
from rltm_jax.clustering.graph import build_graph
from rltm_jax.clustering.support import WEAK, chance_of_return, find_support
from rltm_jax.text.weighting import latent_axes


@pytest.mark.parametrize("sizes", [[150] * 4, [480, 60, 40, 20]], ids=["equal", "unequal"])
@pytest.mark.parametrize("seed", [0, 1])
def test_themes_of_any_sizes_are_found(sizes, seed):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(4), sizes)
    points = np.eye(16)[labels] + 0.15 * rng.normal(size=(600, 16))
    counts = sparse.csr_array(rng.poisson(0.1 + 0.5 * np.repeat(np.eye(4), 10, 1)[labels]))
    found = divide(build_graph(points - points.mean(0), counts), 4, rng)
    assert adjusted_rand_score(labels, found) > 0.95


def test_divisions_that_each_miss_a_topic_agree_on_all():
    truth = np.arange(600) % 6
    mistakes = [[5, 4, 3, 2, 1, 1], [0, 1, 2, 3, 3, 4], [1, 0, 3, 2, 4, 2], [0, 0, 1, 2, 3, 4]]
    divisions = [np.array(x)[truth] for x in mistakes]
    assert adjusted_rand_score(truth, find_consensus(divisions, 6)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_consensus_is_nearer_the_truth_than_its_divisions_and_ignores_their_numbers(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(5, size=500)
    noisy = [np.where(rng.random(500) < 0.3, rng.integers(5, size=500), truth) for _ in range(8)]
    agreed = find_consensus(noisy, 5)
    assert adjusted_rand_score(truth, agreed) > 0.95 > adjusted_rand_score(truth, noisy[0]) + 0.3
    renumbered = find_consensus([rng.permutation(5)[x] for x in noisy], 5)
    assert adjusted_rand_score(agreed, renumbered) > 0.98


def test_halves_are_complementary_and_keep_a_documents_passages_together():
    sources = np.random.default_rng(0).integers(30, size=200)
    first, second = halves(sources, 2, np.random.default_rng(0))
    assert sorted([*first, *second]) == list(range(200))
    assert len(set(sources[first])) == 15 and not set(sources[first]) & set(sources[second])
    renamed, _ = halves(100 - sources, 2, np.random.default_rng(0))
    np.testing.assert_array_equal(renamed, first)


def test_closeness_is_the_best_jaccard_index_among_the_texts_that_a_half_saw():
    rng = np.random.default_rng(0)
    final = rng.integers(3, size=300)
    half = np.where(rng.random(300) < 0.2, rng.integers(3, size=300), final)
    half[::2] = -1
    found = find_support(final, 3, [half], np.arange(300))
    expected = jaccard_score(final[1::2], half[1::2], average=None)
    np.testing.assert_allclose(found.closeness, expected, rtol=1e-6)


def test_support_grows_with_closeness_and_size_and_a_handful_of_documents_is_weak():
    chances = chance_of_return(np.linspace(0.1, 0.95, 9)[:, None], np.array([5, 20, 500]))
    assert (np.diff(chances, axis=0) > 0).all() and (np.diff(chances, axis=1) > 0).all()
    final = np.arange(400) // 200
    assert find_support(final, 2, [final], np.arange(400)).chance.min() > 0.95
    assert find_support(final, 2, [final], np.arange(400) // 50).chance.max() <= WEAK


def test_the_latent_axes_span_the_leading_singular_vectors():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(80, 3)) @ rng.normal(size=(3, 30)) + 0.1 * rng.normal(size=(80, 30))
    leading = np.linalg.svd(table)[2][:3]
    axes = latent_axes(sparse.csr_array(table), 3)
    np.testing.assert_allclose(axes @ axes.T, leading.T @ leading, atol=1e-4)
