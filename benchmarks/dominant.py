"""One label with 95% of the texts, and three small ones."""

from collections import Counter

import numpy as np
from common import parser, print_table
from teaching import read

from rltm_jax import TopicModel, metrics

LARGE, MOST = 0.95, 2000
CORPORA = ("stackoverflow", "insurance", "reuters", "googlenews", "20newsgroups", "agnews")


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--corpora", nargs="+", default=CORPORA)
    arguments, table = asking.parse_args(), []
    for name in arguments.corpora:
        whole, rng = read(arguments.data_dir, name), np.random.default_rng(0)
        labels = whole.labels
        large, *small = (
            rng.permutation(np.flatnonzero(labels == label))[:MOST]
            for label, _ in Counter(labels).most_common(4)
        )
        each = round(len(large) * (1 - LARGE) / LARGE / 3)
        own = whole.take(rng.permutation(np.concatenate([large, *(x[:each] for x in small)])))
        topics = TopicModel(4).fit_transform(own.texts, embeddings=own.vectors).argmax(1)
        sizes = np.bincount(topics) / len(topics)
        table.append((name, len(topics), metrics.alignment(topics, own.labels)["ari"], sizes.max()))
    print_table(["corpus", "texts", "ARI", "largest topic"], table)


if __name__ == "__main__":
    main()
