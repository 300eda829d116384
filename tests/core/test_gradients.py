"""Each estimator's mean against the gradient of the expected loss.

The reference is written in NumPy from the definitions. It integrates over the action by
quadrature, and differentiates by finite differences.
"""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import SMALL_MLP, normalise
from jax.flatten_util import ravel_pytree
from scipy import sparse, special, stats

from rltm_jax import (
    Batch,
    Hyper,
    Spec,
    configure,
    init,
    load_config,
    loss_and_gradient,
    make_batch,
    make_corpus,
    train,
)
from rltm_jax.core.objective import surrogate_loss
from rltm_jax.core.parts.baselines import approximate_counterfactuals, exact_counterfactuals
from rltm_jax.core.parts.distributions import to_theta
from rltm_jax.core.parts.networks import apply_policy
from rltm_jax.core.parts.noise import Noise, dropout_mask
from rltm_jax.core.parts.terms import bind_rewards, prepare_rewards
from rltm_jax.runs.packing import pack_sparse

HYPER = Hyper(kl_weight=2.0, embedding_weight=3.0, entropy_weight=0.5, inference_dropout=0.0)
EMBEDDING, COUNTS = np.array([0.6, -0.3, 0.9]), np.array([3.0, 0, 1, 0, 2])
GRID = np.linspace(-6, 6, 121)
EPSILON = np.array(list(itertools.product(GRID, repeat=2)))
MASS = stats.norm.pdf(EPSILON).prod(1) * (GRID[1] - GRID[0]) ** 2


def expected_loss(params, spec):
    def network(p):
        hidden = p["embeddings"] @ EMBEDDING + p["bias"]
        return hidden * stats.norm.cdf(hidden) @ p["layer_1"]["kernel"] + p["layer_1"]["bias"]

    mean, std = (
        network(params["policy"]["mean"]),
        np.exp(normalise(network(params["policy"]["log_std"]))),
    )
    action = mean + std * EPSILON
    theta = stats.norm.pdf(action, mean, std) if spec.rl_policy else action
    theta = special.softmax(theta, 1) if spec.theta_softmax else theta
    if spec.decoder == "product":
        log_p = special.log_softmax(normalise(theta @ params["beta"]), 1)
    else:
        log_p = np.log(theta @ special.softmax(normalise(params["beta"]), 1))
    vector = theta @ params["vectors"]
    cosine = vector @ EMBEDDING / np.sqrt((vector**2).sum(1) + 1e-12) / np.linalg.norm(EMBEDDING)
    prior = params["prior"]
    kl = (
        np.log(abs(prior["std"]) / std)
        + (std**2 + (mean - prior["mean"]) ** 2) / prior["std"] ** 2 / 2
    )
    entropy = stats.entropy(1 / std if spec.rl_policy else np.exp(mean))
    return 2 * (kl - 0.5).sum() - MASS @ (log_p @ COUNTS + 3 * cosine) - 0.5 * entropy


def estimator_mean(params, batch, noise, spec):
    def loss(params):
        found = surrogate_loss(params, prepare_rewards(params, spec), batch, noise, HYPER, spec)
        return found[0], found[1][0]

    gradient, totals = jax.grad(loss, has_aux=True)(params)
    return ravel_pytree(gradient)[0], totals.loss


@pytest.mark.parametrize(
    "switches",
    [
        {},
        {"theta_softmax": True},
        {"rl_policy": False, "theta_softmax": True, "decoder": "mixture"},
    ],
    ids=str,
)
def test_every_estimator_is_unbiased(switches):
    shapes = {"n_topics": 2, "vocab_size": 5, "embedding_size": 3, "hidden_sizes": (2,)}
    spec = Spec(**shapes, rewards=("words", "embedding"), **switches)
    leaves, tree = jax.tree.flatten(jax.eval_shape(lambda: init(jax.random.key(0), spec)).params)
    edges = np.cumsum([leaf.size for leaf in leaves])

    def unravel(flat):
        parts = zip(np.split(flat, edges[:-1]), leaves, strict=True)
        return tree.unflatten([part.reshape(leaf.shape) for part, leaf in parts])

    flat = np.random.default_rng(1).normal(0, 0.7, edges[-1])
    params = unravel(flat)
    # Over two topics a LayerNorm gives ±1 and has no slope, unless its input is as small as eps.
    for part in params["policy"]["log_std"]["layer_1"].values():
        part *= 0.004
    params["prior"]["std"][:] = 0.8, 1.3
    steps = 1e-6 * np.eye(len(flat))
    ups, downs = ([expected_loss(unravel(flat + s * h), spec) for h in steps] for s in (1, -1))
    exact = (np.array(ups) - downs) / 2e-6

    choices = [{"estimator": "pathwise"}, *({"baseline": b} for b in ("none", "document", "topic"))]
    if not switches:
        choices.append({"estimator": "ppo"})
    # A mask weighs each document, so the nodes of the quadrature can stand as one batch.
    nodes = Batch(np.tile(EMBEDDING, (len(MASS), 1)), np.tile(COUNTS, (len(MASS), 1)), MASS)
    noise = Noise(EPSILON[:, None], np.zeros((len(MASS), 3), np.uint32))
    specs = [dataclasses.replace(spec, **choice) for choice in choices]
    means = jax.jit(lambda *x: [estimator_mean(*x, one) for one in specs])(params, nodes, noise)
    for choice, (mean, loss) in zip(choices, means, strict=True):
        assert loss == pytest.approx(expected_loss(params, spec), rel=1e-3)
        np.testing.assert_allclose(mean, exact, rtol=5e-3, atol=5e-3, err_msg=str(choice))
    if not switches:  # it draws several actions a document, which is too many axes for a grid
        batch = Batch(np.tile(EMBEDDING, (4000, 1)), np.tile(COUNTS, (4000, 1)))
        given = HYPER, dataclasses.replace(spec, estimator="rloo")
        draws = jax.lax.map(
            lambda key: ravel_pytree(loss_and_gradient(params, batch, key, *given)[1])[0],
            jax.random.split(jax.random.key(0), 25),
        )
        assert stats.sem(draws).max() < 0.03 * abs(exact).max()
        assert (abs(draws.mean(0) - exact) < 4.5 * stats.sem(draws) + 5e-3).all()


