"""A corpus as the model reads it: scaled, split, and on the device."""

from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy import sparse

from rltm_jax.corpus.corpus import Corpus
from rltm_jax.corpus.scaling import Scaling
from rltm_jax.metrics.cooccurrence import Cooccurrence, count_cooccurrence
from rltm_jax.training.batches import Documents, to_device


class Inputs(NamedTuple):
    train: Documents
    test: Documents | None
    table: Cooccurrence  # over train and test together, as the paper has it


def scaling_of(config: ConfigDict, corpus: Corpus) -> Scaling:
    center = None
    if config.center_embeddings and corpus.embeddings is not None:
        center = corpus.embeddings[corpus.train_rows].mean(0, dtype=np.float64).astype(np.float32)
    return Scaling(config.binary_counts, center)


def prepare_inputs(config: ConfigDict, corpus: Corpus) -> Inputs:
    scaling = scaling_of(config, corpus)

    def documents(rows: np.ndarray) -> Documents:
        embeddings = None
        if corpus.embeddings is not None:
            embeddings = scaling.embeddings(corpus.embeddings[rows])
        return to_device(scaling.counts(sparse.csr_array(corpus.counts[rows])), embeddings)

    with jax.ensure_compile_time_eval():
        table = jax.device_put(count_cooccurrence(corpus.counts[corpus.has_words]))
    test = documents(corpus.test_rows) if len(corpus.test_rows) else None
    return Inputs(documents(corpus.train_rows), test, table)
