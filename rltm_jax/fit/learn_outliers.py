"""Summing texts up as the means of small groups, and setting the threshold for `fits`.

docs/revising.md describes it. Its constants were tuned on Banking77 and CLINC150.
"""

from typing import NamedTuple

import numpy as np

from rltm_jax.clustering.membership import sum_by
from rltm_jax.clustering.neighbours import find_nearest_alike, principal_axes, project
from rltm_jax.clustering.support import shared_documents
from rltm_jax.embedding.scaling import Scaled
from rltm_jax.inference.kernels import CLOSEST, Means
from rltm_jax.inference.outliers import AXES, Centroids, OutlierDetector, compare, damp, means_of
from rltm_jax.text.weighting import unit_rows

GROUP = 4  # different texts in a mean, at least, so that none can be read back
SAMPLE = 12_000  # texts, which bounds the time
MAX_GROUPS = 4000  # which bounds the model's size
LEAST_TEXTS = 20  # fewer leave none to hold out
CANDIDATES = 11  # nearest texts, from which one may pick the others of its group
FREQUENT = 3  # copies, from which a text must fit whatever its group
VARIANCE_FLOOR = 2.0  # times the mean variance; it keeps the whitening soft
FOLDS = 7
HELD_OUT = 2000  # folds are held out in turn, until this many texts have been
QUANTILE = 0.055  # above the expected 5%, as held-out texts have no copy and fewer groups near
CLEAR_MARGIN = 0.3  # over a usual text's familiarity with other topics, at which any text fits
APART = 4.0  # more than any two penalised cosines differ by


class Sample(NamedTuple):
    """Texts with different words, in random order."""

    rows: np.ndarray
    points: np.ndarray  # of unit length
    topics: np.ndarray
    copies: np.ndarray


def sample_texts(documents: Scaled, topics: np.ndarray, size: int = SAMPLE) -> Sample:
    """Of the rows whose topic is not −1. Texts with the same counted words count as copies."""
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(topics >= 0))[:size])
    counts, vectors = documents.take(rows)
    assert vectors is not None
    keys = counts.sign() @ np.random.default_rng(0).integers(2**40, size=counts.shape[1])
    keys = np.where(keys == 0, vectors[:, :8].round(2).sum(1, dtype=np.float64), keys)
    _, first, copies = np.unique(keys, return_index=True, return_counts=True)
    order = np.random.default_rng(0).permutation(np.argsort(first))
    first = first[order]
    return Sample(rows[first], unit_rows(vectors[first]), topics[rows[first]], copies[order])


class Grouper:
    """Puts any part of some points in groups of like ones, from one search for neighbours."""

    def __init__(self, points: np.ndarray, topics: np.ndarray, least: int = GROUP) -> None:
        self.points = points
        self.least = least
        self.topics = topics if np.bincount(topics).max() >= 2 * least else 0 * topics
        self.cosines, self.nearest = find_nearest_alike(unit_rows(project(points)), self.topics)

    def members(self, is_in: np.ndarray | None = None) -> np.ndarray:
        """The group of each point that is in. The densest choose first, in their own topic."""
        is_in = np.ones(len(self.points), bool) if is_in is None else is_in
        is_candidate = np.isfinite(self.cosines) & is_in[self.nearest]
        is_candidate &= is_candidate.cumsum(1) <= CANDIDATES
        order = np.argsort(-self.cosines.sum(1, where=is_candidate), kind="stable")
        members = np.full(len(is_in), -1)
        n_groups = 0
        for row in order[is_in[order]].tolist():
            if members[row] < 0:
                others = self.nearest[row, is_candidate[row]]
                group = np.r_[row, others[members[others] < 0]][: self.least]
                if len(group) == self.least:
                    members[group] = n_groups
                    n_groups += 1
        if not n_groups:
            return np.zeros(is_in.sum(), int)
        directions = unit_rows(sum_by(members, self.points))
        zeros = np.zeros(n_groups)
        placed = members >= 0
        rest = is_in & ~placed
        means = Means(directions, zeros, zeros, _commonest(members[placed], self.topics[placed]))
        members[rest] = compare(self.points[rest], means, self.topics[rest], APART).nearest[:, 0]
        return members[is_in]


def learn_detector(documents: Scaled | None, topics: np.ndarray) -> OutlierDetector | None:
    """None without embeddings, or with too few texts to hold any out."""
    if documents is None or documents.embeddings is None:
        return None
    sample = sample_texts(documents, topics)
    if len(sample.rows) < LEAST_TEXTS:
        return None
    grouper = Grouper(sample.points, sample.topics)
    members = grouper.members()
    axes = _wording_axes(sample.points - _means(members, sample.points)[members])
    threshold, n = _calibrate(sample, grouper, np.ones(len(members), bool), axes, None)
    groups = _with_crowding(summarise_groups(sample, members, axes), axes)
    return OutlierDetector(groups, axes, np.array(threshold, np.float32), np.array(n))


