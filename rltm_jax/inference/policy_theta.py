"""A trained policy's own view of documents."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from rltm_jax.config import DECLARED_VALUES, make_spec
from rltm_jax.core.batch import Batch
from rltm_jax.core.identity import is_own
from rltm_jax.core.readout import expected_theta
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.scorer import first_words
from rltm_jax.inference.scoring import read_texts
from rltm_jax.runs.packing import large_words, pack_narrow, pack_sparse


def policy_theta(
    model: FittedModel,
    texts: Sequence[str],
    embeddings: Any,
    encoder: Any,
    settings: Mapping[str, Any],
) -> np.ndarray:
    """Without dropout or sampling. Batch norm takes its statistics from these documents.

    `settings` give again a user's own network or policy, which a model cannot store.
    """
    n_topics, n_words = model.params["beta"].shape
    config = model.config | {"n_topics": n_topics}
    for name in [name for name, value in config.items() if is_own(value)]:
        if name not in ("network", "policy"):  # it only shaped the training
            config[name] = DECLARED_VALUES[name]
        elif isinstance(settings.get(name, ""), str):
            raise InputError(
                f"The model was trained with a {name} of your own, which is not stored. Give it "
                f"again with model.set_params(settings={{{name!r}: ...}})."
            )
        else:
            config[name] = settings[name]
    units = model.units_of(texts)
    documents = read_texts(model, model.preprocessing.cleaned(units), embeddings, encoder)
    counts, vectors = documents.take(np.arange(len(units)))
    blocks = [first_words(counts, n_words)]
    is_cpu = jax.default_backend() == "cpu"
    batch = Batch(
        vectors, pack_sparse(blocks) if is_cpu else pack_narrow(blocks, large_words(blocks))
    )
    width = 0 if vectors is None else vectors.shape[1]
    spec = make_spec(config, vocab_size=n_words, embedding_size=width)
    params = traverse_util.unflatten_dict(model.params, sep="-")
    theta = expected_theta(jax.device_put(params), jax.device_put(batch), spec)
    return Assignment(np.asarray(theta), units).by_record().proportions
