"""What fine-tuning the encoder adds: as the policy's network, and after a person's answers."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from common import parser, print_table
from flax import linen as nn
from teaching import TOPICS, Texts, divide, fitted, teach_in_rounds

import rltm_jax
from rltm_jax import Encoder, Reward, metrics
from rltm_jax.text.languages import ENGLISH_ENCODER

TOP_LAYERS, RATE, STEPS, BATCH, SHARPNESS = 2, 1e-4, 60, 32, 20
encoder, pretrained, tokenize = Encoder.load(ENGLISH_ENCODER)


def encode(change: Any, tokens: Any) -> jax.Array:
    layers = optax.tree.add(pretrained["layers"], change)
    return encoder.apply({"params": pretrained | {"layers": layers}}, tokens)


class Tuned(nn.Module):
    """The recipe of docs/parts.md."""

    scale: float

    @nn.compact
    def __call__(self, batch: Any, dropout: Any) -> jax.Array:
        change = optax.tree.zeros_like(pretrained["layers"])
        if self.scale:
            change = optax.tree.scale(self.scale, self.param("change", lambda _: change))
        return nn.Dense(TOPICS)(20 * encode(change, batch.columns["tokens"]))


def network(arguments: Namespace) -> None:
    """The NMI of 1,000 held-out titles, after four epochs on 2,000."""
    own, table = divide(arguments, "stackoverflow", 0)[0].take(range(3000)), []
    labels = np.unique(own.labels, return_inverse=True)[1]
    columns = {"tokens": tokenize(own.texts, length=12), "label": labels}
    right = Reward(
        name="label",
        value=lambda _, batch, theta: (theta * jax.nn.one_hot(batch.columns["label"], TOPICS)).sum(
            1
        ),
        weight=10.0,
    )
    base = {"policy": "categorical", "estimator": "exact", "batch_size": 50, "epochs": 4}
    base |= {"learning_rate": 0.01, "kl_weight": 1.0, "seeds": 1, "n_topics": TOPICS}
    split = np.where(np.arange(3000) < 2000, "train", "test")
    for name, rewards in (("words", ["words"]), ("words and labels", ["words", right])):
        table.append([name])
        for scale in (0, 0.003):
            config = rltm_jax.load_config("paper", network=Tuned(scale), rewards=rewards, **base)
            corpus = rltm_jax.make_corpus(
                own.texts, config, embeddings=own.vectors, split=split, columns=columns
            )
            params = jax.tree.map(lambda x: x[0], rltm_jax.train(config, corpus).state.params)
            batch = rltm_jax.make_batch(config, corpus, range(2000, 3000))
            logits = jax.jit(Tuned(scale).apply)({"params": params["policy"]}, batch, None)
            table[-1].append(metrics.alignment(np.argmax(logits, 1), labels[2000:])["nmi"])
    print_table(["rewards", "frozen", "fine-tuned"], table)


def tune_on_answers(own: Texts, rows: np.ndarray) -> np.ndarray:
    """All texts' vectors, once the top layers have drawn the answered ones to their codes."""
    tokens, codes = (
        tokenize(own.texts, length=32),
        np.unique(own.labels[rows], return_inverse=True)[1],
    )
    means = np.eye(codes.max() + 1, dtype="f")[codes].T @ own.vectors[rows]
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    is_top, optimizer = np.arange(encoder.n_layers)[::-1] < TOP_LAYERS, optax.adam(RATE)

    def loss(change: Any, tokens: Any, codes: Any) -> jax.Array:
        change = jax.tree.map(lambda x: (x.T * is_top).T, change)
        logits = SHARPNESS * encode(change, tokens) @ means.T
        return optax.softmax_cross_entropy_with_integer_labels(logits, codes).mean()

    @jax.jit
    def step(change: Any, state: Any, *batch: Any) -> Any:
        updates, state = optimizer.update(jax.grad(loss)(change, *batch), state)
        return optax.apply_updates(change, updates), state

    change = optax.tree.zeros_like(pretrained["layers"])
    state, rng = optimizer.init(change), np.random.default_rng(0)
    for some in rng.integers(len(rows), size=(STEPS, BATCH)):
        change, state = step(change, state, tokens[rows[some]], codes[some])
    return np.array(jnp.concatenate([jax.jit(encode)(change, x) for x in np.split(tokens, 100)]))


def answers(arguments: Namespace) -> None:
    """The accuracy after the same 400 answers, with the encoder as it is and tuned on those."""
    table = []
    for name in ("banking77", "stackoverflow", "insurance"):
        own = divide(arguments, name, 0)[0]
        *_, taught = teach_in_rounds(fitted(arguments, name, 0, own), own)
        rows = np.array(list(taught._held.answered))
        vectors = tune_on_answers(own, rows)
        tuned = rltm_jax.TopicModel(TOPICS).fit(own.texts, embeddings=vectors)
        tuned = tuned.teach(codes={row: own.codes[row] for row in rows})
        table.append((name, *(np.mean(x.details()["name"] == own.labels) for x in (taught, tuned))))
    print_table(["corpus", "as it is", "fine-tuned"], table)


if __name__ == "__main__":
    asking = parser(__doc__)
    asking.add_argument("--parts", nargs="+", default=["network", "answers"])
    asking.add_argument("--out", type=Path, required=True, help="fits here are reused")
    given = asking.parse_args()
    for part in given.parts:
        {"network": network, "answers": answers}[part](given)
