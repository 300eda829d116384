"""The topics and parents that `n_topics="auto"` chooses, against the labels."""

from common import parser, print_table
from teaching import read

from rltm_jax import TopicModel, metrics


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--corpora", nargs="+", default=["agnews", "snippets"])
    arguments, table = asking.parse_args(), []
    for name in arguments.corpora:
        own = read(arguments.data_dir, name)
        details = TopicModel("auto").fit(own.texts, embeddings=own.vectors).details()
        row: list[object] = [name, len(set(own.labels))]
        for level in ("name", "parent"):
            found = details.get(level, details["name"]).factorize()[0]
            row += [found.max() + 1, metrics.alignment(found, own.labels)["nmi"]]
        table.append(row)
        print(name, *row[1:], "; ".join(details.get("parent", details["name"]).dropna().unique()))
    print_table(["corpus", "labels", "topics", "NMI", "parents", "NMI"], table)


if __name__ == "__main__":
    main()
