"""How the rewards on topics' words join a step: as a pull on β, in proportion to its gradient."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import CountingReward, Params, TopicReward
from rltm_jax.core.spec import Spec
from rltm_jax.core.word_lists import estimate_gradient
from rltm_jax.errors import InputError

STRENGTH = 0.5  # a pull's norm at a weight of 1, over that of β's gradient


class Pull(NamedTuple):
    direction: Array  # [topics, words], of unit norm or zero
    value: Array  # the mean reward of the lists that gave it


class Memory(NamedTuple):
    pulls: dict[str, Pull]  # the latest of each reward that is not asked at every step


def with_memory(optimizer: optax.GradientTransformation, spec: Spec) -> Any:
    """The optimiser, with a first stage whose state carries pulls from step to step."""
    names = [name for name, reward in spec.topic_rewards.items() if reward.every > 1]

    def start(params: Params) -> Memory:
        return Memory({name: _no_pull(params["beta"]) for name in names})

    memory = optax.GradientTransformation(start, lambda updates, state, _=None: (updates, state))  # type: ignore[arg-type, misc]
    return optax.chain(memory, optimizer) if names else optimizer


def recall(opt_state: Any) -> dict[str, Pull]:
    first = opt_state[0] if type(opt_state) is tuple and opt_state else None
    return first.pulls if isinstance(first, Memory) else {}


def remember(opt_state: Any, pulls: dict[str, Pull]) -> Any:
    names = recall(opt_state)
    return (Memory({x: pulls[x] for x in names}), *opt_state[1:]) if names else opt_state


def _no_pull(beta: Array) -> Pull:
    return Pull(jnp.zeros_like(beta), jnp.float32(jnp.nan))


def _first_step(hyper: Hyper) -> Array:
    return jnp.round(jnp.asarray(hyper.topic_reward_start * hyper.total_steps)).astype(jnp.int32)


def find_pulls(
    beta: Array,
    key: Array,
    step: Any,
    hyper: Hyper,
    spec: Spec,
    table: Any,
    earlier: dict[str, Pull],
    is_live: Any = True,
) -> dict[str, Pull]:
    """By column. The host is spared the steps before the start, and those that change nothing."""
    since = step - _first_step(hyper)
    progress = jnp.clip(since / jnp.maximum(hyper.total_steps - _first_step(hyper), 1), 0, 1)
    temperature = hyper.topic_temperature * hyper.topic_cooling**progress

    def find(name: str, reward: TopicReward) -> Pull:
        if isinstance(reward, CountingReward) and table is None:
            raise InputError(
                f"The reward {reward.name!r} needs `cooccurrence`. Give count_cooccurrence of the "
                "training documents' counts."
            )
        is_due = is_live & (since >= 0) & (since % reward.every == 0)

        def ask() -> Pull:
            own_key = jax.random.fold_in(key, 2**20)
            gradient, value = estimate_gradient(reward, own_key, beta, temperature, table, is_due)
            gradient /= jnp.maximum(jnp.abs(gradient).max(), 1e-37)  # or squares would overflow
            return Pull(gradient / jnp.maximum(jnp.linalg.norm(gradient), 1), value)

        if not reward.host and reward.every == 1:
            return ask()
        return jax.lax.cond(is_due, ask, lambda: earlier.get(name) or _no_pull(beta))

    return {name: find(name, reward) for name, reward in spec.topic_rewards.items()}


def add_pulls(
    gradient: Params, pulls: dict[str, Pull], step: Any, hyper: Hyper, spec: Spec
) -> Params:
    """To the gradient of the documents' loss."""
    if not pulls:
        return gradient
    total = sum(
        (getattr(hyper, x.weight) if isinstance(x.weight, str) else x.weight) * pulls[name][0]
        for name, x in spec.topic_rewards.items()
    )
    scale = STRENGTH * hyper.topic_reward_weight * jnp.linalg.norm(gradient["beta"])
    pull = jnp.where(step >= _first_step(hyper), scale * total, 0)
    return gradient | {"beta": gradient["beta"] - pull}
