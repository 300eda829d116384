"""What can be done before the encoder runs, which may be the longest part of a fit."""

from concurrent.futures import Future, ThreadPoolExecutor

from ml_collections import ConfigDict

from rltm_jax.config import load_config
from rltm_jax.corpus import Corpus
from rltm_jax.runtime.engine import Engine
from rltm_jax.runtime.inputs import Inputs
from rltm_jax.runtime.memory import choose_width
from rltm_jax.runtime.plan import USUAL_WIDTH, make_plan
from rltm_jax.runtime.rounding import can_round
from rltm_jax.runtime.starts import needs_neighbours


def look_ahead(
    config: ConfigDict, corpus: Corpus, *, compiles: bool, width: int = USUAL_WIDTH
) -> Future:
    """Refuses a job that cannot fit in memory, by a guess at the embeddings' width.

    It also compiles the default's step in the background. JAX keeps the result, and a wrong guess
    costs only the time.
    """
    guess = make_plan(load_config(config, n_topics=config.n_topics or 2), corpus, width)
    program = guess.program
    needs_no_vectors = can_round(program) and needs_neighbours(config) and not corpus.is_test.any()

    def compile_step() -> None:
        if compiles and config.n_topics and needs_no_vectors and program.n_devices == 1:
            n_runs = choose_width(guess.config, program, config.seeds)
            Engine(guess, Inputs(guess.config, corpus), n_runs)

    pool = ThreadPoolExecutor(1)
    done = pool.submit(compile_step)
    pool.shutdown(wait=False)
    return done
