"""A trained policy's own view of documents."""

from typing import Any

import jax
import numpy as np
from flax import traverse_util
from scipy import sparse

from rltm_jax.config import SETTINGS, make_spec
from rltm_jax.core import readout
from rltm_jax.core.batch import Batch
from rltm_jax.core.identity import is_own
from rltm_jax.errors import InputError
from rltm_jax.migrate.configs import upgrade_settings
from rltm_jax.runs.packing import pack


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
        upgrade_settings(config) | shaping, vocab_size=counts.shape[1], embedding_size=width
    )
    batch = Batch(*jax.device_put(pack([(counts, embeddings)])))
    nested = traverse_util.unflatten_dict(jax.device_put(params), sep="-")
    return np.asarray(readout.expected_theta(nested, batch, spec))
