"""Themes in new texts that a model has not seen. docs/refining.md describes the test."""

import numpy as np
from scipy import sparse, special
from scipy.cluster import hierarchy

from rltm_jax.clustering.kmeans import kmeans, sums_by
from rltm_jax.clustering.neighbours import Graph, link
from rltm_jax.disk.spool import slices
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.inference.coverage import BLOCK, EXPECTED, Coverage, Sample, grouped

LEAST_TEXTS, LEAST_SHARE = 10, 0.002  # of a new theme
BANDWIDTH = 0.05  # of the densities' kernel, in cosine
CANDIDATE, PLAIN = 0.11, 0.25  # novelties
MOSTLY_KNOWN = 0.75  # the share of a file that must fit, for its fitting texts to set the zero
UNFIT_SHARE, CHANCE = 0.25, 1e-5
APART = 0.75  # the mean cosine distance at which candidates are two themes
LEAVES = 300


def graph_among(points: np.ndarray, counts: sparse.csr_array) -> Graph:
    present = sparse.csr_array(counts.sign(), dtype=np.float32)
    return Graph(np.arange(len(points)), link(points, present), points, present)


def new_themes(
    coverage: Coverage, sample: Sample, counts: sparse.csr_array, fits: np.ndarray
) -> np.ndarray:
    """Each text's new theme, the largest first, or −1. `counts` and `fits` are the sample's."""
    themes = np.full(len(fits), -1)
    least = max(LEAST_TEXTS, LEAST_SHARE * len(fits))
    if len(fits) < least:
        return themes
    graph = graph_among(coverage.damped(sample.points), counts)
    novelty = graph.walked(_novelty(coverage, sample, fits), 2)
    rows = np.flatnonzero(novelty > CANDIDATE)
    if len(rows) < least:
        return themes
    clusters = _clusters(unit_rows(graph.walked(sample.points, 2)[rows]))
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


def _novelty(coverage: Coverage, sample: Sample, fits: np.ndarray) -> np.ndarray:
    """How much closer a text lies to the other new texts than to the old ones.

    A theme whose texts are all unlike each other often fits no topic, but is not novel by this.
    """
    groups, members = grouped(sample, coverage.axes)
    points, new, old = map(coverage.damped, (sample.points, groups.means, coverage.groups.means))

    def of_block(part: slice) -> np.ndarray:
        among_new, among_old = (np.exp(points[part] @ x.T / BANDWIDTH) for x in (new, old))
        if len(new) > 1:
            among_new[np.arange(len(among_new)), members[part]] = 0
        return BANDWIDTH * np.log(among_new.mean(1) / among_old.mean(1))

    novelty = np.concatenate(list(map(of_block, slices(len(points), BLOCK))))
    return novelty - (np.median(novelty[fits]) if fits.mean() > MOSTLY_KNOWN else 0)


def _clusters(points: np.ndarray) -> np.ndarray:
    leaves = np.arange(len(points))
    if len(points) > LEAVES:
        leaves = kmeans(points, LEAVES, np.random.default_rng(0))
    if not leaves.any():
        return leaves
    tree = hierarchy.linkage(unit_rows(sums_by(leaves, points)), "average", "cosine")
    return hierarchy.fcluster(tree, APART, "distance")[leaves] - 1
