"""A trained policy's own view of documents."""

from typing import Any

import jax
import numpy as np
from flax import traverse_util
from scipy import sparse

from rltm_jax.config import SETTINGS, load_config
from rltm_jax.core.batch import Batch
from rltm_jax.core.naming import is_own
from rltm_jax.core.policy import apply_policy, to_theta
from rltm_jax.errors import InputError
from rltm_jax.runs.packing import pack
from rltm_jax.runs.plan import make_spec


def expected_theta(
    params: dict[str, np.ndarray],
    config: dict[str, Any],
    counts: sparse.csr_array,
    embeddings: np.ndarray | None,
) -> np.ndarray:
    """Without dropout or sampling. Batch norm takes its statistics from these documents."""
    width = 0 if embeddings is None else embeddings.shape[1]
    for name in (name for name in ("network", "policy") if is_own(config.get(name))):
        raise InputError(
            f"The model was trained with a {name} of your own, which is not stored. Give it again "
            f"with model.set_params(settings={{{name!r}: ...}})."
        )
    # The other parts, and schedules, only shaped the training.
    shaping = {name: SETTINGS[name].default for name, value in config.items() if is_own(value)}
    spec = make_spec(
        load_config(config | shaping), vocab_size=counts.shape[1], embedding_size=width
    )
    batch = Batch(*jax.device_put(pack([(counts, embeddings)])))
    policy = apply_policy(
        {"policy": traverse_util.unflatten_dict(jax.device_put(params), sep="-")["policy"]},
        batch,
        spec.module,
        spec.distribution,
    )
    return np.asarray(to_theta(jax.vmap(spec.distribution.mean)(policy), 1.0, spec.theta_softmax))
