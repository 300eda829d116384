"""What can be done by guessing at a corpus that is not ready yet.

The default's step is compiled in the background, while a core would idle. JAX keeps the result, and
a wrong guess at a shape costs only the time.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from scipy import sparse

from rltm_jax.config import load_config
from rltm_jax.corpus import Corpus, preprocessing_of
from rltm_jax.embedding.vectors import width_of
from rltm_jax.runtime.engine import Engine
from rltm_jax.runtime.inputs import Inputs
from rltm_jax.runtime.memory import choose_width
from rltm_jax.runtime.plan import USUAL_WIDTH, Plan, make_plan
from rltm_jax.runtime.rounding import can_round
from rltm_jax.runtime.starts import needs_neighbours

LONG_CHARACTERS = 8_000_000  # these take about a second to count, and fill the vocabulary
MEASURED_TEXTS = 500  # enough to tell that


def before_counting(config: ConfigDict, texts: Sequence[str], embeddings: Any) -> Future:
    """Padded shapes follow from the number of texts, if those are long enough."""

    stride = 1 + len(texts) // MEASURED_TEXTS
    is_long = stride * sum(map(len, texts[::stride])) >= LONG_CHARACTERS

    def guess() -> None:
        if is_long and config.n_topics and config.vocab_size:
            width = USUAL_WIDTH if embeddings is None else width_of(embeddings)
            plan = make_plan(config, _stand_in(config, len(texts)), width)
            if plan.program.postings:  # a table of pairs has a size that only counting tells
                _compile(plan)

    return _in_background(guess)


def before_embedding(
    config: ConfigDict, corpus: Corpus, *, compiles: bool, width: int = USUAL_WIDTH
) -> Future:
    """It also refuses a job that cannot fit in memory, since embedding may take long."""
    guess = make_plan(load_config(config, n_topics=config.n_topics or 2), corpus, width)
    return _in_background(lambda: _compile(guess) if compiles and config.n_topics else None)


def _stand_in(config: ConfigDict, n_texts: int) -> Corpus:
    """Of one word a text."""
    rows, size, no = np.arange(n_texts), config.vocab_size, np.zeros(n_texts, bool)
    counts = sparse.csr_array((np.ones(n_texts, np.int32), (rows, rows % size)), (n_texts, size))
    return Corpus(counts, [""] * size, None, no, no, no, preprocessing_of(config), [""] * n_texts)


def _compile(plan: Plan) -> None:
    config, corpus, program, _ = plan
    needs_no_vectors = can_round(program) and needs_neighbours(config) and not corpus.is_test.any()
    if needs_no_vectors and program.n_devices == 1:
        Engine(plan, Inputs(config, corpus), choose_width(config, program, config.seeds))


def _in_background(work: Callable[[], None]) -> Future:
    pool = ThreadPoolExecutor(1)
    done = pool.submit(work)
    pool.shutdown(wait=False)
    return done
