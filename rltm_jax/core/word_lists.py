"""A topic's top words as an action, and the gradient of a reward on them. See docs/method.md."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.core.host import call_on_host, call_traced
from rltm_jax.core.interfaces import CountingReward, TopicReward
from rltm_jax.core.layers import layer_norm
from rltm_jax.errors import InputError

# Both by judgement: a step's time grows with them.
DRAWS = 4  # of each topic's list in a step; each has the others for its baseline
CANDIDATES = 64  # a topic's leading words, from which its list is drawn


class Lists(NamedTuple):
    """[draws, topics, top] each."""

    words: Array  # in β's order
    scores: Array  # a word's logit, less the log of the summed weights of the words left out
    slopes: Array  # of the log-chance that the word beats the best of those, by its logit


def draw_lists(key: Array, beta: Array, top: int, temperature: Any) -> Lists:
    """Without replacement (Plackett–Luce): the largest logits after Gumbel noise."""
    n_candidates = min(max(CANDIDATES, 4 * top), beta.shape[1])
    candidates = jax.lax.top_k(stop_gradient(beta), n_candidates)[1]
    logits = jnp.take_along_axis(layer_norm(beta), candidates, 1) / temperature
    noisy = stop_gradient(logits) + jax.random.gumbel(key, (DRAWS, *logits.shape))
    leading, places = jax.lax.top_k(noisy, top + 1)
    chosen = jax.nn.one_hot(jnp.sort(places[..., :top]), n_candidates, dtype=bool)
    own, words = (jnp.where(chosen, x[:, None], 0).sum(-1) for x in (logits, candidates))
    left_out = jax.nn.logsumexp(jnp.where(chosen.any(-2), -jnp.inf, logits), -1, keepdims=True)
    rates = jnp.exp(jnp.clip(stop_gradient(own) - leading[..., top:], -30, 4))
    return Lists(words, own - left_out, rates / jnp.expm1(rates))


def judge_lists(reward: TopicReward, words: Array, table: Any, is_due: Any) -> Array:
    """[draws, topics, top]: each word's credit."""
    shape = words.shape[1:]

    def spread(value: Any, numpy: Any) -> Any:
        value = numpy.asarray(value, np.float32)
        if value.shape not in ((), shape[:1], shape):
            raise InputError(
                f"The reward {reward.name!r} has shape {value.shape}. Return a number a topic, "
                f"{shape[:1]}, or one for each word, {shape}."
            )
        return numpy.broadcast_to(value[:, None] if value.ndim == 1 else value, shape)

    if reward.host:
        return call_on_host(
            lambda drawn: [spread(reward.value(x), np) for x in drawn], words.shape, is_due, words
        )
    value = reward.value
    if isinstance(reward, CountingReward):
        value = functools.partial(value, table=table)  # type: ignore[call-arg]
    return jax.vmap(lambda x: spread(call_traced(reward.name, value, x), jnp))(words)


def estimate_gradient(
    reward: TopicReward,
    key: Array,
    beta: Array,
    temperature: Any,
    table: Any = None,
    is_due: Any = True,
) -> tuple[Array, Array]:
    """Of the expected reward by β, summed over the topics; and the draws' mean reward."""

    if reward.top >= beta.shape[1]:
        raise InputError(
            f"The reward {reward.name!r} lists {reward.top} words, and the vocabulary has only "
            f"{beta.shape[1]}. Give more words, or a lower `top`."
        )

    def surrogate(beta: Array) -> tuple[Array, Array]:
        words, scores, slopes = draw_lists(key, beta, reward.top, temperature)
        credits = stop_gradient(judge_lists(reward, words, table, is_due))
        excess = credits - credits[:1, :, :1]  # so that equal credits cancel without rounding
        # Words that are sure of their place have no gradient, and so no say in the baseline.
        others = 1 - jnp.eye(DRAWS)
        sums, weights = (
            jnp.matmul(others, x.sum(-1), precision="highest") for x in (slopes * excess, slopes)
        )
        advantages = excess - (sums / weights)[..., None]
        return (advantages * slopes * scores).sum() / DRAWS, credits.mean()

    return jax.grad(surrogate, has_aux=True)(beta)
