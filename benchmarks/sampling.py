"""The default on each corpus whose embeddings it predicts, beside the same with all embedded."""

from common import parser, print_table
from labelled import CORPORA, labelled, spread
from peers import Job, ours

from rltm_jax import load_config, make_corpus, metrics


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--corpora", nargs="+", default=CORPORA)
    asking.add_argument("--runs", type=int, default=2)
    arguments, rows = asking.parse_args(), []
    for name in arguments.corpora:
        whole, labels = labelled(arguments.data_dir, name)
        sampled = make_corpus(whole.corpus.texts, load_config(n_topics=whole.n_topics))
        if sampled.predictor is None:
            continue
        for how, job in (("all embedded", whole), ("a sample", Job(sampled, whole.n_topics))):
            found = (ours(job, seed)["documents"] for seed in range(arguments.runs))
            scores = [metrics.alignment(topics, labels) for topics in found]
            rows.append((name, how, *(spread([x[key] for x in scores]) for key in ("ari", "nmi"))))
    print_table(["corpus", "embeddings", "ARI", "NMI"], rows)


if __name__ == "__main__":
    main()
