"""A model that describes made-up main topics, so that its findings have a known truth."""

import numpy as np

from rltm_jax.describe.recount import break_down
from rltm_jax.inference.assignment import Assignment
from rltm_jax.report.findings import findings


def assigned(topics, fits=None):
    texts = [f"text {row}" for row in range(len(topics))]
    return Assignment(np.eye(4)[topics], texts, fits=fits)


def described(toy_model, topics, fits=None, **columns):
    return break_down(toy_model.fitted_, assigned(topics, fits), **columns)


def with_share(share, n):
    """Exactly that share has topic 0, and the rest are dealt out to the other three."""
    rest = 1 + np.arange(n - round(share * n)) % 3
    return np.r_[np.zeros(round(share * n), int), rest]


def claims(model, heading=""):
    """The points that have evidence, under the headings that start so."""
    boxes = [finding for finding in findings(model) if finding.heading.startswith(heading)]
    return [point for finding in boxes for point in finding.points if point.evidence]