def extend_detector(
    detector: OutlierDetector, sample: Sample, is_kept: np.ndarray
) -> OutlierDetector:
    """With the kept texts. The others are only held out, and so go on fitting no topic."""
    groups, axes, former, n_former = detector
    while len(groups.sizes) + is_kept.sum() // GROUP > MAX_GROUPS and len(groups.sizes) > 500:
        groups = _halve(groups)
    if is_kept.sum() < GROUP:
        return detector._replace(centroids=_with_crowding(groups, axes))
    grouper = Grouper(sample.points, sample.topics)
    threshold, n = _calibrate(sample, grouper, is_kept, axes, groups)
    threshold = (threshold * n + former * n_former) / max(n + n_former, 1)
    new = summarise_groups(_part(sample, is_kept), grouper.members(is_kept), axes)
    n_held_out = np.array(min(n + n_former, HELD_OUT // 2))
    groups = _with_crowding(groups.join(new), axes)
    return OutlierDetector(groups, axes, np.array(threshold, np.float32), n_held_out)


def summarise_groups(sample: Sample, members: np.ndarray, axes: np.ndarray) -> Centroids:
    means = _means(members, sample.points).astype(np.float16)
    frequent = np.ones(len(means), np.float32)
    often = sample.copies >= FREQUENT
    cosines = (damp(sample.points[often], axes) * damp(means[members[often]], axes)).sum(1)
    np.minimum.at(frequent, members[often], cosines)
    sizes = np.bincount(members, sample.copies).astype(np.float32)
    return Centroids(
        means, sizes, _commonest(members, sample.topics), frequent, np.zeros_like(sizes)
    )


def _part(sample: Sample, is_in: np.ndarray) -> Sample:
    return Sample(*(x[is_in] for x in sample))


def _means(members: np.ndarray, points: np.ndarray) -> np.ndarray:
    return sum_by(members, points) / np.bincount(members)[:, None].astype(np.float32)


def _commonest(members: np.ndarray, topics: np.ndarray) -> np.ndarray:
    return shared_documents(members, topics, members.max() + 1).argmax(1).astype(np.int32)


def _wording_axes(spread: np.ndarray) -> np.ndarray:
    """A soft whitening of the spread within groups, which is mostly wording and not subject."""
    variances, directions = principal_axes(spread)
    n_axes = max(min(AXES, len(variances) // 4, len(spread) // 20), 1)
    floor = VARIANCE_FLOOR * variances.mean() + 1e-9
    kept = np.sqrt((variances[-n_axes] + floor) / (variances[-n_axes:] + floor))
    return np.ascontiguousarray(directions[-n_axes:] * np.sqrt(1 - kept)[:, None], np.float32)


def _with_crowding(groups: Centroids, axes: np.ndarray) -> Centroids:
    each = np.arange(len(groups.sizes))
    zeros = np.zeros(len(each))
    means = Means(damp(groups.means, axes), zeros, zeros, each)
    found = compare(means.vectors, means, each, -APART)
    crowding = found.mean_of_closest(min(CLOSEST, len(each) - 1))
    return groups._replace(crowding=crowding.astype(np.float32))


def _halve(groups: Centroids) -> Centroids:
    means = groups.means.astype(np.float32)
    members = Grouper(unit_rows(means), groups.topics, 2).members()
    sizes = np.bincount(members, groups.sizes).astype(np.float32)
    frequent = np.ones(len(sizes), np.float32)
    means = sum_by(members, means * groups.sizes[:, None]) / sizes[:, None]
    np.minimum.at(frequent, members, groups.frequent)
    topics = _commonest(members, groups.topics)
    return Centroids(means.astype(np.float16), sizes, topics, frequent, np.zeros_like(sizes))


def _calibrate(
    sample: Sample,
    grouper: Grouper,
    is_kept: np.ndarray,
    axes: np.ndarray,
    earlier: Centroids | None,
) -> tuple[float, int]:
    """The threshold, and how many texts were held out to find it.

    Where texts follow a few templates, held-out ones are so close that any fresh wording would
    fail. So a text also fits if it is clearly closer than a usual one is to other topics' groups.
    """
    own: list[float] = []
    other: list[float] = []
    for fold in range(FOLDS):
        is_out = np.arange(len(is_kept)) % FOLDS == fold
        is_in = is_kept & ~is_out
        if len(own) >= HELD_OUT or is_in.sum() < GROUP:
            break
        groups = summarise_groups(_part(sample, is_in), grouper.members(is_in), axes)
        groups = _with_crowding(groups if earlier is None else earlier.join(groups), axes)
        points = damp(sample.points[is_out], axes)
        means = means_of(groups, axes)
        own += compare(points, means).familiarity.tolist()
        apart = compare(points, means, sample.topics[is_out], -APART).familiarity
        other += np.maximum(apart, -means.penalties.min()).tolist()  # as at a cosine of 0
    if not own:
        return 0.0, 0
    usual = np.quantile(own, QUANTILE, method="weibull")
    return float(min(usual, np.median(other) + CLEAR_MARGIN)), len(own)
