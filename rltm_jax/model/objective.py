"""The weighted ELBO, and the two estimators of its gradient."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.model.baselines import baseline
from rltm_jax.model.counts import word_totals
from rltm_jax.model.decoder import Decoder, make_reward
from rltm_jax.model.layers import weight_initializer
from rltm_jax.model.noise import Noise, dropout_mask
from rltm_jax.model.policy import (
    Batch,
    Gaussian,
    Policy,
    kl_divergence,
    log_density,
    to_theta,
    topic_entropy,
)
from rltm_jax.model.spec import Hyper, Spec

Params = dict[str, Any]


class Totals(NamedTuple):
    """Sums over documents, so that the parts of a batch add up."""

    loss: Array
    kl: Array
    log_likelihood: Array
    words: Array
    documents: Array

    def means(self) -> dict[str, Array]:
        return {
            "loss": self.loss / self.documents,
            "kl": self.kl / self.documents,
            "perplexity": jnp.exp(-self.log_likelihood / jnp.maximum(self.words, 1)),
        }


def initial_prior(spec: Spec) -> Params:
    ones = jnp.ones(spec.n_topics, jnp.float32)
    return {"mean": 0 * ones, "std": (1 - 1 / spec.n_topics) * ones}


def initial_params(key: Array, spec: Spec) -> Params:
    policy_key, beta_key, vectors_key = jax.random.split(key, 3)
    example = Batch(jnp.zeros((1, spec.embedding_size)), jnp.zeros((1, spec.vocab_size)))
    salts = np.zeros((1, 2 * len(spec.hidden_sizes) + 1), np.uint32)
    draw = weight_initializer(spec)
    params = {
        "policy": Policy(spec).init(policy_key, example, salts, 0.0)["params"],
        "beta": draw(beta_key, (spec.n_topics, spec.vocab_size), jnp.float32),
    }
    if spec.trainable_prior:
        params["prior"] = initial_prior(spec)
    if spec.embedding_reward:
        params["vectors"] = draw(vectors_key, (spec.n_topics, spec.embedding_size), jnp.float32)
    return params


def sample_action(policy: Gaussian, epsilon: Array, spec: Spec) -> tuple[Array, Array]:
    """The topic weights and log π of a = μ + σε. REINFORCE holds a fixed; pathwise holds ε."""
    action = policy.mean + jnp.exp(policy.log_std) * epsilon
    standardised = epsilon
    if spec.estimator == "reinforce":
        action = stop_gradient(action)
        # (a − μ) / σ with a fixed, in a form that loses no digits when σ is tiny beside μ.
        standardised = epsilon * jnp.exp(stop_gradient(policy.log_std) - policy.log_std)
        if not spec.rl_policy:
            standardised += (stop_gradient(policy.mean) - policy.mean) * jnp.exp(-policy.log_std)
        # With θ = π(a), the mirrored action 2μ − a earns the same reward and the opposite
        # gradient for μ. Leaving μ out above averages the pair at no cost.
    log_prob = log_density(standardised, policy.log_std)
    return (jnp.exp(log_prob) if spec.rl_policy else action), log_prob


def surrogate_loss(
    params: Params, decoder: Decoder, batch: Batch, noise: Noise, hyper: Hyper, spec: Spec
) -> tuple[Array, Totals]:
    """A scalar whose gradient estimates that of the summed loss, and the totals to report."""
    policy = Policy(spec).apply(
        {"params": params["policy"]}, batch, noise.salts, hyper.inference_dropout
    )
    assert isinstance(policy, Gaussian) and batch.mask is not None
    prior = params["prior"] if spec.trainable_prior else initial_prior(spec)
    kl = kl_divergence(policy, prior["mean"], prior["std"])

    weights, log_prob = sample_action(policy, noise.epsilon, spec)
    dropout = dropout_mask(noise.salts[:, -1], spec.n_topics, hyper.policy_dropout)
    theta = to_theta(weights, dropout, spec)
    reward = make_reward(decoder, batch, hyper.embedding_weight, spec)
    log_likelihood = reward.log_likelihood(theta)
    earned = log_likelihood + reward.similarity(theta)

    loss = hyper.kl_weight * kl - earned - hyper.entropy_weight * topic_entropy(policy, spec)
    surrogate = loss
    if spec.estimator == "reinforce":
        expected = baseline(*stop_gradient((reward, policy, weights, dropout)))
        advantage = stop_gradient(earned)[:, None] - expected
        surrogate -= (advantage * log_prob).sum(-1)

    per_document = Totals(loss, kl, log_likelihood, word_totals(batch.counts), jnp.ones_like(kl))
    mask = batch.mask
    return (mask * surrogate).sum(), Totals(*((mask * value).sum() for value in per_document))
