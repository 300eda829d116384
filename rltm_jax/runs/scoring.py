"""NPMI while training: in the step, from word pairs or postings, or on the host from the corpus.

All are exact. A table of pairs makes a score nearly free, but long documents and a large vocabulary
make it too large to hold or too slow to count. Postings cost a step more, the more documents.
"""

import dataclasses
import math

import numpy as np
from ml_collections import ConfigDict
from scipy import sparse

from rltm_jax.core.metrics import TOP_WORDS
from rltm_jax.corpus import Corpus
from rltm_jax.runs.memory import device_bytes, on_cpu, posting_bytes, word_pairs
from rltm_jax.runs.program import Program, step_flops
from rltm_jax.runs.rounding import can_round, round_shapes
from rltm_jax.scores.coherence import npmi_from_counts

# Limits by judgement.
MAX_SHARE = 0.1  # of the training time, for scoring
MAX_PAIRS = 2**26  # in a table, which then takes half a gigabyte
FREE_SECONDS = 2.0  # of counting pairs, which even the shortest run may spend
# A model of the costs, since a clock would make the history differ from run to run. Only
# their orders of magnitude matter, and the accelerator's are estimates.
CPU_FLOPS, ACCELERATOR_FLOPS = 8e10, 2e13
PAIR_SECONDS, ENTRY_SECONDS, BIT_SECONDS, CALL_SECONDS = 5e-9, 1e-8, 2e-10, 5e-3
DISTINCT_SECONDS, POSTING_SECONDS, ACCELERATOR_POSTING_SECONDS = 4e-8, 3e-10, 2e-12


def choose_scoring(program: Program, config: ConfigDict, corpus: Corpus) -> Program:
    """The program with `npmi_every` and `postings` chosen."""
    spec, room = program.spec, device_bytes(config)
    rate = CPU_FLOPS if on_cpu() else ACCELERATOR_FLOPS
    step = step_flops(round_shapes(program).spec, program.batch_size) / rate
    training = step * program.steps_per_epoch * config.epochs * config.seeds
    pairs, distinct = word_pairs(corpus)
    counting = pairs * PAIR_SECONDS + distinct * DISTINCT_SECONDS
    table_fits = distinct <= min(MAX_PAIRS, room / 100)
    reading = TOP_WORDS**2 * spec.n_topics * corpus.counts.shape[0] / 32
    share = reading * (POSTING_SECONDS if on_cpu() else ACCELERATOR_POSTING_SECONDS) / step
    postings_fit = posting_bytes(corpus) <= room / 8
    if (config.npmi_every or 1) > 1:
        return dataclasses.replace(program, npmi_every=config.npmi_every)
    # An accelerator reads postings in one kernel, and searches a table in a dozen.
    saves = not (on_cpu() and table_fits and share * training > counting) or can_round(program)
    if postings_fit and share <= MAX_SHARE and saves:
        return dataclasses.replace(program, postings=True)
    if table_fits and (config.npmi_every or counting <= max(MAX_SHARE * training, FREE_SECONDS)):
        return program
    scoring = CALL_SECONDS + ENTRY_SECONDS * (corpus.counts.nnz + spec.n_topics * spec.vocab_size)
    scoring += BIT_SECONDS * 55 * spec.n_topics * corpus.counts.shape[0]
    every = min(math.ceil(scoring / (MAX_SHARE * step)), program.steps_per_epoch)
    return dataclasses.replace(program, npmi_every=config.npmi_every or every)


def score_top_words(top_ids: np.ndarray, counts: sparse.csr_array) -> dict[str, float]:
    """NPMI, strict NPMI and diversity of one run's [topics, top] words."""
    npmi, strict = npmi_from_counts(top_ids, counts)
    diversity = len(np.unique(top_ids)) / top_ids.size
    return {"npmi": npmi.mean(), "npmi_strict": strict.mean(), "diversity": diversity}
