"""What other rewards and networks add to the paper's model.

topics   the config `coherent` beside the paper's model, and beside greedy swaps after training
encoder  fine-tuning the encoder as the policy's network, without and with a reward for labels
"""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from common import newsgroups, parser, print_table, read_corpus
from flax import linen as nn
from revising import divide
from scipy import sparse

import rltm_jax
from rltm_jax import metrics
from rltm_jax.core.parts.topic_rewards import CANDIDATES
from rltm_jax.corpus import Corpus
from rltm_jax.fit.ranking import top_ids
from rltm_jax.scores.coherence import npmi_from_counts
from rltm_jax.text.languages import ENGLISH_ENCODER

PASSES = 3
SHARING_PRICE = 0.5
TITLE_TOPICS = 20  # StackOverflow's labels
FIGURES = ("paper's NPMI", "unseen NPMI", "diversity", "NMI", "test perplexity", "ms a step")


def swap_greedily(beta: np.ndarray, counts: sparse.csr_array) -> np.ndarray:
    """The control: each place gets the candidate of best NPMI, less a price for a shared word."""
    present = sparse.csr_array(counts > 0, dtype=np.float32)
    joint = (present.T @ present).toarray() / counts.shape[0]
    with np.errstate(all="ignore"):
        npmi = np.log(np.outer(joint.diagonal(), joint.diagonal())) / np.log(joint) - 1
    npmi = np.where(joint > 0, npmi, -1)
    candidates = top_ids(beta, CANDIDATES)
    lists = candidates[:, :10].copy()
    for _, topic, place in np.ndindex(PASSES, *lists.shape):
        rest = np.delete(lists[topic], place)
        some = candidates[topic]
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
    key = jax.random.key(seed)
    found = {}
    coherent = rltm_jax.load_config("coherent", n_topics=k, seeds=1, paper_protocol=True)
    n_shared = round(coherent.topic_reward_start * arguments.epochs)
    plain = rltm_jax.load_config("paper", n_topics=k, seeds=1, epochs=n_shared)
    folder = arguments.out / f"shared-{k}-{seed}-{n_shared}"
    state = rltm_jax.train(plain, corpus, key=key, checkpoints=folder).state
    for name, config in (("no reward", plain), ("coherent", coherent)):
        rest = rltm_jax.load_config(config, epochs=arguments.epochs - n_shared)
        result = rltm_jax.train(rest, corpus, key=key, state=state)
        beta = result.state.params["beta"][0]
        model = result.model(corpus)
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


def topics(arguments: Namespace) -> None:
    arguments.out.mkdir(parents=True, exist_ok=True)
    corpus = newsgroups(arguments.data_dir)
    labels = read_corpus(arguments.data_dir, "20newsgroups").labels
    table = []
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


def tuned_network(scale: float) -> nn.Module:
    """The recipe of docs/parts.md. A scale of 0 leaves the encoder as it is."""
    module, pretrained, _ = rltm_jax.Encoder.load(ENGLISH_ENCODER)

    class Tuned(nn.Module):
        @nn.compact
        def __call__(self, batch: rltm_jax.Batch, dropout: Any) -> jax.Array:
            layers = pretrained["layers"]
            if scale:
                change = self.param("change", lambda _: optax.tree.zeros_like(layers))
                layers = optax.tree.add_scale(layers, scale, change)
            params = pretrained | {"layers": layers}
            vectors = module.apply({"params": params}, batch.columns["tokens"])
            return nn.Dense(TITLE_TOPICS)(20 * vectors)

    return Tuned()


def share_of_label(params: Any, batch: rltm_jax.Batch, theta: jax.Array) -> jax.Array:
    return (theta * jax.nn.one_hot(batch.columns["label"], TITLE_TOPICS)).sum(1)


def encoder(arguments: Namespace) -> None:
    """The NMI of 1,000 held-out StackOverflow titles, after four epochs on 2,000."""
    titles = divide(arguments, "stackoverflow", 0)[0].take(range(3000))
    labels = np.unique(titles.labels, return_inverse=True)[1]
    _, _, tokenize = rltm_jax.Encoder.load(ENGLISH_ENCODER)
    columns = {"tokens": tokenize(titles.texts, length=12), "label": labels}
    split = np.where(np.arange(3000) < 2000, "train", "test")
    base = rltm_jax.load_config(
        "paper",
        policy="categorical",
        estimator="exact",
        n_topics=TITLE_TOPICS,
        batch_size=50,
        epochs=4,
        learning_rate=0.01,
        kl_weight=1.0,
        seeds=1,
    )
    corpus = rltm_jax.make_corpus(
        titles.texts, base, embeddings=titles.vectors, split=split, columns=columns
    )
    unseen = rltm_jax.make_batch(base, corpus, range(2000, 3000))

    def nmi(rewards: list, network: nn.Module) -> float:
        config = rltm_jax.load_config(base, network=network, rewards=rewards)
        policy = jax.tree.map(lambda x: x[0], rltm_jax.train(config, corpus).state.params["policy"])
        logits = jax.jit(network.apply)({"params": policy}, unseen, None)
        return metrics.alignment(np.argmax(logits, 1), labels[2000:])["nmi"]

    by_label = rltm_jax.Reward(name="label", value=share_of_label, weight=10.0)
    table = [
        (name, nmi(rewards, tuned_network(0)), nmi(rewards, tuned_network(0.003)))
        for name, rewards in (("words", ["words"]), ("words and labels", ["words", by_label]))
    ]
    print_table(["rewards", "frozen", "fine-tuned"], table)


def main() -> None:
    parts = {"topics": topics, "encoder": encoder}
    asking = parser(__doc__)
    asking.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    asking.add_argument("--topics", nargs="+", type=int, default=[20, 50, 200])
    asking.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    asking.add_argument("--epochs", type=int, default=1000)
    asking.add_argument("--out", type=Path, required=True, help="finished runs here are reused")
    arguments = asking.parse_args()
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
