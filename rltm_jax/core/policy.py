"""The policy π(a | document): its MLPs, its Gaussian, and the gradient that trains it."""

import math
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.decoder import batch_norm, layer_norm
from rltm_jax.core.errors import InputError
from rltm_jax.core.fast.counts import project
from rltm_jax.core.fast.products import product
from rltm_jax.core.interfaces import Distribution, Dropout, Estimator, Params, Samples
from rltm_jax.core.settings import build

INITIALIZERS = {"normal": nn.initializers.normal(0.02), "xavier": nn.initializers.xavier_uniform()}


def gelu(x: Array) -> Array:
    """The exact one. `jax.nn.gelu` goes through erfc, which takes several times as long."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


class Network(nn.Module):
    """What all built-in networks are made from."""

    n_topics: int
    vocab_size: int
    embedding_size: int
    inputs: str
    initializer: str
    precision: str

    def weights(self, name: str, *shape: int) -> Array:
        return self.param(name, INITIALIZERS[self.initializer], shape, jnp.float32)

    def zeros(self, name: str, *shape: int) -> Array:
        return self.param(name, nn.initializers.zeros, shape, jnp.float32)


class Dense(Network):
    @nn.compact
    def __call__(self, x: Array, width: int, stored: str) -> Array:
        kernel = self.weights("kernel", x.shape[1], width)
        return product(x, kernel, self.precision, stored=stored) + self.zeros("bias", width)


class MLP(Network):
    """Dense, GELU and dropout for each hidden layer, and then Dense to the topics (Section 4.1).

    The hidden units are stored in the products' precision.
    """

    hidden_sizes: tuple[int, ...]
    activation: str

    @nn.compact
    def __call__(self, batch: Batch, dropout: Dropout, first_dropout: int) -> Array:
        activate = gelu if self.activation == "gelu" else jax.nn.softplus
        widths = (*self.hidden_sizes, self.n_topics)
        stored = [self.precision for _ in self.hidden_sizes] + ["float32"]
        x = self.zeros("bias", widths[0])
        if self.inputs != "bow":
            weights = self.weights("embeddings", widths[0], self.embedding_size)
            x += product(batch.embeddings, weights, self.precision, "de,he->dh", stored[0])
        if self.inputs != "embedding":
            weights = self.weights("words", self.vocab_size, widths[0])
            x += project(batch.counts, weights, self.precision)
        for layer in range(1, len(widths)):
            x = dropout(activate(x), first_dropout + layer - 1).astype(self.precision)
            x = build(Dense, self, name=f"layer_{layer}")(x, widths[layer], stored[layer])
        return x


class MLPs(Network):
    """A separate MLP for each of the distribution's heads: in the paper, for log σ and for μ."""

    reads: ClassVar = ("hidden_sizes", "activation", "skip_path", "inference_dropout")
    heads: tuple[str, ...]
    hidden_sizes: tuple[int, ...]
    activation: str
    skip_path: bool

    @nn.compact
    def __call__(self, batch: Batch, dropout: Dropout) -> dict[str, Array]:
        outputs = {}
        for number, head in enumerate(self.heads):
            mlp = build(MLP, self, name=head)
            outputs[head] = mlp(batch, dropout, number * len(self.hidden_sizes))
        if self.skip_path:
            skip = self.zeros("skip", self.embedding_size, self.n_topics)
            outputs[self.heads[0]] += product(batch.embeddings, skip, self.precision)
        return outputs


def log_density(standardised: Array, log_std: Array) -> Array:
    """Equation 5, as log π(a) for each topic. `standardised` is (a − μ) / σ."""
    return -0.5 * jnp.square(standardised) - log_std - 0.5 * math.log(2 * math.pi)


def kl_divergence(policy: Params, prior: Params) -> Array:
    """Equation 6: KL(P ‖ Q), from the policy P to the prior Q."""
    prior_variance = jnp.square(prior["std"])
    distance = jnp.square(policy["mean"] - prior["mean"]) / prior_variance
    ratio = jnp.exp(2 * policy["log_std"]) / prior_variance
    log_ratio = 2 * policy["log_std"] - jnp.log(prior_variance)
    return 0.5 * (distance + ratio - log_ratio - 1).sum(-1)


def starting_prior(n_topics: int) -> Params:
    return {
        "mean": jnp.zeros(n_topics, jnp.float32),
        "std": jnp.full(n_topics, 1 - 1 / n_topics, jnp.float32),
    }


class Action(NamedTuple):
    """a = μ + σε, kept in parts: their sum would lose ε's digits when σ is tiny beside μ."""

    epsilon: Array
    mean: Array
    log_std: Array

    def value(self) -> Array:
        return self.mean + jnp.exp(self.log_std) * self.epsilon


def gaussian(*, rl_policy: bool, learn_mean: bool, normalization: str) -> Distribution:
    """a ~ N(μ, σ²). θ is its density π(a) (Section 4.3) or, without `rl_policy`, a itself."""
    if not rl_policy and not learn_mean:
        raise InputError("With rl_policy=false the mean carries θ. Set learn_mean=true.")

    def link(outputs: Params, mask: Array) -> Params:
        log_std = outputs["log_std"]
        mean = outputs["mean"] if learn_mean else jnp.zeros_like(log_std)
        if normalization == "layer":
            return {"mean": mean, "log_std": layer_norm(log_std)}
        # ProdLDA normalises the log-variance.
        return {"mean": batch_norm(mean, mask), "log_std": 0.5 * batch_norm(log_std, mask)}

    def log_prob(action: Action, policy: Params) -> Array:
        standardised = action.epsilon * jnp.exp(action.log_std - policy["log_std"])
        # With θ = π(a), the mirrored action 2μ − a earns the same reward and the opposite
        # gradient for μ. Leaving μ out averages the pair at no cost.
        if not rl_policy:
            standardised += (action.mean - policy["mean"]) * jnp.exp(-policy["log_std"])
        return log_density(standardised, policy["log_std"])

    def weights(action: Action, policy: Params) -> Array:
        return jnp.exp(log_prob(action, policy)) if rl_policy else action.value()

    def mean(policy: Params) -> Array:
        """E[π(a)] = 1 / (2σ√π), or E[a] = μ."""
        if rl_policy:
            return jnp.exp(-policy["log_std"]) / (2 * math.sqrt(math.pi))
        return policy["mean"]

    return Distribution(
        name="gaussian",
        reads=("rl_policy", "learn_mean", "normalization"),
        heads=("log_std", "mean") if learn_mean else ("log_std",),
        link=link,
        noise=lambda key, *shape: jax.random.normal(key, shape, jnp.float32),
        sample=lambda epsilon, policy: Action(epsilon, policy["mean"], policy["log_std"]),
        as_array=Action.value,
        log_prob=log_prob,
        weights=weights,
        kl=kl_divergence,
        mean=mean,
        prior=starting_prior,
        log_shares=lambda policy: -policy["log_std"] if rl_policy else policy["mean"],
        # The score of log σ is largest for far actions, whose density is low: hence the half.
        stand_in=lambda policy: (0.5 if rl_policy else 1) * mean(policy),
        reparameterized=True,
        polarity=-1.0,
    )


def reinforce(*, actions: int | None) -> Estimator:
    """Algorithm 1 for an episode of one step, with a baseline b: (R − b) ∇log π(a)."""

    def surrogate(samples: Samples, _: object) -> Array:
        return -(samples.advantages * samples.log_probs).sum(-1).mean(0)

    return Estimator(
        name="reinforce", reads=("actions", "baseline"), surrogate=surrogate, actions=actions or 1
    )
