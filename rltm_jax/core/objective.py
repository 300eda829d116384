"""The weighted ELBO, and a surrogate whose gradient estimates its gradient."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient

from rltm_jax.core.baselines import baseline
from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import word_totals
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params, Samples
from rltm_jax.core.layers import weight_initializer
from rltm_jax.core.noise import Noise, dropout_mask, make_dropout, no_dropout
from rltm_jax.core.policy import apply_policy, to_theta, topic_entropy
from rltm_jax.core.spec import Spec
from rltm_jax.core.terms import Term, bind_rewards, weighted_sum
from rltm_jax.errors import InputError


class Totals(NamedTuple):
    """Sums over documents, so that the parts of a batch add up."""

    loss: Array
    kl: Array
    log_likelihood: Array
    words: Array
    documents: Array
    rewards: Array  # [rewards], before their weights

    def means(self) -> dict[str, Array]:
        return {
            "loss": self.loss / self.documents,
            "kl": self.kl / self.documents,
            "perplexity": jnp.exp(-self.log_likelihood / jnp.maximum(self.words, 1)),
        }


class Draw(NamedTuple):
    """Actions and how they fared, for an estimator to use again: [documents, actions, …]."""

    actions: Any
    rewards: Array
    advantages: Array
    log_probs: Array


def initial_params(key: Array, spec: Spec) -> Params:
    policy_key, beta_key, rewards_key = jax.random.split(key, 3)
    columns = {x.name: jnp.zeros_like(np.zeros((1, *x.shape), x.dtype)) for x in spec.columns}
    example = Batch(
        jnp.zeros((1, spec.embedding_size)), jnp.zeros((1, spec.vocab_size)), jnp.ones(1), columns
    )
    initializer = weight_initializer(spec.initializer)
    params = {
        "policy": spec.module.init(policy_key, example, no_dropout)["params"],
        "beta": initializer(beta_key, (spec.n_topics, spec.vocab_size), jnp.float32),
    }
    if spec.trainable_prior and (prior := spec.distribution.prior(spec.n_topics)):
        params["prior"] = prior
    for reward in spec.reward_parts:
        own = reward.init(rewards_key, spec)
        for name in own.keys() & {*params, "prior"}:
            raise InputError(f"The reward {reward.name!r} has a parameter {name!r}. Rename it.")
        params |= own
        rewards_key = jax.random.fold_in(rewards_key, 1) if own else rewards_key
    return params


def draw_noise(key: Array, n_documents: int, spec: Spec) -> Noise:
    action_key, dropout_key = jax.random.split(key)
    keys = action_key[None]
    if (n_actions := spec.estimator_part.actions) > 1:
        keys = jax.random.split(action_key, n_actions)
    draw = jax.vmap(lambda key: spec.distribution.noise(key, n_documents, spec.n_topics), 0, 1)
    shape = (n_documents, 2 * len(spec.hidden_sizes) + 1)
    return Noise(draw(keys), jax.random.bits(dropout_key, shape, jnp.uint32))


def _each_action(function: Callable, stacked: Any, most_unrolled: int = 1) -> Any:
    """From and to [documents, actions, …]. One action gets no `vmap`, which would slow loops."""
    n_actions = jax.tree.leaves(stacked)[0].shape[1]
    if n_actions > most_unrolled:
        return jax.vmap(function, 1, 1)(stacked)
    each = (jax.tree.map(operator.itemgetter(np.s_[:, i]), stacked) for i in range(n_actions))
    return jax.tree.map(lambda *found: jnp.stack(found, 1), *map(function, each))


def surrogate_loss(
    params: Params,
    prepared: list[Any],
    batch: Batch,
    noise: Noise,
    hyper: Hyper,
    spec: Spec,
    earlier: Draw | None = None,
    step: Any = 0,
) -> tuple[Array, tuple[Totals, Draw]]:
    """A scalar whose gradient estimates that of the summed loss, and what to report.

    `prepared` is from `prepare_rewards`. With `earlier`, its actions are used and none are drawn.
    """
    distribution, estimator = spec.distribution, spec.estimator_part
    dropout = make_dropout(noise.salts, hyper.inference_dropout)
    policy = apply_policy(params, batch, spec.module, distribution, dropout)
    prior = params.get("prior") or distribution.prior(spec.n_topics)
    kl = jax.vmap(distribution.kl, (0, None))(policy, prior)
    terms = bind_rewards(prepared, batch, hyper, spec, step)
    score_weights = (_make_table_scorer if distribution.one_hot else _make_scorer)(
        terms, policy, noise, hyper, spec
    )

    def play(action: Any) -> tuple[Draw, list[Array]]:
        values, expected = score_weights(jax.vmap(distribution.weights)(action, policy))
        earned = weighted_sum(terms, values)
        log_prob = jax.vmap(distribution.log_prob)(action, policy).reshape(len(kl), -1)
        advantage = earned[:, None] - (0 if spec.baseline == "none" else expected)
        return Draw(action, earned, jnp.broadcast_to(advantage, log_prob.shape), log_prob), values

    if earlier is None:
        source = policy if estimator.pathwise else stop_gradient(policy)
        actions = _each_action(lambda x: jax.vmap(distribution.sample)(x, source), noise.actions)
    else:
        actions = earlier.actions
    # A one-hot action is cheap to play. Unrolled, a few add their gradients without a large sum.
    draw, values = _each_action(play, actions, 4 if distribution.one_hot else 1)
    by_name = {term.reward.name: x.mean(1) for term, x in zip(terms, values, strict=True)}
    log_likelihood = by_name.get("words", jnp.full_like(kl, jnp.nan))
    fixed = stop_gradient(draw) if earlier is None else earlier
    samples = Samples(fixed.rewards, fixed.advantages, draw.log_probs, fixed.log_probs)
    score = estimator.surrogate(jax.tree.map(lambda x: x.swapaxes(0, 1), samples), hyper)

    bonus = hyper.entropy_weight * topic_entropy(policy, distribution)
    loss = hyper.kl_weight * kl - draw.rewards.mean(1) - bonus
    lengths = word_totals(batch.counts)
    sums = ((batch.mask * x).sum() for x in (loss, kl, log_likelihood, lengths, jnp.ones_like(kl)))
    totals = Totals(*sums, jnp.stack([(batch.mask * x.mean(1)).sum() for x in values]))  # type: ignore[call-arg]
    return (batch.mask * (loss + score)).sum(), (totals, fixed)


# From topic weights to each term's value, and the baseline.
Scorer = Callable[[Array], tuple[list[Array], Any]]


def _make_scorer(terms: list[Term], policy: Any, noise: Noise, hyper: Hyper, spec: Spec) -> Scorer:
    dropout = dropout_mask(noise.salts[:, -1], spec.n_topics, hyper.policy_dropout)
    fixed = [term._replace(bound=stop_gradient(term.bound)) for term in terms]

    def score_weights(weights: Array) -> tuple[list[Array], Any]:
        values = [term.value(to_theta(weights, dropout, spec.theta_softmax)) for term in terms]
        if spec.estimator_part.pathwise or spec.baseline == "none":
            return values, 0
        return values, baseline(fixed, *stop_gradient((policy, weights, dropout)), spec)

    return score_weights


def _make_table_scorer(
    terms: list[Term], policy: Any, noise: Noise, hyper: Hyper, spec: Spec
) -> Scorer:
    """One-hot actions look their rewards up, and the baseline is the exact expected reward.

    The host is asked only about the actions that were drawn, and about the likeliest.
    """
    shares, is_exact = jax.vmap(spec.distribution.mean)(policy), spec.estimator_part.exact
    tables = [None if x.reward.host and not is_exact else x.alone(spec.n_topics) for x in terms]

    def look_up(theta: Array, for_host: Array) -> list[Array]:
        pairs = zip(terms, tables, strict=True)
        return [term.value(for_host) if x is None else (theta * x).sum(-1) for term, x in pairs]

    usual = look_up(shares, jax.nn.one_hot(shares.argmax(-1), spec.n_topics))
    expected = weighted_sum(terms, usual)[:, None]
    return lambda theta: (usual if is_exact else look_up(theta, theta), expected)
