"""A trained policy's own view of documents."""

from typing import Any

import jax
import numpy as np
from flax import traverse_util
from scipy import sparse

from rltm_jax.config import load_config
from rltm_jax.model.policy import Batch, Gaussian, Policy, mean_weights, to_theta
from rltm_jax.runtime.packing import pack
from rltm_jax.runtime.plan import make_spec


def expected_theta(
    params: dict[str, np.ndarray],
    config: dict[str, Any],
    counts: sparse.csr_array,
    embeddings: np.ndarray | None,
) -> np.ndarray:
    """Without dropout or sampling. Batch norm takes its statistics from these documents."""
    width = 0 if embeddings is None else embeddings.shape[1]
    spec = make_spec(load_config(config), vocab_size=counts.shape[1], embedding_size=width)
    salts = np.zeros((counts.shape[0], 2 * len(spec.hidden_sizes) + 1), np.uint32)
    variables = {"params": traverse_util.unflatten_dict(params, sep="-")["policy"]}
    batch = Batch(*jax.device_put(pack([(counts, embeddings)])))
    policy = Policy(spec).apply(variables, batch, salts, 0.0)
    assert isinstance(policy, Gaussian)
    return np.asarray(to_theta(mean_weights(policy, spec), 1.0, spec))
