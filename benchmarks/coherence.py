"""Scoring 100 sets of 20 topics on 20 Newsgroups, against gensim's c_npmi with the same window.

Both get the same lists of words. gensim gets all sets at once, so that it too reads the corpus
only once, and its dictionary is built off the clock.
"""

import numpy as np
from common import newsgroups, parser, print_table, seconds
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel

from rltm_jax import metrics
from rltm_jax.readers.records import read_records

WINDOW = 10


def main() -> None:
    data_dir = parser(__doc__).parse_args().data_dir
    corpus = newsgroups(data_dir)
    records = read_records(data_dir / "20newsgroups.jsonl.gz", label="label")
    space, clean = corpus.preprocessing.spacer(), corpus.preprocessing.cleaner()
    documents = [list(filter(None, map(clean, space(text).split()))) for text in records.texts]
    # Topics as a model might find them: ten of each newsgroup's hundred most telling words.
    rng, labels = np.random.default_rng(0), np.array(records.columns["label"])
    shares = [corpus.counts[labels == x].sum(0) / corpus.counts.sum(0) for x in np.unique(labels)]
    pools = np.array(corpus.vocabulary)[np.argsort(shares)[:, -100:]]
    topics = [rng.choice(pool, 10, replace=False).tolist() for _ in range(100) for pool in pools]
    dictionary = Dictionary(documents)

    def gensim(some: list[list[str]]) -> list[float]:
        options = {"texts": documents, "dictionary": dictionary, "window_size": WINDOW}
        return CoherenceModel(topics=some, coherence="c_npmi", **options).get_coherence_per_topic()

    ours = float(
        np.median(
            [seconds(lambda: metrics.npmi(topics, documents, window=WINDOW)) for _ in range(3)]
        )
    )
    at_once, one_set = seconds(lambda: gensim(topics)), seconds(lambda: gensim(topics[:20]))
    print_table(
        ["scorer", "s", "times ours"],
        [
            ("rltm_jax.metrics.npmi, all sets", ours, 1.0),
            ("gensim, all sets in one call", at_once, at_once / ours),
            ("gensim, one set of the hundred", one_set, one_set / ours),
        ],
    )


if __name__ == "__main__":
    main()
