"""From texts and a config to what the functional core takes."""

import numpy as np
from jax.typing import ArrayLike

from rltm_jax.config import ConfigLike, load_config
from rltm_jax.core.batch import Batch
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.spec import Spec
from rltm_jax.corpus import Corpus
from rltm_jax.runs.batches import assemble_batch
from rltm_jax.runs.inputs import Inputs
from rltm_jax.runs.plan import make_plan, make_spec


def configure(config: ConfigLike, corpus: Corpus) -> tuple[Spec, Hyper]:
    """The static and the traced settings with which `train` would run this config.

    Args:
        config: A name, a file or a mapping.
        corpus: From `make_corpus`. It gives the shapes, and the settings that are left to auto.

    Returns:
        A `Spec` and a `Hyper`.

    Examples:
        >>> spec, hyper = configure(load_config("paper", n_topics=4), corpus)
        >>> spec.vocab_size, spec.embedding_size, float(hyper.kl_weight)
        (80, 24, 5.0)
    """
    plan = make_plan(load_config(config), corpus)
    return plan.program.spec, plan.hyper


def make_batch(config: ConfigLike, corpus: Corpus, rows: ArrayLike | None = None) -> Batch:
    """Some documents as `train` would feed them, scaled as the config asks.

    Args:
        config: A name, a file or a mapping.
        corpus: From `make_corpus`.
        rows: [documents], their numbers in the corpus. By default, all training rows.

    Returns:
        A `Batch` with dense counts. For the neighbours reward it has a fourth field, with the
        mean embedding around each document.

    Examples:
        >>> make_batch(config, corpus, range(100)).counts.shape
        (100, 80)
    """
    rows = corpus.train_rows if rows is None else np.asarray(rows)
    config = load_config(config)
    counts, vectors = Inputs(config, corpus).take(rows)
    width = 0 if corpus.embeddings is None else corpus.embeddings.shape[1]
    spec = make_spec(config, n_topics=2, vocab_size=counts.shape[1], embedding_size=width)
    columns = {name: x[rows] for name, x in corpus.columns.items()}
    return assemble_batch(vectors, counts.toarray(), None, columns, spec)
