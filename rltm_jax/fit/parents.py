"""Wider themes over a model's topics. docs/method.md describes how they are found."""

import dataclasses
from numbers import Integral

import numpy as np

from rltm_jax.clustering.divisions import EQUAL, Leaves
from rltm_jax.clustering.graph import build_graph
from rltm_jax.clustering.membership import sum_by
from rltm_jax.clustering.merge_tree import cut
from rltm_jax.describe.naming import choose_names
from rltm_jax.errors import InputError, option
from rltm_jax.fit.learn_outliers import sample_texts
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.text.weighting import unit_rows

FEW_TOPICS = 15  # that a reader takes in without parents
COUNTS = range(3, 11)  # of parents, where the fit chooses
SAMPLE = 4000  # texts, whose graph shows which topics are near
PRICE = 0.02  # of a parent, in modularity; tuned on AG News and Snippets


def check_parents(n_parents: object, n_topics: int | None, has_embeddings: bool = True) -> None:
    if n_parents is None:
        return
    if not isinstance(n_parents, Integral) or not 1 < int(n_parents) < (n_topics or np.inf):
        raise InputError(
            f"{option('parents')} cannot be {n_parents!r}. Give a whole number from 2, and fewer "
            f"than the {n_topics or 'number of'} topics."
        )
    if not has_embeddings:
        raise InputError(f"{option('parents')} needs embeddings. Fit with the default config.")


def group_topics(model: FittedModel, assignment: Assignment, n_parents: int | None) -> FittedModel:
    """With that many named parents, or with as many as suit the texts."""
    groups = _find_groups(model, assignment, n_parents)
    children = [np.flatnonzero(groups == g).tolist() for g in range(groups.max() + 1)]
    children = [sorted(some, key=lambda k: -model.topics[k].size) for some in children]
    names = {g: model.topics[some[0]].name for g, some in enumerate(children) if len(some) == 1}
    top_words = {
        g: [word for k in some for word in model.topics[k].words[:3]]
        for g, some in enumerate(children)
        if g not in names
    }
    names |= choose_names(model, assignment.merge(children), top_words, names.values())
    pairs = zip(model.topics, groups.tolist(), strict=True)
    return model.replace(topics=[dataclasses.replace(x, parent=names[g]) for x, g in pairs])


def _find_groups(model: FittedModel, assignment: Assignment, n_parents: int | None) -> np.ndarray:
    """Each topic's parent, by merging the topics as a start merges its small clusters."""
    assert assignment.documents is not None
    sample = sample_texts(assignment.documents, assignment.main_topics, SAMPLE)
    present, topics = np.unique(sample.topics, return_inverse=True)
    if len(present) < (n_parents or 0):
        raise InputError(f"Only {len(present)} topics have any text. Ask for fewer parents.")
    points = sample.points - sample.points.mean(0)
    leaves = Leaves.of(build_graph(points, assignment.documents.take(sample.rows)[0]), topics)
    tree = leaves.tree(EQUAL)
    groups = max(
        (cut(tree, n) for n in ([n_parents] if n_parents else COUNTS)),
        key=lambda x: _modularity(leaves.flows, x) - PRICE * x.max(),
    )
    features = unit_rows(model.features)
    nearest = (features @ features[present].T).argmax(1)  # for a topic without texts
    nearest[present] = np.arange(len(present))
    return groups[nearest]


def _modularity(flows: np.ndarray, groups: np.ndarray) -> float:
    """The share of links that stay in their group, beyond what its size would give."""
    shares = sum_by(groups, sum_by(groups, flows).T) / flows.sum()
    return float(shares.trace() - np.square(shares.sum(1)).sum())
