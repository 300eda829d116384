"""A linear policy that is trained on the answers' reward, by the step that trains every model."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from rltm_jax.clustering.blocks import pad_rows, padded_size
from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import project_transposed
from rltm_jax.core.fast.products import exact_product
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Reward
from rltm_jax.core.optimizer import make_optimizer
from rltm_jax.core.parts.networks import LinearHead
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State, train_step
from rltm_jax.revise.pool import Pool
from rltm_jax.revise.reward_model import pad_table
from rltm_jax.runs.clusters import Clusters, start_from_clusters
from rltm_jax.runs.packing import count_pieces, pack_in_room

ABSENT = -50.0  # the logit of a spare topic
# These were tuned on the corpora of docs/revising.md.
WORD_WEIGHT = 2.0  # of the words reward, beside the answers'
START_RIDGE, FAR_WEIGHT = 0.1, 0.1  # in the start; and there, of a text that no answer reaches
HYPER = Hyper(
    kl_weight=1.0,
    neighbour_weight=0.5,
    length_exponent=0.5,
    learning_rate=1.0,
    learning_rate_final=0.0,
    beta_rate_factor=0.03,
    adam_b1=0.8,
    adam_b2=0.99,
    weight_decay=0.0,
    total_steps=24,
)
ANSWERS = Reward(
    name="answers",
    prepare=lambda params: None,
    bind=lambda _, batch: batch.columns["support"],
    value=lambda table, _, theta: (theta * table).sum(-1),
    alone=lambda table, _: table,
)


class Supervision(NamedTuple):
    """What the answers say of each text of a pool."""

    support: np.ndarray  # [texts, topics]: the answers' reward
    offsets: np.ndarray  # [texts, topics]: logits that the policy adds to
    reach: np.ndarray  # from 0 to 1: how far the answers speak for the text
    is_answered: np.ndarray


class Corrected(nn.Module):
    """A linear head on top of given logits, which come as the last columns of the embedding."""

    head: LinearHead

    def __call__(self, batch: Any, dropout: Any) -> Array:
        own, given = jnp.split(batch.embeddings, [self.head.embedding_size], axis=1)
        return given + self.head(batch._replace(embeddings=own))


@functools.cache
def _make_spec(n_topics: int, vocab_size: int, width: int, inputs: str) -> Spec:
    spec = Spec(
        n_topics=n_topics,
        vocab_size=vocab_size,
        embedding_size=width + n_topics,
        network=Corrected(LinearHead(n_topics, vocab_size, width, inputs, "normal", "float32")),
        policy="categorical",
        estimator="exact",
        rewards=("words", "neighbours"),
        trainable_prior=False,
    )
    return dataclasses.replace(spec, rewards=(ANSWERS, *map(_where_free, spec.reward_parts)))


def _where_free(reward: Reward) -> Reward:
    """Or it would move texts that no answer has anything to do with."""

    def weight(hyper: Hyper, batch: Batch) -> Array:
        own: Any = reward.weight
        usual = WORD_WEIGHT * own(hyper, batch) if reward.name == "words" else getattr(hyper, own)
        return usual * batch.columns["freedom"]

    return dataclasses.replace(reward, weight=weight)


@functools.partial(jax.jit, static_argnames="spec")
def train_policy(
    batch: Batch, offsets: Array, emphasis: Array, hyper: Hyper, spec: Spec
) -> dict[str, Array]:
    """It starts as the least-squares fit of the support, and the decoder as its word rates."""
    inputs = jnp.pad(batch.embeddings, ((0, 0), (0, 1)), constant_values=1)
    weighted = (emphasis[:, None] * inputs).T
    scatter = exact_product(weighted, inputs) + START_RIDGE * jnp.eye(len(weighted))
    moments = exact_product(weighted, batch.columns["support"] - offsets)
    with jax.default_matmul_precision("highest"):
        fitted = jax.scipy.linalg.solve(scatter, moments, assume_a="pos")
    head = {"embeddings": fitted[:-1].T, "bias": fitted[-1]}
    if spec.module.head.inputs == "both":
        head["words"] = jnp.zeros((spec.vocab_size, spec.n_topics), jnp.float32)
    shares = jax.nn.softmax(batch.columns["support"]) * batch.mask[:, None]
    clusters = Clusters(fitted.T, project_transposed(batch.counts, shares).T)
    params = start_from_clusters({"policy": {"head": head}}, clusters, spec)

    shifted: Any = batch._replace(
        embeddings=jnp.hstack([batch.embeddings, offsets]),
        neighbourhood=jnp.hstack([batch.neighbourhood, offsets]),
    )
    key, optimizer = jnp.zeros(2, jnp.uint32), make_optimizer(hyper, spec)  # nothing is drawn
    state = State(params, optimizer.init(params), key, jnp.int32(0), jnp.bool_(False))
    state = jax.lax.fori_loop(
        0, hyper.total_steps, lambda _, x: train_step(x, shifted, hyper, spec)[0], state
    )
    return state.params["policy"]["head"]


def learn_policy(
    pool: Pool, vectors: np.ndarray, signal: Supervision, inputs: str
) -> dict[str, np.ndarray]:
    """The parameters of a `LinearHead` that reads these `vectors` of the pool, and maybe words."""
    size, centre = padded_size(len(vectors)), vectors.mean(0)
    scale = max(float(np.linalg.norm(vectors - centre, axis=1).mean()), 1e-6)

    def padded(x: np.ndarray) -> np.ndarray:
        return pad_rows(x.astype(np.float32), size)

    counts = pool.counts.copy()
    counts.resize(size, counts.shape[1])
    pieces = count_pieces(counts)
    batch = Batch(
        embeddings=padded((vectors - centre) / scale),
        counts=pack_in_room(counts, padded_size(pieces.sum()), padded_size(pieces.max())),
        mask=np.arange(size) < len(vectors),
        neighbourhood=padded(pool.around),
        columns={
            "support": pad_table(signal.support, size, ABSENT),
            "freedom": padded(signal.reach * ~signal.is_answered),
        },
    )
    spec = _make_spec(batch.columns["support"].shape[1], counts.shape[1], vectors.shape[1], inputs)
    emphasis = padded(np.maximum(signal.reach, FAR_WEIGHT))
    head = train_policy(batch, pad_table(signal.offsets, size, ABSENT), emphasis, HYPER, spec)
    topics = np.arange(signal.support.shape[1])
    head = {name: np.asarray(x).take(topics, int(name == "words")) for name, x in head.items()}
    weights = head["embeddings"] / scale
    return head | {"embeddings": weights, "bias": head["bias"] - weights @ centre}
