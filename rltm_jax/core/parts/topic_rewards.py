"""Rewards on the topics' words: a topic's top words as an action. See docs/method.md.

Each gives a direction for β, which joins β's gradient in proportion to that gradient's norm.
"""

import functools
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from rltm_jax.core.decoder import layer_norm
from rltm_jax.core.errors import InputError
from rltm_jax.core.fast.products import exact_product
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import CountingReward, Params, TopicReward
from rltm_jax.core.metrics import Table
from rltm_jax.core.parts.host import call_on_host, call_traced
from rltm_jax.core.parts.terms import weight_of
from rltm_jax.core.sharding import varying_as
from rltm_jax.core.spec import Spec

# Both by judgement: a step's time grows with them.
DRAWS = 4  # of each topic's list in a step; each has the others for its baseline
CANDIDATES = 64  # a topic's leading words, from which its list is drawn
STRENGTH = 0.5  # a direction's norm at a weight of 1, over that of β's gradient


class WordLists(NamedTuple):
    """[draws, topics, top] each."""

    ids: Array  # in β's order
    scores: Array  # a word's logit, less the log of the summed weights of the words left out
    slopes: Array  # of the log-chance that the word beats the best of those, by its logit


def draw_lists(key: Array, beta: Array, top: int, temperature: ArrayLike) -> WordLists:
    """Without replacement (Plackett–Luce): the largest logits after Gumbel noise."""
    n_candidates = min(max(CANDIDATES, 4 * top), beta.shape[1])
    candidates = jax.lax.top_k(stop_gradient(beta), n_candidates)[1]
    logits = jnp.take_along_axis(layer_norm(beta), candidates, 1) / temperature
    noisy = stop_gradient(logits) + jax.random.gumbel(key, (DRAWS, *logits.shape))
    leading, places = jax.lax.top_k(noisy, top + 1)
    chosen = jax.nn.one_hot(jnp.sort(places[..., :top]), n_candidates, dtype=bool)
    own = jnp.where(chosen, logits[:, None], 0).sum(-1)
    ids = jnp.where(chosen, candidates[:, None], 0).sum(-1)
    left_out = jax.nn.logsumexp(jnp.where(chosen.any(-2), -jnp.inf, logits), -1, keepdims=True)
    rates = jnp.exp(jnp.clip(stop_gradient(own) - leading[..., top:], -30, 4))
    return WordLists(ids, own - left_out, rates / jnp.expm1(rates))


def judge_lists(
    reward: TopicReward, ids: Array, table: Table | None, is_due: ArrayLike, job: ArrayLike
) -> Array:
    """[draws, topics, top]: each word's credit."""
    shape = ids.shape[1:]

    def spread(value: Any, numpy: ModuleType) -> Any:
        value = numpy.asarray(value, np.float32)
        if value.shape not in ((), shape[:1], shape):
            raise InputError(
                f"The reward {reward.name!r} has shape {value.shape}. Return a number a topic, "
                f"{shape[:1]}, or one for each word, {shape}."
            )
        return numpy.broadcast_to(value[:, None] if value.ndim == 1 else value, shape)

    def on_host(draws: np.ndarray) -> list[np.ndarray]:
        return [spread(reward.value(draw), np) for draw in draws]

    if reward.host:
        return call_on_host(on_host, ids.shape, is_due, job, ids)
    value = reward.value
    if isinstance(reward, CountingReward):
        value = functools.partial(value, table=table)
    return jax.vmap(lambda draw: spread(call_traced(reward.name, value, draw), jnp))(ids)


def estimate_gradient(
    reward: TopicReward,
    key: Array,
    beta: Array,
    temperature: ArrayLike,
    table: Table | None = None,
    is_due: ArrayLike = True,
    job: ArrayLike = 0,
) -> tuple[Array, Array]:
    """Of the expected reward by β, summed over the topics; and the draws' mean reward."""
    if reward.top >= beta.shape[1]:
        raise InputError(
            f"The reward {reward.name!r} lists {reward.top} words, and the vocabulary has only "
            f"{beta.shape[1]}. Give more words, or a lower `top`."
        )
    if isinstance(reward, CountingReward) and table is None:
        raise InputError(
            f"The reward {reward.name!r} needs `cooccurrence`. Give count_cooccurrence of the "
            "training documents' counts."
        )

    def surrogate(beta: Array) -> tuple[Array, Array]:
        ids, scores, slopes = draw_lists(key, beta, reward.top, temperature)
        credits = stop_gradient(judge_lists(reward, ids, table, is_due, job))
        excess = credits - credits[:1, :, :1]  # so that equal credits cancel without rounding
        # Words that are sure of their place have no gradient, and so no say in the baseline.
        others = 1 - jnp.eye(DRAWS)
        sums = exact_product(others, (slopes * excess).sum(-1))
        weights = exact_product(others, slopes.sum(-1))
        advantages = excess - (sums / weights)[..., None]
        return (advantages * slopes * scores).sum() / DRAWS, credits.mean()

    return jax.grad(surrogate, has_aux=True)(beta)


