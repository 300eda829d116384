"""A part is known by what it computes."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen as nn

from rltm_jax import Estimator, Reward, TopicReward, load_config
from rltm_jax.config import make_spec
from rltm_jax.core.identity import identify, stored_form
from rltm_jax.core.parts.distributions import dirichlet

SETTINGS = {"sign": 1}


def label(name, part):
    settings = {"policy": "dirichlet", name: ["words", part] if name == "rewards" else part}
    config = load_config("paper", n_topics=3, **settings)
    return identify(config, make_spec(config, vocab_size=20, embedding_size=2))[name]


def reward(value, **fields):
    return Reward(name="mine", value=lambda _, __, theta: value(theta), **fields)


def network(scale):
    class Mine(nn.Module):
        @nn.compact
        def __call__(self, batch, dropout):
            return scale * nn.Dense(3)(batch.embeddings)

    return Mine()


def with_constant(x):
    weights = np.r_[np.ones(4000), x, np.ones(4000)]  # too long to be printed whole
    return jax.jit(lambda theta: theta[:, 0] * jnp.asarray(weights).sum())


def with_slope(x):
    function = jax.custom_jvp(lambda theta: theta[:, 0])
    function.defjvp(lambda theta, change: (theta[0][:, 0], x * change[0][:, 0]))
    return function


MAKERS = {
    "a sign": ("rewards", lambda x: reward(lambda t: t[:, 0] if x == 1 else -t[:, 0])),
    "a list": ("rewards", lambda x: reward(lambda t, held=[x]: held[0] * t[:, 0])),
    "an inner array": ("rewards", lambda x: reward(with_constant(x))),
    "a gradient": ("rewards", lambda x: reward(with_slope(x))),
    "a weight": ("rewards", lambda x: reward(lambda t: t[:, 0], weight=x)),
    "a version": ("rewards", lambda x: reward(np.sin, host=True, version=x)),
    "a topic's": ("rewards", lambda x: TopicReward("mine", lambda ids: ids % (x + 1))),
    "network": ("network", network),
    "policy": (
        "policy",
        lambda x: dataclasses.replace(
            dirichlet(normalization="layer"), kl=lambda policy, _: x * policy["alpha"].sum()
        ),
    ),
    "estimator": (
        "estimator",
        lambda x: Estimator(name="mine", surrogate=lambda s, _: x * s.log_probs.sum((0, 2))),
    ),
    "optimizer": ("optimizer", lambda x: optax.adam(1e-3, b1=x / 4)),
    "metric": ("metrics", lambda x: {"mine": lambda state: x * state.step}),
    "schedule": ("learning_rate", lambda x: optax.cosine_decay_schedule(1e-3, 10 * x)),
}


@pytest.mark.parametrize("edit", MAKERS)
def test_an_edit_changes_the_label_and_nothing_else_does(edit):
    name, make = MAKERS[edit]
    first, again, edited = (label(name, make(x)) for x in (1, 1, 2))
    assert first == again != edited


def test_a_global_is_part_of_what_a_reward_computes(monkeypatch):
    mine = reward(lambda theta: SETTINGS["sign"] * theta[:, 0])
    before = label("rewards", mine)
    monkeypatch.setitem(SETTINGS, "sign", -1)
    assert label("rewards", mine) != before


def test_a_host_function_without_a_version_matches_nothing():
    def calls_back(theta):
        return jax.pure_callback(np.sin, theta[:, 0], theta[:, 0])

    for mine in (reward(np.sin, host=True), reward(calls_back, differentiable=False)):
        assert label("rewards", mine) != label("rewards", mine)
        assert "unversioned" in label("rewards", mine)[1]
        assert stored_form(["words", mine]) == ("words", "own:mine")
