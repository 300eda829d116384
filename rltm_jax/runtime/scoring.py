"""NPMI while training: in the step from a table of word pairs, or on the host from the corpus.

Both are exact. The table makes a score nearly free, but long documents and a large vocabulary
make it too large to hold or too slow to count.
"""

import math

import numpy as np
from ml_collections import ConfigDict
from scipy import sparse

from rltm_jax.corpus.corpus import Corpus
from rltm_jax.metrics.coherence import npmi_from_counts
from rltm_jax.runtime.memory import device_bytes, on_cpu, word_pairs
from rltm_jax.training.program import Program, step_flops

MAX_SHARE = 0.1  # of the training time
MAX_PAIRS = 2**26
FREE_SECONDS = 2.0
# A model of the costs, since a clock would make the history differ from run to run.
CPU_FLOPS, ACCELERATOR_FLOPS = 8e10, 2e13
PAIR_SECONDS, ENTRY_SECONDS, BIT_SECONDS, CALL_SECONDS = 5e-9, 1e-8, 2e-10, 5e-3


def choose_npmi_every(config: ConfigDict, program: Program, corpus: Corpus) -> int:
    """The value of `Program.npmi_every`."""
    spec = program.spec
    step = step_flops(spec, program.batch_size) / (CPU_FLOPS if on_cpu() else ACCELERATOR_FLOPS)
    training = step * program.steps_per_epoch * config.epochs * config.seeds
    pairs, distinct = word_pairs(corpus)
    table_fits = distinct <= min(MAX_PAIRS, device_bytes(config) / 100)
    if config.npmi_every:
        return 0 if config.npmi_every == 1 and table_fits else config.npmi_every
    if table_fits and pairs * PAIR_SECONDS <= max(MAX_SHARE * training, FREE_SECONDS):
        return 0
    scoring = CALL_SECONDS + ENTRY_SECONDS * (corpus.counts.nnz + spec.n_topics * spec.vocab_size)
    scoring += BIT_SECONDS * 55 * spec.n_topics * corpus.counts.shape[0]
    return min(math.ceil(scoring / (MAX_SHARE * step)), program.steps_per_epoch)


def score_top_words(top_ids: np.ndarray, counts: sparse.csr_array) -> dict[str, float]:
    """NPMI, strict NPMI and diversity of one run's [topics, top] words."""
    npmi, strict = npmi_from_counts(top_ids, counts)
    diversity = len(np.unique(top_ids)) / top_ids.size
    return {"npmi": npmi.mean(), "npmi_strict": strict.mean(), "diversity": diversity}
