"""What a model has seen, as means of small groups of like texts; and whether a text is like it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from rltm_jax.clustering.kmeans import sums_by
from rltm_jax.clustering.neighbours import largest
from rltm_jax.disk.spool import slices
from rltm_jax.embedding.scaling import Scaled, unit_rows
from rltm_jax.progress import log

EXPECTED = 0.05  # the share of new texts from the same source that fit no topic
QUANTILE = 0.055  # of held-out texts, which have no copy and fewer groups to be near
GROUP = 4  # different texts in a mean, at least, so that none can be read back
NEAREST = 12
SAMPLE, MAX_GROUPS, LEAST_TEXTS = 12_000, 4000, 20
FREQUENT = 3  # copies, from which a text must fit whatever its group
AXES, AXES_SAMPLE, FLOOR = 96, 4000, 2.0
HELD_OUT, FOLDS = 2000, 7
CLEAR_LEAD = 0.3
CROWD, CROWD_WEIGHT = 3, 0.45  # a mean's nearest others, and the price of their closeness to it
BLOCK = 1024


class Sample(NamedTuple):
    """Texts with different words."""

    rows: np.ndarray
    points: np.ndarray  # of unit length
    topics: np.ndarray
    copies: np.ndarray

    def take(self, which: np.ndarray) -> "Sample":
        return Sample(*(x[which] for x in self))


class Groups(NamedTuple):
    means: np.ndarray  # [groups, width]
    sizes: np.ndarray
    topics: np.ndarray
    frequent: np.ndarray  # the least closeness to it of a frequent member, or 1
    crowding: np.ndarray  # its mean cosine to the nearest other means

    def take(self, which: np.ndarray) -> "Groups":
        return Groups(*(x[which] for x in self))

    def joined(self, other: "Groups") -> "Groups":
        return Groups(*map(np.concatenate, zip(self, other, strict=True)))

    def crowded(self, axes: np.ndarray) -> "Groups":
        means = _damped(self.means, axes)
        cosines = means @ means.T
        np.fill_diagonal(cosines, -1)
        return self._replace(crowding=_mean_of_best(cosines, min(CROWD, len(means) - 1)))

    def familiarity(self, cosines: np.ndarray) -> np.ndarray:
        """From [texts, groups]. Where known texts lie close together, a new one must too."""
        return _mean_of_best(cosines - CROWD_WEIGHT * self.crowding, min(2, len(self.sizes)))


class Coverage(NamedTuple):
    groups: Groups
    axes: np.ndarray  # [axes, width]: the ways in which like texts differ, each scaled to damp it
    bar: np.ndarray  # []: the familiarity at which a text fits
    n_held_out: np.ndarray  # []

    def damped(self, vectors: np.ndarray) -> np.ndarray:
        return _damped(vectors, self.axes)

    def fits(self, documents: Scaled) -> np.ndarray:
        """Each row is judged alone."""
        assert documents.embeddings is not None
        groups, means = self.groups, self.damped(self.groups.means)

        def of_block(part: slice) -> np.ndarray:
            vectors = documents.scaling.embeddings(documents.embeddings[part])  # type: ignore[index]
            cosines = self.damped(vectors) @ means.T
            is_stock = (cosines >= groups.frequent - 0.01).any(1)
            return is_stock | (groups.familiarity(cosines) >= self.bar)

        return np.concatenate(list(map(of_block, slices(len(documents.embeddings), BLOCK))))

    def extended(self, sample: Sample, is_kept: np.ndarray) -> "Coverage":
        """With the kept texts. The others are only held out, and so go on fitting no topic."""
        groups = self.groups
        while len(groups.sizes) + is_kept.sum() // GROUP > MAX_GROUPS and len(groups.sizes) > 500:
            groups = _halved(groups)
        if is_kept.sum() < GROUP:
            return self._replace(groups=groups.crowded(self.axes))
        bar, n = _calibrated(sample, is_kept, self.axes, groups)
        bar = (bar * n + self.bar * self.n_held_out) / (n + self.n_held_out)
        groups = groups.joined(grouped(sample.take(is_kept), self.axes)[0]).crowded(self.axes)
        n_held_out = np.array(min(n + self.n_held_out, HELD_OUT // 2))
        return Coverage(groups, self.axes, np.array(bar, np.float32), n_held_out)

    def stored(self) -> dict[str, np.ndarray]:
        arrays = self._asdict() | self.groups._asdict()
        return {f"coverage-{name}": x for name, x in arrays.items() if name != "groups"}

    @classmethod
    def from_stored(cls, arrays: Mapping[str, np.ndarray]) -> "Coverage | None":
        if "coverage-means" not in arrays:
            return None
        groups = Groups(*(arrays[f"coverage-{name}"] for name in Groups._fields))
        return cls(groups, *(arrays[f"coverage-{name}"] for name in cls._fields[1:]))


def warn_of_unfit(n_unfit: int, n_judged: int, n_texts: int) -> None:
    """If they are half as many again as expected, and chance cannot explain it."""
    is_many = n_unfit >= 1.5 * EXPECTED * n_judged
    if is_many and special.bdtrc(n_unfit - 1, n_judged, 1.25 * EXPECTED) < 0.001:
        judged = f"{n_judged:,} {'sampled ' * (n_judged < n_texts)}texts"
        log.warning(
            f"{n_unfit:,} of {judged} ({n_unfit / n_judged:.0%}) fit no topic, where about "
            f"{EXPECTED:.0%} would be usual. Each still gets its nearest topic. If they hold a new "
            "theme, `update` gives it a topic of its own."
        )


def sample_of(documents: Scaled, topics: np.ndarray) -> Sample:
    """Of the rows whose topic is not −1. Texts with the same counted words count as copies."""
    rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(topics >= 0))[:SAMPLE])
    counts, vectors = documents.take(rows)
    assert vectors is not None
    keys = counts.sign() @ np.random.default_rng(0).integers(2**40, size=counts.shape[1])
    keys = np.where(keys == 0, vectors[:, :8].round(2).sum(1, dtype=np.float64), keys)
    _, first, copies = np.unique(keys, return_index=True, return_counts=True)
    found = Sample(rows[first], unit_rows(vectors[first]), topics[rows[first]], copies)
    return found.take(np.random.default_rng(0).permutation(np.argsort(first)))


def learn_coverage(documents: Scaled, topics: np.ndarray) -> Coverage | None:
    """None without embeddings, or with too few texts to hold any out."""
    if documents.embeddings is None:
        return None
    sample = sample_of(documents, topics)
    if len(sample.rows) < LEAST_TEXTS:
        return None
    axes = _axes(sample.take(np.arange(min(len(sample.rows), AXES_SAMPLE))))
    bar, n = _calibrated(sample, np.ones(len(sample.rows), bool), axes, None)
    groups = grouped(sample, axes)[0].crowded(axes)
    return Coverage(groups, axes, np.array(bar, np.float32), np.array(n))


def _damped(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    vectors = np.asarray(vectors, np.float32)
    return unit_rows(vectors - vectors @ axes.T @ axes)


def _mean_of_best(values: np.ndarray, n: int) -> np.ndarray:
    """Of each row's n largest. It overwrites them."""
    total, rows = np.zeros(len(values), np.float32), np.arange(len(values))
    for _ in range(n):
        best = values.argmax(1)
        total += values[rows, best]
        values[rows, best] = -np.inf
    return total / max(n, 1)


