"""NPMI while training: in the step, from word pairs or postings, or on the host from the corpus.

All are exact. A table of pairs makes a score nearly free, but long documents and a large vocabulary
make it too large to hold or too slow to count. Postings cost a step more, the more documents.
"""

import dataclasses
import math

from ml_collections import ConfigDict

from rltm_jax.core.metrics import TOP_WORDS
from rltm_jax.corpus import Corpus
from rltm_jax.fit.memory import device_bytes, posting_bytes, word_pairs
from rltm_jax.runs.padding import can_pad, pad_program
from rltm_jax.runs.program import Program, step_flops

# Limits by judgement.
MAX_SHARE = 0.1  # of the training time, for scoring
MAX_PAIRS = 2**26  # in a table, which then takes half a gigabyte
FREE_SECONDS = 2.0  # of counting pairs, which even the shortest run may spend
# A model of the costs, since a clock would make the history differ from run to run. Only their
# orders of magnitude matter. The accelerator's are estimates.
FLOPS = {"cpu": 8e10, "accelerator": 2e13}
POSTING_SECONDS = {"cpu": 3e-10, "accelerator": 2e-12}  # for 32 documents of a pair of words
PAIR_SECONDS = 5e-9  # to count one document's pair of words
DISTINCT_SECONDS = 4e-8  # to enter a pair in the table
CALL_SECONDS = 5e-3  # to score on the host at all,
ENTRY_SECONDS = 1e-8  # and for each count and each entry of β,
TOPIC_SECONDS = 1.1e-8  # and for each topic in each document


def choose_scoring(program: Program, config: ConfigDict, corpus: Corpus) -> Program:
    """The program with `npmi_every` and `postings` chosen."""
    if (config.npmi_every or 1) > 1:
        return dataclasses.replace(program, npmi_every=config.npmi_every)
    spec = program.spec
    device = "accelerator" if program.dense else "cpu"
    room = device_bytes(config)
    step = step_flops(pad_program(program).spec, program.batch_size) / FLOPS[device]
    n_steps = program.steps_per_epoch * config.epochs * config.seeds
    topics_in_documents = spec.n_topics * corpus.counts.shape[0]

    pairs, distinct = word_pairs(corpus)
    counting = pairs * PAIR_SECONDS + distinct * DISTINCT_SECONDS
    table_fits = distinct <= min(MAX_PAIRS, room / 100)
    is_quick = config.npmi_every or counting <= max(MAX_SHARE * step * n_steps, FREE_SECONDS)
    reading = TOP_WORDS**2 * topics_in_documents / 32 * POSTING_SECONDS[device]
    # Postings cost an accelerator more traffic. A padded program has fewer shapes with them.
    table_wins = is_quick if program.dense else counting < reading * n_steps
    if posting_bytes(corpus) <= room / 8 and reading <= MAX_SHARE * step:
        postings = can_pad(program) or not (table_fits and table_wins)
        return dataclasses.replace(program, postings=postings)
    if table_fits and is_quick:
        return program

    entries = corpus.counts.nnz + spec.n_topics * spec.vocab_size
    scoring = CALL_SECONDS + ENTRY_SECONDS * entries + TOPIC_SECONDS * topics_in_documents
    every = min(math.ceil(scoring / (MAX_SHARE * step)), program.steps_per_epoch)
    return dataclasses.replace(program, npmi_every=config.npmi_every or every)
