"""The table of effects: each topic's share, regressed on a formula of the user's columns."""

import re

import numpy as np
import pandas as pd

from rltm_jax.describe.design_matrix import Design, design_matrix
from rltm_jax.describe.shares import CodedTexts
from rltm_jax.errors import InputError
from rltm_jax.inference.answers import audited_codes
from rltm_jax.inference.assignment import Assignment, require_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.withholding import LEAST_TEXTS
from rltm_jax.progress import log
from rltm_jax.scores.significance import holm

LEAST_CLUSTERS = 5
AS_FITTED = "These effects are about the topics as fitted, since no audit is of these texts."
AUDITED = (
    "These effects are corrected by the audit, and so are about the codes that a person would give."
)


def effects_table(
    model: FittedModel,
    assignment: Assignment,
    formula: str,
    data: pd.DataFrame,
    weights: np.ndarray | None = None,
    clusters: np.ndarray | None = None,
    date_order: str | None = None,
) -> pd.DataFrame:
    """`data`, `weights` and `clusters` have a row for each record. `attrs["note"]` says what the
    effects are about."""
    require_texts(assignment)
    is_blank = assignment.by_record().is_blank
    lacks = {}
    if weights is not None:
        lacks["a weight above 0"] = ~(weights > 0)
    if clusters is not None:
        labels = pd.Series(np.asarray(clusters, object))
        clusters = pd.factorize(labels.where(labels != ""))[0]
        lacks["a cluster"] = clusters < 0
    usable = np.flatnonzero(~np.any([is_blank, *lacks.values()], axis=0))
    design = design_matrix(formula, data.iloc[usable], date_order)
    while not model.keeps_text and len(small := _in_small_groups(design)):
        log.warning(f"{len(small):,} texts are left out, in groups of under {LEAST_TEXTS}.")
        usable = np.delete(usable, small)
        design = design_matrix(formula, data.iloc[usable], date_order)
    records = usable[design.rows]
    missing = {what: int((rows & ~is_blank).sum()) for what, rows in lacks.items()} | design.missing
    n_left_out = int((~is_blank).sum()) - len(records)
    if causes := ", ".join(f"{n:,} without {what}" for what, n in missing.items() if n):
        log.warning(f"{n_left_out:,} texts are left out of the effects: {causes}.")
    if clusters is not None and (n_clusters := len(set(clusters[records]))) < LEAST_CLUSTERS:
        raise InputError(
            f"The texts fall in {n_clusters} clusters, and intervals need {LEAST_CLUSTERS}. "
            "Put such a column in the formula instead."
        )

    texts = CodedTexts.of(assignment, weights).with_audit(audited_codes(model.answers, assignment))
    texts = texts.take(np.isin(texts.records, records))
    found = texts.regress(
        design.matrix[np.searchsorted(records, texts.records)],
        clusters=None if clusters is None else clusters[texts.records],
    )
    topics = np.repeat(np.arange(len(model.topics)), len(design.terms))
    table = pd.DataFrame(
        {
            "topic": topics,
            "name": [model.topics[k].name for k in topics],
            "term": design.terms * len(model.topics),
            "estimate": found.estimate.T.ravel(),
            "low": found.low.T.ravel(),
            "high": found.high.T.ravel(),
            "p": np.apply_along_axis(holm, 1, found.p).T.ravel(),
            "n": len(records),
        }
    )
    if not model.keeps_text:
        is_shown = texts.tally().counts[topics, 0] >= LEAST_TEXTS
        table = table[is_shown].reset_index(drop=True)
    table.attrs["note"] = AS_FITTED if texts.audited is None else AUDITED
    table.attrs["left_out"] = n_left_out
    return table


def _in_small_groups(design: Design) -> np.ndarray:
    """The rows of any group, or reference group, whose effect would tell a few texts' topics."""
    is_indicator = np.isin(design.matrix, (0, 1)).all(0)
    factors = np.array([re.sub(r"\[.*?\](?=:|$)", "", term) for term in design.terms])
    is_small = np.zeros(len(design.rows), bool)
    for factor in np.unique(factors[is_indicator]):
        members = design.matrix[:, is_indicator & (factors == factor)] == 1
        members = np.c_[members, ~members.any(1)]
        is_small |= members[:, members.sum(0) < LEAST_TEXTS].any(1)
    return design.rows[is_small]
