"""A seed's step on full batches, against eager PyTorch and against its own matrix products."""

import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import jax
import numpy as np
from common import newsgroups, parser, print_table, seconds

from rltm_jax import load_config
from rltm_jax.corpus import Corpus
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.runs.engine import Engine
from rltm_jax.runs.inputs import Inputs, stack
from rltm_jax.runs.memory import count_workers
from rltm_jax.runs.plan import make_plan

STEP_GFLOP = 1.08
BATCHES = 11
ROUNDS = 9


def timer(corpus: Corpus, **settings: object) -> Callable[[int], float]:
    """A function from the number of seeds in flight to the seconds of one seed's step."""
    plan = make_plan(load_config("paper", npmi_every=1, **settings), corpus)
    engine = Engine(plan, Inputs(plan.config, corpus), 1)
    runs = engine.start(np.ones((1, 2), np.uint32), np.array([10**6], np.int32))
    hypers = engine.place(stack([plan.hyper]))

    def segment(_: int) -> None:
        engine.advance(runs, hypers)

    def per_step(n_seeds: int) -> float:
        with ThreadPoolExecutor(n_seeds) as pool:
            taken = seconds(lambda: list(pool.map(segment, range(2 * n_seeds))))
        return taken / (2 * n_seeds * plan.program.segment_steps)

    return per_step


def main() -> None:
    from torch_baseline import make_epoch

    corpus = newsgroups(parser(__doc__).parse_args().data_dir)
    # Whole batches only, so that a cheap short one flatters neither side.
    rows = corpus.train_rows[: BATCHES * 1024]
    corpus = dataclasses.replace(
        corpus, is_spare_copy=~np.isin(np.arange(len(corpus.is_test)), rows)
    )
    dense = corpus.embeddings[rows], corpus.counts[rows].toarray()
    torch_epoch = make_epoch(*dense)
    reinforce, pathwise = timer(corpus), timer(corpus, estimator="pathwise")
    jax.clear_caches()
    zeros = dict.fromkeys(("npmi", "npmi_strict", "diversity"), 0.0)
    with mock.patch("rltm_jax.core.step.topic_metrics", lambda *_: zeros):
        unmeasured = timer(corpus)
    square, cores = np.ones((2048, 2048), np.float32), count_workers()
    cases = {
        "eager PyTorch, pathwise, no metrics": lambda: seconds(torch_epoch) / BATCHES,
        "REINFORCE": lambda: reinforce(cores),
        "REINFORCE, no metrics": lambda: unmeasured(cores),
        "pathwise": lambda: pathwise(cores),
        "REINFORCE, a lone seed": lambda: reinforce(1),
        "pathwise, a lone seed": lambda: pathwise(1),
    }
    if fast_precision() == "bfloat16":
        torch_narrow, narrow = (
            make_epoch(*dense, bfloat16=True),
            timer(corpus, precision="bfloat16"),
        )
        cases["eager PyTorch, bfloat16"] = lambda: seconds(torch_narrow) / BATCHES
        cases["REINFORCE, bfloat16"] = lambda: narrow(cores)
    cases["its matrix products at NumPy's rate"] = lambda: (
        min(seconds(lambda: square @ square) for _ in range(3)) * STEP_GFLOP / 17.18
    )
    # In turns, so that a change in the machine's load falls on all alike.
    times = np.median([[case() for case in cases.values()] for _ in range(ROUNDS)], axis=0)
    print_table(
        ["step", "ms", "times as fast as PyTorch", "times the matrix products' time"],
        [
            (name, 1e3 * t, times[0] / t, t / times[-1])
            for name, t in zip(cases, times, strict=True)
        ],
    )
    print(f"\nThe metrics' share of a step: {1 - times[2] / times[1]:.1%}")


if __name__ == "__main__":
    main()
