"""What each ingredient of the default recipe adds: the default without it."""

import functools

from common import parser, print_table
from labelled import COLUMNS, DEVELOPMENT, add_arguments, labelled, runs_of, score
from peers import ours

VARIANTS = {
    "default": {},
    "no training": {"epochs": 0},
    "no neighbours reward": {"neighbour_weight": 0},
    "no words reward": {"rewards": ["neighbours"]},
    "a policy that reads no words": {"inputs": "embedding"},
    "a k-means start": {"start": "kmeans"},
    "topics=auto": {"n_topics": "auto"},
}


def main() -> None:
    asking = add_arguments(parser(__doc__), DEVELOPMENT[:2])
    asking.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=list(VARIANTS))
    arguments, rows = asking.parse_args(), []
    for name in arguments.corpora:
        for variant in arguments.variants:
            if runs := runs_of(
                arguments, name, variant, functools.partial(ours, **VARIANTS[variant])
            ):
                rows.append((name, variant, *score(runs, labelled(arguments.data_dir, name))[:-1]))
    print_table(["corpus", "recipe", *COLUMNS[:-1]], rows)


if __name__ == "__main__":
    main()
