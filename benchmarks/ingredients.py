"""What each ingredient of the default recipe adds: the default without it."""

import contextlib
import functools
from typing import Any
from unittest import mock

from common import parser, print_table
from labelled import COLUMNS, CORPORA, add_arguments, labelled, runs_of, score
from peers import Job, ours

from rltm_jax import load_config, make_corpus
from rltm_jax.config import CORPUS_SETTINGS

# Each is a change of settings, or of a constant that is named by its module.
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no training": {"epochs": 0},
    "no neighbours reward": {"neighbour_weight": 0},
    "no words reward": {"rewards": ["neighbours"]},
    "a policy that reads no words": {"inputs": "embedding"},
    "a k-means start": {"start": "kmeans"},
    "no words in the graph": {"clustering.graph.WORD_WEIGHT": 0},
    "links of equal weight": {"clustering.graph.RANK_DECAY": 0},
    "no smoothing": {"clustering.halves.HOPS": 0},
    "no merge trees": {"clustering.partitions.LINKAGES": ()},
    "no price for cut links": {"clustering.partitions.CUT_PRICE": 0},
    "no bonus for even sizes": {"clustering.partitions.EVEN": 0},
    "no clearance": {"clustering.partitions.CLEAR": float("inf")},
    "a last run a third as long": {"runtime.seeds.LAST_RUN_FACTOR": 2},
    "no phrases or inflections": {"phrases": False, "merge_inflections": False},
    "all copies": {"limit_copies": False},
    "the exact estimator": {"estimator": "exact"},
}


def changed(job: Job, seed: int, changes: dict[str, Any]) -> dict[str, Any]:
    settings = {name: x for name, x in changes.items() if "." not in name}
    if settings.keys() & CORPUS_SETTINGS.keys():
        config = load_config(n_topics=job.n_topics, **settings)
        corpus = make_corpus(job.corpus.texts, config, embeddings=job.corpus.embeddings)
        job = job._replace(corpus=corpus)
    with contextlib.ExitStack() as patches:
        for name in changes.keys() - settings.keys():
            patches.enter_context(mock.patch(f"rltm_jax.{name}", changes[name]))
        return ours(job, seed, **settings)


def main() -> None:
    asking = add_arguments(parser(__doc__), CORPORA[:2])
    asking.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=list(VARIANTS))
    arguments, rows = asking.parse_args(), []
    for name in arguments.corpora:
        for variant in arguments.variants:
            if runs := runs_of(
                arguments, name, variant, functools.partial(changed, changes=VARIANTS[variant])
            ):
                rows.append((name, variant, *score(runs, labelled(arguments.data_dir, name))[:-1]))
    print_table(["corpus", "recipe", *COLUMNS[:-1]], rows)


if __name__ == "__main__":
    main()
