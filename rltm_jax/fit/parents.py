"""Wider themes over a model's topics. docs/method.md describes how they are found."""

import dataclasses
from numbers import Integral

import numpy as np

from rltm_jax.clustering.graph import build_graph
from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.membership import members, renumber
from rltm_jax.clustering.merge_tree import Linkage, cut
from rltm_jax.clustering.partitions import Partitioner
from rltm_jax.describe.naming import choose_names
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.errors import InputError, option
from rltm_jax.fit.learn_outliers import sample_texts
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel

FEW_TOPICS = 15  # that a reader takes in without parents
COUNTS = range(3, 11)  # of parents, where the fit chooses
# These were tuned on AG News and Snippets.
PRICE = 0.128  # of a parent, in the words' gain
LINKAGES = (Linkage(1, 1), Linkage(1, 0), Linkage(1.5, 0.25))
DRAWS = 4  # of k-means on the texts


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
    """Each topic's parent, by the score that chooses a run's start."""
    assert assignment.documents is not None
    rows, points, topics, _ = sample_texts(assignment.documents, assignment.main_topics)
    present = np.unique(topics)
    if len(present) < (n_parents or 0):
        raise InputError(f"Only {len(present)} topics have any text. Ask for fewer parents.")
    graph = build_graph(points - points.mean(0), assignment.documents.take(rows)[0])
    partitioner = Partitioner(graph)
    rng = np.random.default_rng(0)
    leaves = partitioner.summarise(topics)
    trees = [leaves.tree(linkage) for linkage in LINKAGES]

    def best(n: int) -> np.ndarray:
        candidates = [cut(tree, n) for tree in trees]
        for _ in range(DRAWS):  # a topic goes where most of its texts do
            direct = members(find_clusters(partitioner.smooth, n, rng))
            voted = renumber((members(leaves.clusters) @ direct.T).toarray().argmax(1))
            if voted.max() + 1 == n:
                candidates.append(voted)
        return max(candidates, key=lambda x: partitioner.score(leaves.merge(x)))

    groups = max(
        map(best, [n_parents] if n_parents else COUNTS),
        key=lambda x: partitioner.word_gain(leaves.merge(x)) - PRICE * x.max(),
    )
    features = unit_rows(model.features)
    nearest = (features @ features[present].T).argmax(1)  # for a topic without texts
    nearest[present] = np.arange(len(present))
    return groups[nearest]
