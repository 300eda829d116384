"""How a step of the paper's model grows with V and K, beside how its arithmetic grows."""

import numpy as np
from common import parser, print_table, product_flops
from step import timer

from rltm_jax import Spec
from rltm_jax.runs.memory import count_workers
from rltm_jax.sweeps.synthetic import synthetic

SHAPES = ((2000, 20), (20_000, 20), (2000, 200), (20_000, 200))
ROUNDS = 5


def main() -> None:
    parser(__doc__).parse_args()
    timers = [timer(synthetic(8192, 100, *shape), n_topics=shape[1]) for shape in SHAPES]
    times = np.median([[one(count_workers()) for one in timers] for _ in range(ROUNDS)], axis=0)
    flops = np.array([product_flops(Spec(vocab_size=v, n_topics=k)) for v, k in SHAPES], float)
    print_table(
        ["V", "K", "ms", "times the first", "FLOPs, times the first"],
        zip(*np.transpose(SHAPES), 1e3 * times, times / times[0], flops / flops[0], strict=True),
    )


if __name__ == "__main__":
    main()
