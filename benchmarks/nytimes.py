"""One epoch of the New York Times' shape, on synthetic documents. Needs Linux and 8 GB of disk."""

import threading
import time
from pathlib import Path

from common import parser, print_table, product_flops, product_rate, seconds

from rltm_jax import load_config, train
from rltm_jax.progress import showing
from rltm_jax.runs.memory import estimate
from rltm_jax.runs.plan import make_plan
from rltm_jax.sweeps.synthetic import synthetic


def watch_memory(readings: list[int]) -> None:
    """Bytes that no file backs."""
    while True:
        lines = (line.split() for line in Path("/proc/self/status").read_text().splitlines())
        readings.append(1024 * sum(int(x[1]) for x in lines if x[0] in ("RssAnon:", "RssShmem:")))
        time.sleep(0.02)


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--documents", type=int, default=1_800_000)
    asking.add_argument("--estimator", default="reinforce")
    arguments, readings, results = asking.parse_args(), [], []
    threading.Thread(target=watch_memory, args=(readings,), daemon=True).start()
    corpus = synthetic(arguments.documents, 480, 10_283, 300)
    config = load_config("nytimes", epochs=1, estimator=arguments.estimator)
    plan, before = make_plan(config, corpus), product_rate()
    program = plan.program
    with showing(True):
        whole = seconds(lambda: results.append(train(config, corpus)))
    assert not results[0].state.failed.any()
    taken, rate = results[0].timing["train_s"], (before + product_rate()) / 2
    achieved = product_flops(program.spec) * arguments.documents / taken
    rows = [
        ("documents", f"{arguments.documents:,}"),
        ("distinct words in each", corpus.counts.nnz / arguments.documents),
        ("the epoch, with its NPMI, s", taken),
        ("the same with compiling, s", whole),
        ("its matrix products, GFLOP/s", achieved / 1e9),
        ("a large NumPy product, GFLOP/s", rate / 1e9),
        ("share of that rate", achieved / rate),
        ("peak memory that no file backs, GB", max(readings) / 1e9),
        (
            "its estimate, GB",
            sum(x.size for x in estimate(plan.config, program, corpus, 1, 1)) / 1e9,
        ),
    ]
    print_table(["what", "figure"], rows)


if __name__ == "__main__":
    main()
