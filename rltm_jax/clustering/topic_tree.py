"""The tree in which like topics join."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial import distance

from rltm_jax.embedding.scaling import unit_rows


def topic_tree(features: np.ndarray) -> list[list[float]]:
    """SciPy's linkage matrix, by the mean cosine distance of the topics' centred features."""
    centred = unit_rows(features.astype(np.float64) - features.mean(0))
    distances = distance.squareform(np.maximum(1 - centred @ centred.T, 0), checks=False)
    return hierarchy.linkage(distances, "average").round(5).tolist()
