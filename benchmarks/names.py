"""The share of texts that lie nearest to their own topic's name, by an encoder that no fit saw.

It uses only the public interface, so an earlier release can run it too.
"""

import argparse
import gzip
import json
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

from rltm_jax import TopicModel

JUDGE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CORPORA = ("banking77", "insurance", "agnews", "reuters", "stackoverflow", "snippets", "googlenews")
FITTED, JUDGED, TOPICS, CHARACTERS = 4000, 400, 20, 400


def main() -> None:
    asking = argparse.ArgumentParser(description=__doc__)
    asking.add_argument("--data-dir", type=Path, default=Path("../shared/data"))
    asking.add_argument("--corpora", nargs="+", default=CORPORA)
    arguments, judge, shares = asking.parse_args(), SentenceTransformer(JUDGE), []
    for name in arguments.corpora:
        with gzip.open(arguments.data_dir / f"{name}.jsonl.gz", "rt") as file:
            texts = [json.loads(line)["text"] for line in file]
        rows = np.random.default_rng(0).permutation(len(texts))[:FITTED]
        given = arguments.data_dir / f"{name}.all-MiniLM-L6-v2.npy"
        texts, vectors = (
            [texts[row] for row in rows],
            np.load(given)[rows] if given.exists() else None,
        )
        model = TopicModel(TOPICS).fit(texts, embeddings=vectors)
        names, openings = model.topics()["name"].tolist(), [x[:CHARACTERS] for x in texts[:JUDGED]]
        of_texts, of_names = (judge.encode(x, normalize_embeddings=True) for x in (openings, names))
        shares.append(
            np.mean((of_texts @ of_names.T).argmax(1) == model.proportions_[:JUDGED].argmax(1))
        )
        print(f"| {name} | {shares[-1]:.2f} | {'; '.join(names)} |", flush=True)
    print(f"| mean | {np.mean(shares):.3f} | |")


if __name__ == "__main__":
    main()
