"""The weighted ELBO, and a surrogate whose gradient estimates its gradient."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient
from jax.typing import ArrayLike

from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.counts import word_totals
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params, Samples
from rltm_jax.core.parts.baselines import make_judge
from rltm_jax.core.parts.distributions import topic_entropy
from rltm_jax.core.parts.networks import apply_policy
from rltm_jax.core.parts.noise import Noise, dropout_mask, make_dropout
from rltm_jax.core.parts.terms import bind_rewards, weighted_sum
from rltm_jax.core.spec import Spec


def weighted_elbo(kl: Array, log_likelihood: Array, kl_weight: ArrayLike) -> Array:
    """Equation 7, the loss: λ·KL(P ‖ Q) − log-likelihood. With λ = 1 it is Equation 1."""
    return kl_weight * kl - log_likelihood


def kl_from_prior(policy: Any, params: Params, spec: Spec) -> Array:
    """[documents]. The prior is trained, or else stays where it starts."""
    prior = params.get("prior") or spec.distribution.prior(spec.n_topics)
    return jax.vmap(spec.distribution.kl, (0, None))(policy, prior)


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


class Episodes(NamedTuple):
    """Actions and how they fared, each [actions, documents, …]. An episode has one step."""

    actions: Any
    rewards: Array
    advantages: Array
    log_probs: Array


def surrogate_loss(
    params: Params,
    prepared: list[Any],
    batch: Batch,
    noise: Noise,
    hyper: Hyper,
    spec: Spec,
    earlier: Episodes | None = None,
    step: ArrayLike = 0,
) -> tuple[Array, tuple[Totals, Episodes]]:
    """Section 4.3: a scalar whose gradient estimates that of the summed loss, and what to report.

    A document is a state, a draw from the policy is an action, and the words' log-likelihood under
    its θ is the reward R, to which other rewards may add. The gradient of −E[R] has two terms: that
    of the loss with the action held fixed, and the estimator's −(R − b) ∇log π(a).

    `prepared` is from `prepare_rewards`. With `earlier`, its actions are used and none are drawn.
    """
    distribution = spec.distribution
    estimator = spec.estimator_part
    dropout = make_dropout(noise.salts, hyper.inference_dropout)
    policy = apply_policy(params, batch, spec.module, distribution, dropout)
    terms = bind_rewards(prepared, batch, hyper, spec, step)
    policy_dropout = dropout_mask(noise.salts[:, -1], spec.n_topics, hyper.policy_dropout)
    judge = make_judge(terms, policy, policy_dropout, spec)

    def act(randomness: Any) -> Any:
        source = policy if estimator.pathwise else stop_gradient(policy)
        return jax.vmap(distribution.sample)(randomness, source)

    def play(action: Any) -> tuple[Episodes, Array]:
        values, baseline = judge(jax.vmap(distribution.weights)(action, policy))
        reward = weighted_sum(terms, values)
        log_prob = jax.vmap(distribution.log_prob)(action, policy).reshape(len(reward), -1)
        advantage = jnp.broadcast_to(reward[:, None] - baseline, log_prob.shape)
        return Episodes(action, reward, advantage, log_prob), jnp.stack(values)

    if earlier is None:
        actions = _each_action(act, jax.tree.map(lambda x: x.swapaxes(0, 1), noise.actions))
    else:
        actions = earlier.actions
    # A one-hot action is cheap to play. Unrolled, a few add their gradients without a large sum.
    episodes, values = _each_action(play, actions, most_unrolled=4 if spec.one_hot else 1)
    fixed = stop_gradient(episodes) if earlier is None else earlier
    samples = Samples(fixed.rewards, fixed.advantages, episodes.log_probs, fixed.log_probs)
    score_term = estimator.surrogate(samples, hyper)

    kl = kl_from_prior(policy, params, spec)
    loss = weighted_elbo(kl, episodes.rewards.mean(0), hyper.kl_weight)
    loss -= hyper.entropy_weight * topic_entropy(policy, distribution)
    totals = _add_up(loss, kl, values.mean(0), batch, spec)
    return (batch.mask * (loss + score_term)).sum(), (totals, fixed)


def _each_action(function: Callable, stacked: Any, most_unrolled: int = 1) -> Any:
    """`vmap` over the actions, except for a few, where it would only slow the loops within."""
    n_actions = len(jax.tree.leaves(stacked)[0])
    if n_actions > most_unrolled:
        return jax.vmap(function)(stacked)
    results = [function(jax.tree.map(lambda x, i=i: x[i], stacked)) for i in range(n_actions)]
    return jax.tree.map(lambda *found: jnp.stack(found), *results)


def _add_up(loss: Array, kl: Array, values: Array, batch: Batch, spec: Spec) -> Totals:
    """`values` is [rewards, documents]."""
    rewards = (batch.mask * values).sum(1)
    names = [reward.name for reward in spec.reward_parts]
    return Totals(
        loss=(batch.mask * loss).sum(),
        kl=(batch.mask * kl).sum(),
        log_likelihood=rewards[names.index("words")] if "words" in names else jnp.float32(jnp.nan),
        words=(batch.mask * word_totals(batch.counts)).sum(),
        documents=batch.mask.sum(),
        rewards=rewards,
    )
