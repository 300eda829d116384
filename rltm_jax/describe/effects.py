"""The one estimator of shares and their differences. docs/method.md describes it.

Each topic's indicator is regressed on a design by weighted least squares. The usual robust
interval is too narrow where a group has few texts of a topic, because few hits also mean a small
estimated variance. So each end of an interval is the farther of two: the jackknife's, and that of
a score test, which takes the variance that the data would have if that end were the truth.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

TAIL = 0.025  # beyond each end of an interval
BLOCK_ENTRIES = 2_000_000  # in the jackknife's largest array
MAX_CELLS = 2000  # distinct rows of a design that the score test reads; more are thinned


class AuditSample(NamedTuple):
    """A person's codes for a random sample of the rows."""

    rows: np.ndarray  # [sampled] numbers of the rows that were coded
    codes: np.ndarray  # [sampled, topics], like the indicators
    chances: np.ndarray  # [all rows] of being sampled and coded


class Estimates(NamedTuple):
    """Each is [contrasts, topics]."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray  # two-sided against 0, and not yet corrected for the number of tests


def regress(
    design: np.ndarray,
    indicators: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
    audit: AuditSample | None = None,
    contrasts: np.ndarray | None = None,
) -> Estimates:
    """Linear effects on each topic's share, with 95% intervals.

    Args:
        design: [rows, terms], of full rank.
        indicators: [rows, topics]: 1 for a text's main topic, or a document's part in each.
        weights: A positive survey weight for each row.
        clusters: A label for each row. Rows that share one need not be independent.
        audit: With it, the effects are those on the codes that a person would give.
        contrasts: [contrasts, terms]: the sums of coefficients to estimate. By default, each one.
    """
    n_rows, n_terms = design.shape
    indicators = np.asarray(indicators, np.float64)
    weights = np.ones(n_rows) if weights is None else weights / np.mean(weights)
    contrasts = np.eye(n_terms) if contrasts is None else contrasts
    if clusters is None:
        clusters = np.arange(n_rows)
    else:
        clusters = np.unique(clusters, return_inverse=True)[1]
    fit = _LeastSquares(design, weights, clusters, contrasts)

    variance = fit.jackknife_variance(indicators)
    design_effects = _design_effects(fit, indicators, variance)
    outcomes = indicators
    audit_variance = np.zeros_like(variance)
    audit_odds = np.zeros(n_rows)
    if audit is not None:
        # Design-based supervised learning (Egami et al. 2023): unbiased however the model errs.
        chances = audit.chances[audit.rows, None]
        corrections = (audit.codes - indicators[audit.rows]) / chances
        outcomes = indicators.copy()
        outcomes[audit.rows] += corrections
        variance = fit.jackknife_variance(outcomes)
        audit_variance = fit.influence[audit.rows].T ** 2 @ ((1 - chances) * corrections**2)
        audit_odds = 1 / audit.chances - 1

    estimate = fit.influence.T @ outcomes
    robust = _wald_test(estimate, variance, fit.degrees_of_freedom())
    cells = _Cells(fit, design, indicators, outcomes, audit_odds)
    by_contrast = [
        cells.score_test(j, estimate[j], design_effects[j], audit_variance[j])
        for j in range(len(contrasts))
    ]
    score = Estimates(*np.stack(by_contrast, axis=1))
    low = np.minimum(robust.low, score.low)
    high = np.maximum(robust.high, score.high)
    return Estimates(estimate, low, high, np.maximum(robust.p, score.p))


class _LeastSquares:
    """A weighted design, factored once for all topics."""

    def __init__(
        self, design: np.ndarray, weights: np.ndarray, clusters: np.ndarray, contrasts: np.ndarray
    ) -> None:
        self.weights = weights
        self.clusters = clusters
        self.roots = np.sqrt(weights)[:, None]
        self.basis, triangle = np.linalg.qr(self.roots * design)
        in_basis = linalg.solve_triangular(triangle, contrasts.T, trans="T")
        # [rows, contrasts]: an estimate is the sum of the outcomes, each times its influence.
        self.influence = self.roots * (self.basis @ in_basis)

    def fitted(self, outcomes: np.ndarray) -> np.ndarray:
        return self.basis @ (self.basis.T @ (self.roots * outcomes)) / self.roots

    def jackknife_variance(self, outcomes: np.ndarray) -> np.ndarray:
        """The squared changes from leaving out each cluster, summed: HC3, or with clusters CR3."""
        residuals = self.roots * (outcomes - self.fitted(outcomes))
        influence = self.influence / self.roots
        variance = np.zeros((influence.shape[1], outcomes.shape[1]))
        for rows in self._clusters_by_size(variance.size):
            axes, sizes, _ = np.linalg.svd(self.basis[rows], full_matrices=False)
            leverage = np.minimum(sizes**2, 1 - 1e-6)[..., None]
            own = residuals[rows]
            left_out = own + axes @ (leverage / (1 - leverage) * (axes.mT @ own))
            variance += np.square(influence[rows].mT @ left_out).sum(0)
        return variance

    def degrees_of_freedom(self) -> np.ndarray:
        """One less than the effective number of clusters (Carter et al. 2017)."""
        parts = np.stack([np.bincount(self.clusters, x**2) for x in self.influence.T])
        return np.maximum(parts.sum(1) ** 2 / np.square(parts).sum(1) - 1, 1)

    def _clusters_by_size(self, entries_each: int) -> Iterator[np.ndarray]:
        """Blocks of row numbers, as [clusters, their one size]."""
        order = np.argsort(self.clusters, kind="stable")
        sizes = np.bincount(self.clusters)[self.clusters[order]]
        for size in np.unique(sizes):
            rows = order[sizes == size].reshape(-1, size)
            step = max(BLOCK_ENTRIES // entries_each, 1)
            for start in range(0, len(rows), step):
                yield rows[start : start + step]


def _design_effects(fit: _LeastSquares, indicators: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Each contrast's variance over that of independent texts. Topics are pooled, since a rare one
    cannot tell its own."""
    shares = np.clip(fit.fitted(indicators), 0, 1)
    independent = fit.influence.T**2 @ (shares * (1 - shares)).sum(1)
    ratios = variance.sum(1) / np.maximum(independent, 1e-300)
    is_known = independent > 1e-9 * np.square(fit.influence).sum(0)
    is_clustered = fit.clusters.max() + 1 < len(indicators)
    return np.where(is_known & is_clustered, np.maximum(ratios, 1), 1)


