"""The config `coherent` beside the paper's model, and beside greedy swaps after training."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from common import newsgroups, parser, print_table
from scipy import sparse

import rltm_jax
from rltm_jax import metrics
from rltm_jax.core.parts.topic_rewards import CANDIDATES
from rltm_jax.corpus import Corpus
from rltm_jax.fit.ranking import top_ids
from rltm_jax.scores.coherence import npmi_from_counts
from rltm_jax.sweeps.datasets import read_dataset
from rltm_jax.text.languages import ENGLISH_ENCODER

PASSES, SHARING_PRICE = 3, 0.5
FIGURES = ("paper's NPMI", "unseen NPMI", "diversity", "NMI", "test perplexity", "ms a step")


def swap_greedily(beta: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """The control: each place gets the candidate of best NPMI, less a price for a shared word."""
    present = sparse.csr_array(counts > 0, dtype=np.float32)
    joint = (present.T @ present).toarray() / counts.shape[0]
    with np.errstate(all="ignore"):
        npmi = np.log(np.outer(joint.diagonal(), joint.diagonal())) / np.log(joint) - 1
    npmi, candidates = np.where(joint > 0, npmi, -1), top_ids(beta, CANDIDATES)
    lists = candidates[:, :10].copy()
    for _, topic, place in np.ndindex(PASSES, *lists.shape):
        rest, some = np.delete(lists[topic], place), candidates[topic]
        others = np.bincount(np.delete(lists, topic, 0).ravel(), minlength=len(npmi))[some]
        merits = npmi[some][:, rest].mean(1) - SHARING_PRICE * (1 - 1 / (others + 1))
        lists[topic, place] = some[np.where(np.isin(some, rest), -np.inf, merits).argmax()]
    return lists


def score_words(lists: np.ndarray, corpus: Corpus) -> list[float]:
    return [
        npmi_from_counts(lists, corpus.counts)[0].mean(),
        npmi_from_counts(lists, corpus.counts[corpus.test_rows])[1].mean(),
        len(np.unique(lists)) / lists.size,
    ]


def measure(arguments: Namespace, corpus: Corpus, labels: Any, k: int, seed: int) -> dict:
    """Both models are the same until the rewards join, so those epochs are run once."""
    key, found = jax.random.key(seed), {}
    coherent = rltm_jax.load_config("coherent", n_topics=k, seeds=1)
    n_shared = round(coherent.topic_reward_start * arguments.epochs)
    plain = rltm_jax.load_config("paper", n_topics=k, seeds=1, epochs=n_shared)
    folder = arguments.out / f"shared-{k}-{seed}-{n_shared}"
    state = rltm_jax.train(plain, corpus, key=key, checkpoints=folder).state
    for name, config in (("no reward", plain), ("coherent", coherent)):
        rest = rltm_jax.load_config(config, epochs=arguments.epochs - n_shared)
        result = rltm_jax.train(rest, corpus, key=key, state=state)
        beta, model = result.state.params["beta"][0], result.model(corpus)
        found[name] = [
            *score_words(top_ids(beta, 10), corpus),
            metrics.alignment(model.proportions_.argmax(1), labels)["nmi"],
            float(result.held_out["perplexity"][0]),
            1000 * result.timing["train_s"] / result.timing["steps"],
        ]
        words = (" ".join(x) for x in rltm_jax.top_words(result.state, corpus.vocabulary)[0])
        (arguments.out / f"{k}-{seed}-{name}.txt").write_text("\n".join(words))
        if config is plain:
            swapped = swap_greedily(beta, corpus.counts[corpus.train_rows])
            found["no reward, then swaps"] = score_words(swapped, corpus)
    return found


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--topics", nargs="+", type=int, default=[20, 50, 200])
    asking.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    asking.add_argument("--epochs", type=int, default=1000)
    asking.add_argument("--out", type=Path, required=True, help="finished runs here are reused")
    arguments, table = asking.parse_args(), []
    corpus = newsgroups(arguments.data_dir)
    labels = read_dataset(arguments.data_dir, "20newsgroups", ENGLISH_ENCODER).labels
    for k in arguments.topics:
        runs = []
        for seed in arguments.seeds:
            path = arguments.out / f"{k}-{seed}-{arguments.epochs}.json"
            if not path.exists():
                path.write_text(json.dumps(measure(arguments, corpus, labels, k, seed)))
            runs.append(json.loads(path.read_text()))
        for name in runs[0]:
            means = np.mean([run[name] for run in runs], 0)
            table.append([k, name, *(f"{x:.{3 if x < 1 else 1}f}" for x in means)])
    print_table(["K", "model", *FIGURES], table)


if __name__ == "__main__":
    main()
