"""The Dirichlet and the categorical policy, and their estimators, against integration."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from helpers import normalise
from jax.flatten_util import ravel_pytree
from scipy import optimize, special, stats

import rltm_jax
from rltm_jax import Batch, Hyper, Reward, Samples, Spec

COUNTS = np.array([3.0, 0, 1, 0, 2])
HYPER = Hyper(kl_weight=0.7, inference_dropout=0.0)
START = {
    "beta": np.random.default_rng(0).normal(size=(3, 5)),
    "policy": {"output": np.array([0.5, -0.2, 0.1])},
}
# A step function of θ, computed outside JAX.
LEADS = Reward(
    name="the first topic leads the second",
    value=lambda _, __, theta: jax.pure_callback(
        lambda x: 2 * (x[..., 0] > x[..., 1]).astype("f"),
        theta[:, 0],
        theta,
        vmap_method="expand_dims",
    ),
    differentiable=False,
)


class Constant(nn.Module):
    @nn.compact
    def __call__(self, batch, dropout):
        return jnp.tile(self.param("output", nn.initializers.zeros, (3,)), (len(batch.mask), 1))


def likelihood(theta, params):
    return special.log_softmax(normalise(theta @ params["beta"]), -1) @ COUNTS


def enumerated(params, with_step):
    p, prior = (special.softmax(x) for x in (params["policy"]["output"], params["prior"]["logits"]))
    rewards = likelihood(np.eye(3), params) + with_step * np.array([2, 0, 0])
    return 0.7 * stats.entropy(p, prior) - p @ rewards


@functools.cache
def expected_logs(*alpha):
    return [stats.beta(a, sum(alpha) - a).expect(np.log) for a in alpha]


def integrated(params, with_step):
    """By breaking the stick: θ₀ and θ₁ / (1 − θ₀) are independent Beta variables."""
    alpha, prior = (
        np.exp(normalise(params["policy"]["output"])),
        np.exp(params["prior"]["log_alpha"]),
    )
    (u, u_mass), (v, v_mass) = (
        special.roots_sh_jacobi(60, alpha[k:].sum() - 1, alpha[k]) for k in (0, 1)
    )
    u, v = np.meshgrid(u, v, indexing="ij")
    theta = np.stack([u, (1 - u) * v, (1 - u) * (1 - v)], -1)
    reward = u_mass @ likelihood(theta, params) @ v_mass / u_mass.sum() / v_mass.sum()
    reward += with_step * 2 * stats.beta.sf(0.5, *alpha[:2])
    logs = expected_logs(*alpha)
    cross = special.gammaln(prior.sum()) - special.gammaln(prior).sum() + (prior - 1) @ logs
    return 0.7 * (-stats.dirichlet.entropy(alpha) - cross) - reward


@pytest.mark.parametrize(
    ("policy", "estimator", "with_step"),
    [
        ("categorical", "reinforce", True),
        ("categorical", "rloo", False),
        ("categorical", "ppo", False),
        ("dirichlet", "reinforce", True),
        ("dirichlet", "pathwise", False),
    ],
)
def test_the_mean_gradient_is_that_of_the_expected_loss(policy, estimator, with_step):
    exact_loss, name = {
        "categorical": (enumerated, "logits"),
        "dirichlet": (integrated, "log_alpha"),
    }[policy]
    params = START | {"prior": {name: np.array([0.3, 0.0, -0.4])}}
    leaves, tree = jax.tree.flatten(params)
    flat, edges = np.concatenate([x.ravel() for x in leaves]), np.cumsum([x.size for x in leaves])

    def at(point):
        parts = zip(np.split(point, edges[:-1]), leaves, strict=True)
        return exact_loss(tree.unflatten([x.reshape(y.shape) for x, y in parts]), with_step)

    exact = np.array([at(flat + h) - at(flat - h) for h in 1e-4 * np.eye(len(flat))]) / 2e-4
    rewards = ["words", LEADS] if with_step else ["words"]
    parts = {"policy": policy, "estimator": estimator, "rewards": rewards}
    spec = Spec(n_topics=3, vocab_size=5, inputs="bow", network=Constant(), **parts)
    batch = Batch(None, np.tile(COUNTS, (4000, 1)))

    def draw(key):
        loss, gradient = jax.value_and_grad(rltm_jax.loss)(params, batch, key, HYPER, spec)
        return jnp.append(ravel_pytree(gradient)[0], loss)

    draws = np.asarray(jax.lax.map(draw, jax.random.split(jax.random.key(0), 25)))
    errors = stats.sem(draws)
    assert errors.max() < 0.02 * abs(exact).max()  # or the check below could not fail
    assert (abs(draws.mean(0) - [*exact, at(flat)]) < 4.5 * errors + 1e-3).all()


def test_ppo_stops_pushing_once_a_ratio_has_gone_far_enough():
    surrogate = Spec(n_topics=3, vocab_size=5, estimator="ppo").estimator_part.surrogate
    ratios = np.array([0.7, 0.9, 1.1, 1.3] * 2)[None, :, None]
    advantages = np.repeat([2.0, -2.0], 4)[None, :, None]

    def total(log_probs):
        return surrogate(Samples(advantages[..., 0], advantages, log_probs, 0), Hyper()).sum()

    expected = [-1.4, -1.8, -2.2, 0, 0, 1.8, 2.2, 2.6]
    np.testing.assert_allclose(jax.grad(total)(np.log(ratios)).ravel(), expected, rtol=1e-5)


def test_under_the_papers_policy_a_linear_reward_without_a_gradient_gets_half_of_it():
    linear = Reward(name="θ₀", value=lambda _, __, theta: theta[:, 0], differentiable=False)
    parts = {"network": Constant(), "learn_mean": False, "rewards": [linear]}
    spec, hyper = Spec(n_topics=3, vocab_size=5, inputs="bow", **parts), Hyper(kl_weight=0.0)
    gradient = jax.jit(jax.grad(rltm_jax.loss), static_argnums=4)
    found = gradient(START, Batch(None, np.ones((200_000, 5))), jax.random.key(0), hyper, spec)

    def expected_loss(output):
        return -stats.norm.expect(stats.norm.pdf) / np.exp(normalise(output)[0])

    exact = optimize.approx_fprime(START["policy"]["output"], expected_loss, 1e-6)
    np.testing.assert_allclose(found["policy"]["output"], exact / 2, atol=0.05 * abs(exact).max())
