"""Our default beside its peers, on every labelled corpus.

Needs the `peers` extra. Times are CPU seconds, so pin each process to one core:

    taskset -c 0 python benchmarks/compare.py --out runs/compare
"""

from common import parser, print_table
from labelled import COLUMNS, CORPORA, add_arguments, labelled, runs_of, score
from peers import MODELS


def main() -> None:
    asking = add_arguments(parser(__doc__), CORPORA)
    asking.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    arguments = asking.parse_args()
    found = {
        (name, model): runs_of(arguments, name, model, MODELS[model])
        for name in arguments.corpora
        for model in arguments.models
    }
    rows = [
        (*key, *score(runs, labelled(arguments.data_dir, key[0])))
        for key, runs in found.items()
        if runs
    ]
    print_table(["corpus", "model", *COLUMNS], rows)


if __name__ == "__main__":
    main()
