"""Themes in new texts that a model has not seen. docs/revising.md describes the test."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse, special
from scipy.cluster import hierarchy

from rltm_jax.clustering.blocks import dot_rows, map_blocks
from rltm_jax.clustering.graph import build_graph
from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.membership import sum_by
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.fit.learn_outliers import Grouper, Sample, summarise_groups
from rltm_jax.inference.outliers import EXPECTED, OutlierDetector, damp
from rltm_jax.runs.padding import pad_rows, padded_size

# These were tuned on Banking77 and CLINC150.
LEAST_TEXTS, LEAST_SHARE = 10, 0.002  # of a new theme
BANDWIDTH = 0.05  # of the densities' kernel, in cosine
CANDIDATE, PLAIN = 0.11, 0.25  # novelties at which a text is a candidate, and a cluster surely new
MOSTLY_KNOWN = 0.75  # the share of a file that must fit, for its fitting texts to set the zero
UNFIT_SHARE, CHANCE = 0.25, 1e-5  # a cluster is new too if so many fit nothing, and not by chance
APART = 0.75  # the mean cosine distance at which candidates are two themes
LEAVES = 300  # which bound the time of clustering


def find_new_themes(
    detector: OutlierDetector, sample: Sample, counts: sparse.csr_array, fits: np.ndarray
) -> np.ndarray:
    """Each text's new theme, the largest first, or −1. `counts` and `fits` are the sample's."""
    themes = np.full(len(fits), -1)
    least = max(LEAST_TEXTS, LEAST_SHARE * len(fits))
    if len(fits) < least:
        return themes
    graph = build_graph(damp(sample.points, detector.axes), counts)
    novelty = graph.walk(_novelty(detector, sample, fits), 2)
    rows = np.flatnonzero(novelty > CANDIDATE)
    if len(rows) < least:
        return themes
    clusters = _clusters(unit_rows(graph.walk(sample.points, 2)[rows]))
    for cluster in np.argsort(-np.bincount(clusters), kind="stable"):
        some = rows[clusters == cluster]
        n_unfit = int((~fits[some]).sum())
        is_unfit = (
            n_unfit >= UNFIT_SHARE * len(some)
            and special.bdtrc(n_unfit - 1, len(some), EXPECTED) < CHANCE
        )
        if len(some) >= least and (is_unfit or np.median(novelty[some]) > PLAIN):
            themes[some] = themes.max() + 1
    return themes


def _novelty(detector: OutlierDetector, sample: Sample, fits: np.ndarray) -> np.ndarray:
    """How much closer a text lies to the other new texts than to the old ones.

    A theme whose texts are all unlike each other often fits no topic, but is not novel by this.
    """
    members = Grouper(sample.points, sample.topics).members()
    points = damp(sample.points, detector.axes)
    new = damp(summarise_groups(sample, members, detector.axes).means, detector.axes)
    old = damp(detector.centroids.means, detector.axes)
    nobody = np.full(len(points), -1)
    among_new = _density(points, new, members if len(new) > 1 else nobody)
    novelty = BANDWIDTH * np.log(among_new / _density(points, old, nobody))
    return novelty - (np.median(novelty[fits]) if fits.mean() > MOSTLY_KNOWN else 0)


@jax.jit
def density_block(means: Array, n_means: Array, points: Array, own: Array) -> Array:
    numbers = jnp.arange(len(means))
    counts = (numbers < n_means) & (numbers != own[:, None])
    return (counts * jnp.exp(dot_rows(points, means) / BANDWIDTH)).sum(1) / n_means


def _density(points: np.ndarray, means: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Of the means around each point, without the one that is its `own`."""
    held = jax.device_put(pad_rows(means, padded_size(len(means))))
    return map_blocks(functools.partial(density_block, held, len(means)), points, own)


def _clusters(points: np.ndarray) -> np.ndarray:
    leaves = np.arange(len(points))
    if len(points) > LEAVES:
        leaves = find_clusters(points, LEAVES, np.random.default_rng(0))
    if not leaves.any():
        return leaves
    tree = hierarchy.linkage(unit_rows(sum_by(leaves, points)), "average", "cosine")
    return hierarchy.fcluster(tree, APART, "distance")[leaves] - 1