class Ascent(NamedTuple):
    direction: Array  # [topics, words], of unit norm or zero
    value: Array  # the mean reward of the lists that gave it


def _no_ascent(beta: Array) -> Ascent:
    return Ascent(jnp.zeros_like(beta), jnp.float32(jnp.nan))


def _first_step(hyper: Hyper) -> Array:
    if hyper.total_steps is None:
        return jnp.int32(0)
    return jnp.round(jnp.asarray(hyper.topic_reward_start * hyper.total_steps)).astype(jnp.int32)


def find_ascents(
    beta: Array,
    key: Array,
    step: ArrayLike,
    hyper: Hyper,
    spec: Spec,
    table: Table | None,
    earlier: dict[str, Ascent],
    is_live: Array | bool = True,
) -> dict[str, Ascent]:
    """By column. The host is spared the steps before the start, and those that change nothing."""
    since = jnp.asarray(step) - _first_step(hyper)
    temperature = hyper.topic_temperature
    if hyper.total_steps is not None:
        progress = jnp.clip(since / jnp.maximum(hyper.total_steps - _first_step(hyper), 1), 0, 1)
        temperature = temperature * hyper.topic_cooling**progress
    key = jax.random.fold_in(key, 2**20)

    def find(name: str, reward: TopicReward) -> Ascent:
        is_due = is_live & (since >= 0) & (since % reward.every == 0)

        def ask() -> Ascent:
            gradient, value = estimate_gradient(
                reward, key, beta, temperature, table, is_due, hyper.job
            )
            gradient /= jnp.maximum(jnp.abs(gradient).max(), 1e-37)  # or squares would overflow
            direction = gradient / jnp.maximum(jnp.linalg.norm(gradient), 1)
            return varying_as(Ascent(direction, value), beta)

        def repeat() -> Ascent:
            return varying_as(earlier.get(name) or _no_ascent(beta), beta)

        if not reward.host and reward.every == 1:
            return ask()
        return jax.lax.cond(is_due, ask, repeat)

    return {name: find(name, reward) for name, reward in spec.topic_rewards.items()}


def add_ascents(
    gradient: Params, ascents: dict[str, Ascent], step: ArrayLike, hyper: Hyper, spec: Spec
) -> Params:
    """To the gradient of the documents' loss."""
    if not ascents:
        return gradient
    total = sum(
        weight_of(reward.weight, hyper) * ascents[name].direction
        for name, reward in spec.topic_rewards.items()
    )
    scale = STRENGTH * hyper.topic_reward_weight * jnp.linalg.norm(gradient["beta"])
    change = jnp.where(step >= _first_step(hyper), scale * total, 0)
    return gradient | {"beta": gradient["beta"] - change}


class Memory(NamedTuple):
    ascents: dict[str, Ascent]  # the latest of each reward that is not asked at every step


def with_memory(
    optimizer: optax.GradientTransformation, spec: Spec
) -> optax.GradientTransformation:
    """The optimiser, with a first stage whose state carries ascents from step to step."""
    names = [name for name, reward in spec.topic_rewards.items() if reward.every > 1]
    if not names:
        return optimizer

    def start(params: Any) -> Memory:
        return Memory({name: _no_ascent(params["beta"]) for name in names})

    return optax.chain(optax.GradientTransformation(start, optax.identity().update), optimizer)


def recall(opt_state: Any) -> dict[str, Ascent]:
    first = opt_state[0] if type(opt_state) is tuple and opt_state else None
    return first.ascents if isinstance(first, Memory) else {}


def remember(opt_state: Any, ascents: dict[str, Ascent]) -> Any:
    names = recall(opt_state)
    if not names:
        return opt_state
    return (Memory({name: ascents[name] for name in names}), *opt_state[1:])
