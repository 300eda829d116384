"""What each ingredient of the default recipe adds: the default without it."""

import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
from common import parser, print_table
from labelled import COLUMNS, DEVELOPMENT, add_arguments, labelled, run_once, score
from peers import Job, Topics, ours

from rltm_jax.metrics.coherence import npmi_from_counts
from rltm_jax.topics import fitting, ranking
from rltm_jax.topics.readout import TAIL

UNTRAINED = {"epochs": 1, "learning_rate": 1e-12}


def changed(**settings: Any) -> Callable[[Job, int], Topics]:
    return functools.partial(ours, **settings)


def replaced(name: str, stand_in: Callable) -> Callable[[Job, int], Topics]:
    return mock.patch(f"rltm_jax.{name}", stand_in)(ours)


VARIANTS = {
    "the default": ours,
    "the k-means start alone": changed(seeds=1, **UNTRAINED),
    "no training": changed(**UNTRAINED),
    "one seed": changed(seeds=1),
    "a random start": changed(start="random"),
    "no embedding reward": changed(embedding_reward=False),
    "vectors not recentred": replaced("ensemble.recentred", lambda member, *_: member),
    "ranking without commonness": replaced("ranking.commonness", lambda *_: 1),
    "ranking without company": replaced("ranking.company", lambda *_: 1),
    "ranking without exclusivity": replaced("ranking.exclusivity", lambda *_: 1),
    "ranking with signatures": replaced("final_model.phrase_shares", lambda *_: 0),
}


def on_unseen_half(job: Job, documents: np.ndarray) -> list[str]:
    """Strict NPMI on the odd rows of words ranked on the even, with `company` and without.

    That factor reads pairs of words, so the same documents would flatter it.
    """
    counts, even = job.corpus.counts, np.arange(0, len(documents), 2)
    proportions = np.eye(job.n_topics)[documents] * (1 - TAIL) + TAIL / job.n_topics

    def figure() -> str:
        weights = ranking.word_relevance(proportions, counts, even, np.zeros(counts.shape[1]))
        return f"{npmi_from_counts(ranking.top_ids(weights, 10), counts[1::2])[1].mean():.3f}"

    return [figure(), mock.patch.object(ranking, "company", lambda *_: 1)(figure)()]


def main() -> None:
    arguments = add_arguments(parser(__doc__), DEVELOPMENT[:2]).parse_args()
    train, results, rows, unseen = fitting.train_on_host, {}, [], []

    def train_once(config: Any, *more: Any) -> Any:
        """Variants that differ only after training share it."""
        if (key := config.to_json()) not in results:
            results[key] = train(config, *more)
        return results[key]

    for name in arguments.corpora:
        data = labelled(arguments.data_dir, name)
        for variant, model in VARIANTS.items():
            paths = [arguments.out / f"{name}-{variant}-{i}.npz" for i in range(arguments.runs)]
            with mock.patch.object(fitting, "train_on_host", train_once):
                for seed, path in enumerate(paths):
                    run_once(path, model, data, seed)
            rows.append((name, variant, *score([dict(np.load(x)) for x in paths], data)[1:-1]))
        results.clear()
        first = np.load(arguments.out / f"{name}-the default-0.npz")
        unseen.append((name, *on_unseen_half(data.job, first["documents"])))
    print_table(["corpus", "recipe", *COLUMNS[1:-1]], rows)
    print_table(["strict NPMI on an unseen half", "with company", "without"], unseen)


if __name__ == "__main__":
    main()
