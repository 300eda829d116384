"""Our default beside the paper's recipe and four peers, on every labelled corpus.

Needs the `peers` extra. Times are CPU seconds, so pin each process to one core:

    taskset -c 0 python benchmarks/compare.py --out runs/compare
"""

import numpy as np
from common import parser, print_table
from labelled import COLUMNS, CONFIRMATION, DEVELOPMENT, add_arguments, labelled, run_once, score
from peers import MODELS


def main() -> None:
    asking = add_arguments(parser(__doc__), DEVELOPMENT + CONFIRMATION)
    asking.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    arguments = asking.parse_args()
    rows = []
    for name in arguments.corpora:
        data = labelled(arguments.data_dir, name)
        for model in arguments.models:
            paths = [arguments.out / f"{name}-{model}-{seed}.npz" for seed in range(arguments.runs)]
            for seed, path in enumerate(paths):
                run_once(path, MODELS[model], data, seed)
            if all(path.exists() for path in paths):
                runs = [dict(np.load(path)) for path in paths]
                found = round(np.mean([len(run["words"]) for run in runs]))
                rows.append((name, model, found, *score(runs, data)))
    print_table(["corpus", "model", "topics", *COLUMNS], rows)


if __name__ == "__main__":
    main()