def _wald_test(estimate: np.ndarray, variance: np.ndarray, freedom: np.ndarray) -> Estimates:
    error = np.sqrt(variance)
    reach = special.stdtrit(freedom, 1 - TAIL)[:, None] * error
    p = 2 * special.stdtr(freedom[:, None], -_standardised(estimate, error))
    return Estimates(estimate, estimate - reach, estimate + reach, p)


def _standardised(estimate: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The floor keeps rounding errors, over an error of 0, from becoming findings."""
    return np.abs(estimate) / np.maximum(error, 1e-9)


class _Cells:
    """The distinct rows of a design, each with its fitted shares and its sums of weights."""

    def __init__(
        self,
        fit: _LeastSquares,
        design: np.ndarray,
        indicators: np.ndarray,
        outcomes: np.ndarray,
        audit_odds: np.ndarray,
    ) -> None:
        keys = (design * np.random.default_rng(0).normal(size=design.shape[1])).sum(1)
        _, first, cell_of = np.unique(keys, return_index=True, return_inverse=True)
        self.shares = np.clip(fit.fitted(outcomes)[first], 0, 1)
        self.uncorrected = np.clip(fit.fitted(indicators)[first], 0, 1)
        self.directions = fit.influence[first] / fit.weights[first, None]
        self.weights = np.bincount(cell_of, fit.weights)
        self.squares = np.bincount(cell_of, fit.weights**2)
        self.audit_squares = np.bincount(cell_of, fit.weights**2 * audit_odds)

    def score_test(
        self, contrast: int, estimate: np.ndarray, design_effect: float, audit_variance: np.ndarray
    ) -> Estimates:
        """Moves the fitted shares as least squares would for another value of the contrast.

        For one share that is Wilson's interval, and for two groups Pearson's test.
        """
        cells, copies = _thin(self.directions[:, contrast] ** 2 * self.squares)
        direction = self.directions[cells, contrast]
        shares = self.shares[cells]
        uncorrected = self.uncorrected[cells]
        pull = copies * direction * self.weights[cells]
        spread = copies * direction**2 * self.squares[cells] * design_effect
        audit_spread = copies * direction**2 * self.audit_squares[cells]
        unit_step = direction[:, None] / np.abs(direction).max()

        def moved(step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """How far the contrast then lies from the estimate, and its standard error there."""
            new = np.clip(shares + step * unit_step, 0, 1)
            # A model this far from the truth errs at least so often, whatever the audit met.
            least_errors = audit_spread @ np.abs(new - uncorrected)
            variance = spread @ (new * (1 - new)) + np.maximum(audit_variance, least_errors)
            return np.abs(pull @ (new - shares)), np.sqrt(variance)

        def is_rejected(step: np.ndarray) -> np.ndarray:
            distance, error = moved(step)
            return distance > special.ndtri(1 - TAIL) * error

        up = np.ones(len(estimate))
        below, _ = moved(_first_step(is_rejected, -up))
        above, _ = moved(_first_step(is_rejected, up))
        to_zero = _first_step(lambda step: moved(step)[0] >= np.abs(estimate), -np.sign(estimate))
        p = 2 * special.ndtr(-_standardised(estimate, moved(to_zero)[1]))
        return Estimates(estimate, estimate - below, estimate + above, p)


def _thin(masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cells drawn evenly in proportion to their mass, and how many cells each stands for."""
    if len(masses) <= MAX_CELLS:
        return np.arange(len(masses)), np.ones(len(masses))
    spacing = masses.sum() / MAX_CELLS
    drawn = np.searchsorted(np.cumsum(masses), (np.arange(MAX_CELLS) + 0.5) * spacing)
    return drawn, spacing / masses[drawn]


def _first_step(holds: Callable[[np.ndarray], np.ndarray], signs: np.ndarray) -> np.ndarray:
    """For each topic, the shortest step with its sign at which `holds` does, by bisection."""
    low = np.full(len(signs), np.log(1e-8))
    high = np.full(len(signs), np.log(1e6))
    for _ in range(24):
        middle = (low + high) / 2
        does_hold = holds(signs * np.exp(middle))
        low = np.where(does_hold, low, middle)
        high = np.where(does_hold, middle, high)
    return signs * np.exp(high)
