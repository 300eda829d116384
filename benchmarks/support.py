"""Whether a topic's support is the chance that it comes back from other texts of its source."""

import numpy as np
from common import parser, print_table
from teaching import read

from rltm_jax import TopicModel
from rltm_jax.fit.consensus import FOUND, jaccard

EDGES = (0.25, 0.5, 0.75)


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--corpora", nargs="+", default=["stackoverflow", "snippets", "reuters"])
    asking.add_argument("--sizes", nargs="+", type=int, default=[500, 3000], help="of a half")
    asking.add_argument("--topics", type=int, default=20)
    arguments, claimed, came_back = asking.parse_args(), [], []
    for name in arguments.corpora:
        whole = read(arguments.data_dir, name)
        order = np.random.default_rng(0).permutation(len(whole.texts))
        for size in np.minimum(arguments.sizes, len(order) // 2):
            halves = whole.take(order[:size]), whole.take(order[size : 2 * size])
            both = whole.take(order[: 2 * size])
            models = [
                TopicModel(arguments.topics).fit(x.texts, embeddings=x.vectors) for x in halves
            ]
            topics = [model.transform(both.texts, both.vectors).argmax(1) for model in models]
            overlaps = jaccard(*topics, arguments.topics)
            claimed += [x for model in models for x in model.topics()["support"]]
            came_back += [*(overlaps.max(1) >= FOUND), *(overlaps.max(0) >= FOUND)]
    pairs = np.c_[claimed, came_back]
    bins = np.digitize(claimed, EDGES, right=True)
    print_table(
        ["support up to", "topics", "mean support", "came back"],
        [
            (edge, len(some), *some.mean(0).tolist())
            for number, edge in enumerate((*EDGES, 1.0))
            if len(some := pairs[bins == number])
        ],
    )


if __name__ == "__main__":
    main()
