"""How often the 95% intervals of effects hold the truth, in simulated surveys.

The effect is that of belonging to a group, adjusted for a number that has no effect.
"""

import argparse
from typing import NamedTuple

import numpy as np
from common import print_table

from rltm_jax.describe.effects import AuditSample, regress

OUTSIDE = np.array([0.005, 0.02, 0.075, 0.3, 0.6])  # each topic's share outside the group
INSIDE = np.array([0.03, 0.02, 0.15, 0.4, 0.4])
N_TOPICS = len(INSIDE)


class Survey(NamedTuple):
    n_inside: int
    n_outside: int
    weight_spread: float = 0.0  # the standard deviation of log weights
    cluster_size: int = 1
    n_audited: int = 0


SURVEYS = {
    "two groups of 200": Survey(200, 200),
    "a group of 15 among 500": Survey(15, 485),
    "skewed weights": Survey(100, 400, weight_spread=1.2),
    "50 clusters of 10": Survey(100, 400, cluster_size=10),
    "20 clusters of 25, skewed weights": Survey(150, 350, weight_spread=1.0, cluster_size=25),
    "an audit of 200 in 3,000": Survey(1000, 2000, n_audited=200),
    "an audit of 100, a group of a tenth": Survey(200, 1800, n_audited=100),
    "an audit of 200, weights and clusters": Survey(600, 1400, 1.0, 5, 200),
}


def draw_topics(rng: np.random.Generator, is_inside: np.ndarray) -> np.ndarray:
    shares = np.where(is_inside[:, None], INSIDE, OUTSIDE)
    return (rng.random(len(shares))[:, None] > shares.cumsum(1)[:, :-1]).sum(1)


def simulate(survey: Survey, rng: np.random.Generator) -> np.ndarray:
    """[2, topics]: whether each interval held, with any audit and without."""
    n_rows = survey.n_inside + survey.n_outside
    is_inside = np.arange(n_rows) < survey.n_inside
    clusters = np.arange(n_rows) // survey.cluster_size
    topics = draw_topics(rng, is_inside)
    follows_cluster = rng.random(n_rows) < 0.6
    topics = np.where(follows_cluster, topics[clusters * survey.cluster_size], topics)
    design = np.column_stack([np.ones(n_rows), is_inside, rng.normal(size=n_rows)])

    predicted = topics
    audit = None
    if survey.n_audited:
        # The model puts a quarter of the group's texts in one topic, and 5% of the others anywhere.
        errs = rng.random(n_rows) < np.where(is_inside, 0.25, 0.05)
        mistakes = np.where(is_inside, N_TOPICS - 1, rng.integers(N_TOPICS, size=n_rows))
        predicted = np.where(errs, mistakes, topics)
        rows = rng.choice(n_rows, survey.n_audited, replace=False)
        chances = np.full(n_rows, survey.n_audited / n_rows)
        audit = AuditSample(rows, np.eye(N_TOPICS)[topics[rows]], chances)

    weights = np.exp(survey.weight_spread * rng.normal(size=n_rows))
    truth = INSIDE - OUTSIDE
    held = []
    for sample in (audit, None) if audit else (None,):
        found = regress(
            design,
            np.eye(N_TOPICS)[predicted],
            weights=weights,
            clusters=clusters,
            audit=sample,
            contrasts=np.array([[0.0, 1.0, 0.0]]),
        )
        held.append((found.low[0] <= truth) & (truth <= found.high[0]))
    return np.array([held[0], held[-1]])


def main() -> None:
    asking = argparse.ArgumentParser(description=__doc__)
    asking.add_argument("--draws", type=int, default=1000)
    n_draws = asking.parse_args().draws
    table = []
    for name, survey in SURVEYS.items():
        rng = np.random.default_rng(0)
        held, uncorrected = np.mean([simulate(survey, rng) for _ in range(n_draws)], axis=0)
        without = f"{uncorrected.mean():.3f}, worst {uncorrected.min():.3f}"
        table.append((name, *held.tolist(), without if survey.n_audited else ""))
    topics = [f"{a:.1%} to {b:.1%}" for a, b in zip(OUTSIDE, INSIDE, strict=True)]
    print_table(["survey", *topics, "without the audit"], table)


if __name__ == "__main__":
    main()
