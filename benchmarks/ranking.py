"""What each factor of the words' ranking adds, on the runs that compare.py has stored."""

from unittest import mock

import numpy as np
from common import parser, print_table
from labelled import CORPORA, add_arguments, labelled, our_ranking, runs_of
from peers import ours

from rltm_jax import metrics
from rltm_jax.clustering.membership import renumber
from rltm_jax.fit import ranking
from rltm_jax.scores.coherence import npmi_from_counts

FACTORS = ("commonness", "exclusivity", "company")


def main() -> None:
    arguments = add_arguments(parser(__doc__), CORPORA).parse_args()
    cases = [
        (labelled(arguments.data_dir, name).job.corpus.counts, renumber(run["documents"][::2]))
        for name in arguments.corpora
        for run in runs_of(arguments, name, "default", ours)
    ]

    def figures() -> list[float]:
        """Words are ranked on the even rows, and scored in the odd ones."""
        tops = [(ranking.top_ids(our_ranking(x[::2], topics), 10), x[1::2]) for x, topics in cases]
        npmi = np.mean([npmi_from_counts(*pair)[1].mean() for pair in tops])
        return [float(npmi), float(np.mean([metrics.diversity(top.tolist()) for top, _ in tops]))]

    rows = [("all factors", *figures())]
    for factor in FACTORS:
        with mock.patch.object(ranking, factor, lambda *_: 1):
            rows.append((f"without {factor}", *figures()))
    print_table(["ranking", "held-out strict NPMI", "diversity"], rows)


if __name__ == "__main__":
    main()