def draw_gradients(params, cases, hyper, n_draws):
    """For each batch and spec. In one program, they share what they have in common."""

    def draw(key):
        return [loss_and_gradient(params, batch, key, hyper, spec)[1] for batch, spec in cases]

    found = jax.jit(lambda: jax.lax.map(draw, jax.random.split(jax.random.key(0), n_draws)))()
    return jax.device_get(found)


def flatten(draws):
    return np.hstack([x.reshape(len(x), -1) for x in jax.tree.leaves(draws)])


def test_sparse_micro_batches_give_the_dense_gradient():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.uniform(0, 1.5, (150, 1)), (150, 90)).astype("f")
    batch = Batch(rng.normal(size=(150, 6)).astype("f"), counts, np.arange(150) < 131)
    packed = batch._replace(counts=jax.device_put(pack_sparse([sparse.csr_array(counts)])))
    spec = Spec(n_topics=5, vocab_size=90, embedding_size=6, hidden_sizes=(8,), inputs="both")
    like = jax.eval_shape(lambda: init(jax.random.key(0), spec)).params
    params = jax.tree.map(lambda x: rng.normal(0, 0.02, x.shape).astype("f"), like)
    params["prior"]["std"] += 0.8
    cases = [(batch, spec), (packed, dataclasses.replace(spec, micro_batch_size=64))]
    whole, in_parts = map(flatten, draw_gradients(params, cases, Hyper(), 2))
    np.testing.assert_allclose(in_parts, whole, atol=2e-4 * abs(whole).max())


@pytest.fixture(scope="module")
def trained(toy):
    """A model that has learned a little, so that its topics differ in what they earn."""
    config = load_config("paper", **SMALL_MLP, epochs=30, learning_rate=3e-3)
    corpus = make_corpus(toy.texts, config, embeddings=toy.embeddings)
    params = jax.tree.map(lambda x: x[0], train(config, corpus, 1).state.params)
    batch = make_batch(config, corpus, range(100))._replace(mask=np.ones(100))
    return params, batch, configure(config, corpus)[0]


def test_each_baseline_has_less_variance_than_the_coarser(trained):
    params, batch, spec = trained
    cases = [(batch, dataclasses.replace(spec, baseline=x)) for x in ("topic", "document", "none")]
    found = draw_gradients(params, cases, Hyper(inference_dropout=0.0), 200)
    topic, document, none = (flatten(x["policy"]).var(0).sum() for x in found)
    assert topic < 0.8 * document and document < 0.1 * none


@pytest.mark.parametrize("softmax", [False, True])
def test_approximate_counterfactuals_agree_with_exact_ones(trained, softmax):
    params, batch, spec = trained
    spec = dataclasses.replace(spec, rewards=("words", "embedding"), theta_softmax=softmax)
    params = params | {"vectors": np.random.default_rng(0).normal(size=(4, 24))}

    @jax.jit
    def compare():
        mean = jax.vmap(spec.distribution.mean)(
            apply_policy(params, batch, spec.module, spec.distribution)
        )
        weights = (
            mean * 2**0.5 * jnp.exp(-0.5 * jax.random.normal(jax.random.key(0), (100, 4)) ** 2)
        )
        given, mean_theta = (weights, 0.5 * mean, 1.0, spec), to_theta(mean, 1.0, softmax)
        return [
            (
                approximate_counterfactuals(x, mean_theta, *given),
                exact_counterfactuals(x, *given),
                x.value(to_theta(weights, 1.0, softmax)),
            )
            for x in bind_rewards(prepare_rewards(params, spec), batch, HYPER, spec)
        ]

    (approximate, exact, earned), cosines = compare()
    assert np.std(approximate - exact) < 0.3 * np.std(earned[:, None] - exact)
    np.testing.assert_allclose(*cosines[:2], atol=1e-4)


def test_dropout_masks_are_independent_coins():
    salts = jax.random.bits(jax.random.key(0), (4000,), jnp.uint32)
    mask = np.asarray(dropout_mask(salts, 64, 0.2))
    assert set(np.unique(mask)) == {0, 1.25} and mask.mean() == pytest.approx(1, abs=0.005)
    assert abs(np.corrcoef(mask.T) - np.eye(64)).max() < 0.07
