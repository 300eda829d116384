"""The built-in rewards, by the names that `rewards` lists."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.core.batch import Batch
from rltm_jax.core.decoder import batch_norm, layer_norm, log_likelihood, with_background
from rltm_jax.core.errors import InputError
from rltm_jax.core.fast import folded
from rltm_jax.core.fast.counts import dense_counts, project, without_words, word_totals
from rltm_jax.core.fast.folded import RankOneChange, quadratic_form
from rltm_jax.core.fast.products import exact_product, product
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import CountingReward, Distribution, Params, Reward, TopicReward
from rltm_jax.core.metrics import Table, pair_npmi
from rltm_jax.core.parts.distributions import log_shares
from rltm_jax.core.parts.networks import apply_policy
from rltm_jax.core.policy import INITIALIZERS

COSINE_EPS = 1e-12  # only keeps a zero vector finite
# The neighbours reward's, tuned with the rest of the default on the corpora of docs/benchmarks.md.
SHARPNESS = 0.3  # a mean embedding stands for many documents, which do not all agree
FLOOR = 0.02  # bounds the price of disagreeing with them


def real_words(beta: Array) -> Array:
    """[words], false for the padding of a `PaddedSpec`."""
    return jnp.abs(beta).sum(0) > 0


def words(
    *,
    decoder: str,
    normalization: str,
    word_contrast: float,
    one_hot: bool,
    is_padded: bool,
    precision: str,
) -> Reward:
    """Σ x log p, in the cheapest form that the decoder and the policy allow."""

    def beta_of(params: Params) -> Array:
        return with_background(params["beta"], word_contrast)

    def topic_log_probs(beta: Array) -> Array:
        """[topics, words] of log p for each topic alone."""
        if normalization == "batch":
            return jax.nn.log_softmax(batch_norm(beta, jnp.ones(len(beta))))
        if is_padded:
            is_word = real_words(beta)
            return jax.nn.log_softmax(jnp.where(is_word, layer_norm(beta, is_word), -1e4))
        return jax.nn.log_softmax(layer_norm(beta))

    def older_value(beta: Array, batch: Batch, theta: Array) -> Array:
        """Under ProdLDA's decoder, or NVLDA's."""
        if decoder == "product":
            log_probs = jax.nn.log_softmax(batch_norm(product(theta, beta, precision), batch.mask))
        else:
            shares = theta + 1e-8  # dropout may remove every topic
            shares /= shares.sum(-1, keepdims=True)
            log_probs = jnp.log(product(shares, jnp.exp(topic_log_probs(beta)), precision) + 1e-30)
        return log_likelihood(dense_counts(batch.counts), log_probs)

    reads = ("normalization", "word_contrast", "length_exponent")
    make = functools.partial(Reward, name="words", weight=_by_length, reads=(*reads, "decoder"))
    if one_hot:  # a product of one topic is its mixture
        return make(
            reads=reads,
            prepare=lambda params: topic_log_probs(beta_of(params)).T,
            bind=lambda columns, batch: project(batch.counts, columns),
            value=lambda table, _, theta: (theta * table).sum(-1),
            alone=lambda table, _: table,
        )
    if decoder == "product" and normalization == "layer":
        return make(
            prepare=lambda params: folded.fold(beta_of(params)),
            bind=functools.partial(folded.bind, precision),
            value=functools.partial(folded.log_likelihood, precision),
            alone=folded.alone,
            counterfactuals=folded.counterfactuals,
        )
    return make(
        prepare=beta_of,
        value=older_value,
        alone=lambda beta, batch: project(batch.counts, topic_log_probs(beta).T),
    )


def _by_length(hyper: Hyper, batch: Batch) -> Array:
    return jnp.exp(-hyper.length_exponent * jnp.log(jnp.maximum(word_totals(batch.counts), 1)))


def embedding(*, n_topics: int, embedding_size: int, initializer: str, precision: str) -> Reward:
    """cos(θT, e): how near a mixture of trainable topic vectors T lies to the embedding e."""

    def init(key: Array, _: object) -> Params:
        return {"vectors": INITIALIZERS[initializer](key, (n_topics, embedding_size), jnp.float32)}

    def prepare(params: Params) -> tuple[Array, Array]:
        return params["vectors"], exact_product(params["vectors"], params["vectors"].T)

    def bind(prepared: tuple[Array, Array], batch: Batch) -> tuple[Array, Array]:
        vectors, gram = prepared
        squared_lengths = jnp.square(batch.embeddings.astype(jnp.float32)).sum(-1, keepdims=True)
        scores = product(batch.embeddings, vectors.T, precision)
        return jax.lax.rsqrt(squared_lengths + COSINE_EPS) * scores, gram

    def value(bound: tuple[Array, Array], batch: Batch, theta: Array) -> Array:
        scores, gram = bound
        return (theta * scores).sum(-1) * jax.lax.rsqrt(quadratic_form(theta, gram) + COSINE_EPS)

    def alone(bound: tuple[Array, Array], batch: Batch) -> Array:
        scores, gram = bound
        return scores * jax.lax.rsqrt(jnp.diag(gram) + COSINE_EPS)

    def counterfactuals(
        bound: tuple[Array, Array], _: Batch, theta: Array, change: Array, rescale: Array | float
    ) -> Array:
        scores, gram = bound
        changed = RankOneChange(theta, change, rescale)
        return changed.linear(scores) * jax.lax.rsqrt(changed.quadratic(gram) + COSINE_EPS)

    return Reward(
        name="embedding",
        weight="embedding_weight",
        init=init,
        prepare=prepare,
        bind=bind,
        value=value,
        alone=alone,
        counterfactuals=counterfactuals,
        reads_embeddings=True,
    )


def neighbours(
    *, module: nn.Module, distribution: Distribution, inputs: str, skip_path: bool
) -> Reward:
    """log of the share that the policy itself gives a topic in the document's neighbourhood."""
    if inputs == "bow" and not skip_path:
        raise InputError(
            "The neighbours reward needs a policy that reads embeddings. Set inputs=both, or take "
            "the config `paper`, which lacks that reward."
        )

    def bind(params: Params, batch: Batch) -> Array:
        around = batch._replace(embeddings=batch.neighbourhood, counts=without_words(batch.counts))
        policy = apply_policy(params, around, module, distribution)
        shares = jax.nn.softmax(SHARPNESS * log_shares(policy, distribution))
        return stop_gradient(jnp.log(shares + FLOOR))

    def value(table: Array, batch: Batch, theta: Array) -> Array:
        """A mixed action earns the mean over its shares."""
        return (jnp.abs(theta) * table).sum(-1) / (jnp.abs(theta).sum(-1) + 1e-12)

    return Reward(
        name="neighbours",
        weight="neighbour_weight",
        prepare=lambda params: stop_gradient({"policy": params["policy"]}),
        bind=bind,
        value=value,
        alone=lambda table, _: table,
        reads_embeddings=True,
    )


def coherence() -> TopicReward:
    """A top word earns its mean strict NPMI with the rest of its list."""

    def value(ids: Array, table: Table) -> Array:
        top = ids.shape[1]
        left, right = np.triu_indices(top, k=1)
        identity = jnp.eye(top)
        is_in_pair = identity[left] + identity[right]
        _, strict = pair_npmi(ids, table)
        return exact_product(strict, is_in_pair) / (top - 1)

    return CountingReward("coherence", value, "coherence_weight")


def diversity(*, vocab_size: int) -> TopicReward:
    """The topics that list a word share one point for it, so the mean is the diversity."""

    def value(ids: Array) -> Array:
        return 1 / jnp.zeros(vocab_size, jnp.int32).at[ids].add(1)[ids]

    return TopicReward("diversity", value, "diversity_weight")


REWARDS = {
    "words": words,
    "embedding": embedding,
    "neighbours": neighbours,
    "coherence": coherence,
    "diversity": diversity,
}