def _axes(sample: Sample) -> np.ndarray:
    """A soft whitening of the spread within groups, which is mostly wording and not subject."""
    members = _members(sample.points, sample.topics, GROUP)
    spread = (
        sample.points - (sums_by(members, sample.points) / np.bincount(members)[:, None])[members]
    )
    variances, directions = np.linalg.eigh(spread.T @ spread)
    n_axes = max(min(AXES, len(variances) // 4, len(spread) // 20), 1)
    floor = FLOOR * variances.mean() + 1e-9
    kept = np.sqrt((variances[-n_axes] + floor) / (variances[-n_axes:] + floor))
    return np.ascontiguousarray((directions[:, -n_axes:] * np.sqrt(1 - kept)).T, np.float32)


def grouped(sample: Sample, axes: np.ndarray) -> tuple[Groups, np.ndarray]:
    """The groups, and each text's."""
    members = _members(sample.points, sample.topics, GROUP)
    means = (sums_by(members, sample.points) / np.bincount(members)[:, None]).astype(np.float16)
    closeness = (_damped(sample.points, axes) * _damped(means, axes)[members]).sum(1)
    frequent = np.ones(len(means), np.float32)
    np.minimum.at(frequent, members, np.where(sample.copies >= FREQUENT, closeness, 1))
    sizes = np.bincount(members, sample.copies).astype(np.float32)
    topics = _commonest(members, sample.topics)
    return Groups(means, sizes, topics, frequent, np.zeros_like(sizes)), members


def _commonest(members: np.ndarray, topics: np.ndarray) -> np.ndarray:
    votes = np.zeros((members.max() + 1, topics.max() + 1), np.int32)
    np.add.at(votes, (members, topics), 1)
    return votes.argmax(1).astype(np.int32)


def _halved(groups: Groups) -> Groups:
    means = groups.means.astype(np.float32)
    members = _members(unit_rows(means), groups.topics, 2)
    sizes, frequent = np.bincount(members, groups.sizes), np.ones(members.max() + 1, np.float32)
    means = sums_by(members, means * groups.sizes[:, None]) / sizes[:, None]
    np.minimum.at(frequent, members, groups.frequent)
    topics = _commonest(members, groups.topics)
    sizes = sizes.astype(np.float32)
    return Groups(means.astype(np.float16), sizes, topics, frequent, np.zeros_like(sizes))


def _members(points: np.ndarray, topics: np.ndarray, least: int) -> np.ndarray:
    """Each point's group. The densest points choose first, from the free ones of their topic."""
    members, n_groups = np.full(len(points), -1), 0
    is_small = np.bincount(topics)[topics] < least
    topics = 0 * topics if is_small.all() else topics
    for topic in np.flatnonzero(np.bincount(topics) >= least):
        rows = np.flatnonzero(topics == topic)
        nearest, density = _nearest(points[rows])
        taken: set[int] = set()
        for candidates in rows[nearest[np.argsort(-density, kind="stable")]].tolist():
            free = [row for row in candidates if row not in taken][:least]
            if len(free) == least and free[0] == candidates[0]:
                taken.update(free)
                members[free], n_groups = n_groups, n_groups + 1
    rest, placed = np.flatnonzero(members < 0), members >= 0
    cosines = points[rest] @ unit_rows(sums_by(members[placed], points[placed])).T
    is_own = topics[rest, None] == _commonest(members[placed], topics[placed])
    members[rest] = (cosines + 2 * is_own).argmax(1)
    return members


def _nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest in order, itself among them; and the sum of their cosines."""

    def of_block(part: slice) -> tuple[np.ndarray, np.ndarray]:
        cosines = points[part] @ points.T
        columns = largest(cosines, min(NEAREST, len(points)))
        found = np.take_along_axis(cosines, columns, axis=1)
        return np.take_along_axis(columns, np.argsort(-found, axis=1), axis=1), found.sum(1)

    nearest, density = zip(*map(of_block, slices(len(points), BLOCK)), strict=True)
    return np.concatenate(nearest), np.concatenate(density)


def _calibrated(
    sample: Sample, is_kept: np.ndarray, axes: np.ndarray, earlier: Groups | None
) -> tuple[float, int]:
    """The bar, and how many texts were held out to find it.

    Where texts follow a few templates, held-out ones are so close that any fresh wording would
    fail. So a text also fits if it is clearly closer than a usual one is to other topics' groups.
    """
    own, other = list[float](), list[float]()
    for fold in range(FOLDS):
        is_out = np.arange(len(is_kept)) % FOLDS == fold
        if len(own) >= HELD_OUT or (is_kept & ~is_out).sum() < GROUP:
            break
        groups = grouped(sample.take(is_kept & ~is_out), axes)[0]
        groups = (groups if earlier is None else earlier.joined(groups)).crowded(axes)
        cosines = _damped(sample.points[is_out], axes) @ _damped(groups.means, axes).T
        is_own = sample.topics[is_out, None] == groups.topics
        own += groups.familiarity(cosines).tolist()
        other += groups.familiarity(np.where(is_own, 0, cosines)).tolist()
    if not own:
        return 0.0, 0
    usual = np.quantile(own, QUANTILE, method="weibull")
    return float(min(usual, np.median(other) + CLEAR_LEAD)), len(own)
