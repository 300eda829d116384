"""A run's start, from its own random half of the graph. So runs differ as other texts would."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from scipy import sparse

from rltm_jax.clustering.blocks import normalise, pad_rows, padded_size
from rltm_jax.clustering.graph import Graph
from rltm_jax.clustering.kmeans import Draws, kmeans
from rltm_jax.clustering.partitions import AROUND_HOPS, HOPS, Partitioner, draw_divisions
from rltm_jax.clustering.walks import Steps, make_steps, take_steps

LEAST_PER_TOPIC = 5  # documents; a smaller corpus gives more than half
STAY = 1e-3  # the weight of a link to itself, for a document whose neighbours were all left out


class Task(NamedTuple):
    """The device's part of a start. Its shapes do not depend on the draw, so it may be traced."""

    steps: Steps
    points: Any
    draws: list[Draws]


def divide(task: Task) -> tuple[Array, Array, list[Array]]:
    smooth = jax.jit(normalise)(take_steps(task.steps, jax.jit(normalise)(task.points), HOPS))
    around = take_steps(task.steps, task.points, AROUND_HOPS)
    return smooth, around, [kmeans(smooth, some)[1] for some in task.draws]


class Half:
    def __init__(self, graph: Graph, n_topics: int, key: Any) -> None:
        self.n_documents, self.n_topics = len(graph.points), n_topics
        self.rng = np.random.default_rng(np.asarray(key))
        size = max(self.n_documents // 2, LEAST_PER_TOPIC * n_topics)
        rows = self.rng.permutation(self.n_documents)[:size]
        degrees = np.diff(graph.links[rows][:, rows].indptr)
        self.rows = rows[np.argsort(-degrees, kind="stable")]  # as a walk wants them
        own, loops = graph.among(self.rows), STAY * sparse.eye_array(len(rows), dtype=np.float32)
        self.graph = own._replace(links=sparse.csr_array(own.links + loops))

    def task(self) -> Task:
        points = pad_rows(self.graph.points, padded_size(len(self.rows)))
        draws = draw_divisions(len(self.rows), self.n_topics, self.rng)
        return Task(make_steps(self.graph.links), points, draws)

    def choose(self, smooth: Any, around: Any, divisions: list[Any]) -> np.ndarray:
        """From what `divide` gives: each document's cluster, or −1 outside this half."""
        walked = (np.asarray(x)[: len(self.rows)] for x in (smooth, around))
        clusters = np.full(self.n_documents, -1)
        clusters[self.rows] = Partitioner(self.graph, *walked).choose(divisions, self.n_topics)
        return clusters

    def clusters(self) -> np.ndarray:
        with jax.core.eval_context():  # real arrays, also under a user's `jit`
            return self.choose(*divide(jax.device_put(self.task())))
