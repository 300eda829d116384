"""How often two real texts with different labels, joined, get their two topics as the top two."""

import numpy as np
from common import parser, print_table
from labelled import labelled

from rltm_jax import TopicModel
from rltm_jax.text.languages import ENGLISH_ENCODER

PAIRS = 500


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--corpora", nargs="+", default=["stackoverflow", "agnews", "banking77"])
    arguments, rows = asking.parse_args(), []
    for name in arguments.corpora:
        (corpus, n_topics), labels = labelled(arguments.data_dir, name)
        texts, labels = list(corpus.texts), np.array(labels)
        pairs = np.random.default_rng(0).integers(len(texts), size=(PAIRS, 2))
        pairs = pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]]
        for config in ("default", "kmeans"):
            model = TopicModel(n_topics, config=config, encoder=ENGLISH_ENCODER)
            own = model.fit(texts, embeddings=corpus.embeddings).proportions_.argmax(1)[pairs]
            shares = model.transform([f"{texts[a]} {texts[b]}" for a, b in pairs])
            differ = own[:, 0] != own[:, 1]
            found = (np.sort(np.argsort(shares)[:, -2:]) == np.sort(own)).all(1)[differ]
            rows.append((name, config, found.mean(), np.median(np.sort(shares)[differ, -2])))
    print_table(["corpus", "config", "both on top", "the second topic's median share"], rows)


if __name__ == "__main__":
    main()
