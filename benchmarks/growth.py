"""`rltm fit` for one epoch on 20 Newsgroups twice over, and twenty times over.

The default trains on at most `graph_size` documents, so both rows train on 20,000. What grows is
reading, cleaning, counting, and giving every post its topics.
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
from commands import rltm
from common import newsgroups_flags, parser, print_table

from rltm_jax.readers.records import read_records


def write_copies(data_dir: Path, copies: int, folder: Path) -> list[object]:
    """Each copy lacks another twentieth of its words, so that none is set aside as a repeat."""
    source, embeddings, _ = newsgroups_flags(data_dir)
    posts = [text.split(" ") for text in read_records(source).texts]
    with (folder / "posts.jsonl").open("w") as file:
        for copy in range(copies):
            for words in posts:
                kept = words.copy()
                del kept[1 + copy :: 20]
                print(json.dumps({"text": " ".join(kept)}), file=file)
    np.save(folder / "posts.npy", np.tile(np.load(embeddings.partition("=")[2]), (copies, 1)))
    return [folder / "posts.jsonl", "--embeddings", folder / "posts.npy", "--set=epochs=1"]


def main() -> None:
    data_dir, rows = parser(__doc__).parse_args().data_dir, []
    for copies in (2, 20):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            os.environ["RLTM_CACHE"] = str(folder / "cache")
            taken, memory = rltm("fit", *write_copies(data_dir, copies, folder), "--out", folder)
            summary = json.loads((folder / "summary.json").read_text())
        posts = summary["documents"]["read"]
        sizes = f"{posts:,}", f"{min(posts, summary['config']['graph_size']):,}"
        rows.append((*sizes, taken, taken / (rows[0][2] if rows else taken), memory))
    print_table(["posts", "trained on", "s", "times the first", "peak resident GB"], rows)


if __name__ == "__main__":
    main()
