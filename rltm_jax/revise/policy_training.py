"""A linear policy that is trained on the answers' reward, by the step that trains every model."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import Counts, project_transposed
from rltm_jax.core.fast.products import exact_product
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Reward
from rltm_jax.core.optimizer import make_optimizer
from rltm_jax.core.parts.networks import LinearHead
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State, train_step
from rltm_jax.revise.reward_model import Pool, pad_table
from rltm_jax.runs.packing import count_pieces, large_words, pack_in_room, pack_narrow
from rltm_jax.runs.padding import pad_rows, padded_size
from rltm_jax.runs.start import Clusters, start_from_clusters

ABSENT = -50.0  # the logit of a spare topic
# These were tuned on the corpora of docs/revising.md.
WORD_WEIGHT = 2.0  # of the words reward, beside the answers'
START_RIDGE, FAR_WEIGHT = 0.1, 0.1  # in the start; and there, of a text that no answer reaches
STEPS = 24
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
    total_steps=STEPS,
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

    def __call__(self, batch: Batch, dropout: object) -> Array:
        own, given = jnp.split(batch.embeddings, [self.head.embedding_size], axis=1)
        return given + self.head(batch._replace(embeddings=own))


@functools.cache
def teaching_spec(n_topics: int, vocab_size: int, width: int, inputs: str) -> Spec:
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
def train_policy(batch: Batch, hyper: Hyper, spec: Spec) -> dict[str, Array]:
    """It starts as the least-squares fit of the support, and the decoder as its word rates."""
    offsets = batch.columns["offsets"]
    inputs = jnp.pad(batch.embeddings, ((0, 0), (0, 1)), constant_values=1)
    weighted = (batch.columns["emphasis"][:, None] * inputs).T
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

    shifted = batch._replace(
        embeddings=jnp.hstack([batch.embeddings, offsets]),
        neighbourhood=jnp.hstack([batch.neighbourhood, offsets]),
    )
    key = jnp.zeros(2, jnp.uint32)  # nothing is drawn
    state = State(
        params, make_optimizer(hyper, spec).init(params), key, jnp.int32(0), jnp.bool_(False)
    )
    state = jax.lax.fori_loop(0, STEPS, lambda _, x: train_step(x, shifted, hyper, spec)[0], state)
    return state.params["policy"]["head"]


def teaching_batch(pool: Pool, vectors: np.ndarray, signal: Supervision, is_cpu: bool) -> Batch:
    """An accelerator gets dense counts: sparse ones need scatters, and loops of unknown length."""
    size = padded_size(len(vectors))

    def padded(x: np.ndarray) -> np.ndarray:
        return pad_rows(x.astype(np.float32), size)

    counts = pool.counts.copy()
    counts.resize(size, counts.shape[1])
    packed: Counts
    if is_cpu:
        pieces = count_pieces(counts)
        packed = pack_in_room(counts, padded_size(pieces.sum()), padded_size(pieces.max()))
    else:
        packed = pack_narrow([counts], large_words([counts]))
    return Batch(
        embeddings=padded(vectors),
        counts=packed,
        mask=np.arange(size) < len(vectors),
        neighbourhood=padded(pool.around),
        columns={
            "support": pad_table(signal.support, size, ABSENT),
            "offsets": pad_table(signal.offsets, size, ABSENT),
            "freedom": padded(signal.reach * ~signal.is_answered),
            "emphasis": padded(np.maximum(signal.reach, FAR_WEIGHT)),
        },
    )


def learn_policy(
    pool: Pool, vectors: np.ndarray, signal: Supervision, inputs: str
) -> dict[str, np.ndarray]:
    """The parameters of a `LinearHead` that reads these `vectors` of the pool, and maybe words."""
    centre = vectors.mean(0)
    scale = max(float(np.linalg.norm(vectors - centre, axis=1).mean()), 1e-6)
    batch = teaching_batch(pool, (vectors - centre) / scale, signal, jax.default_backend() == "cpu")
    n_padded = batch.columns["support"].shape[1]
    spec = teaching_spec(n_padded, pool.counts.shape[1], vectors.shape[1], inputs)
    padded = jax.device_get(train_policy(batch, HYPER, spec))
    n_topics = signal.support.shape[1]
    weights = padded["embeddings"][:n_topics] / scale
    head = {"embeddings": weights, "bias": padded["bias"][:n_topics] - weights @ centre}
    if "words" in padded:
        head["words"] = padded["words"][:, :n_topics].copy()
    return head
