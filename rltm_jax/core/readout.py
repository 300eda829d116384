"""What a state says: its topics' words, and what its policy makes of documents."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.errors import InputError
from rltm_jax.core.gradient import check_batch, draw_noise
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.objective import kl_from_prior
from rltm_jax.core.optimizer import at_step
from rltm_jax.core.parts.distributions import log_shares, to_theta
from rltm_jax.core.parts.networks import apply_policy
from rltm_jax.core.parts.recorded import REWARD_PREFIX
from rltm_jax.core.parts.terms import bind_rewards, prepare_rewards, weighted_sum
from rltm_jax.core.sharding import on_any_mesh
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State


def _params(state: State | Params) -> Params:
    return state.params if isinstance(state, State) else state


def _checked(batch: Batch, spec: Spec) -> Batch:
    batch = check_batch(batch, spec)
    return batch._replace(mask=batch.mask.astype(jnp.float32))


class Inference(NamedTuple):
    """What `infer` returns. Every array has the documents on its first axis."""

    policy: Any
    action: Any
    theta: Array
    rewards: dict[str, Array]
    kl: Array


@on_any_mesh
def infer(params: State | Params, batch: Batch, key: Array, hyper: Hyper, spec: Spec) -> Inference:
    """One action for each document, with no dropout, and all that follows from it. It is pure.

    Args:
        params: One seed's parameters, or its `State`.
        batch: The documents.
        key: Draws the actions. They are the first that `loss` draws with the same key.
        hyper: The traced settings.
        spec: The static settings.

    Returns:
        A named tuple. `policy` is a dict of the distribution's parameters, such as the Gaussian's
        `mean` and `log_std`. `action` and `theta` are [documents, topics]. `rewards` has each
        document reward by its name, before its weight; the one named `words` is the
        log-likelihood. Those and `kl` are [documents].

    Examples:
        >>> found = infer(state.params, batch, jax.random.key(0), hyper, spec)
        >>> sorted(found.policy), found.theta.shape, found.rewards["words"].shape
        (['log_std', 'mean'], (100, 4), (100,))
    """
    distribution = spec.distribution
    params = _params(params)
    batch = _checked(batch, spec)
    policy = apply_policy(params, batch, spec.module, distribution)
    noise = draw_noise(key, len(batch.mask), spec)
    action = jax.vmap(distribution.sample)(jax.tree.map(lambda x: x[:, 0], noise.actions), policy)
    theta = to_theta(jax.vmap(distribution.weights)(action, policy), 1.0, spec.theta_softmax)
    terms = bind_rewards(prepare_rewards(params, spec), batch, at_step(hyper, 0), spec)
    names = [column.removeprefix(REWARD_PREFIX) for column in spec.document_rewards]
    return Inference(
        policy=policy,
        action=jax.vmap(distribution.as_array)(action),
        theta=theta,
        rewards={name: term.value(theta) for name, term in zip(names, terms, strict=True)},
        kl=kl_from_prior(policy, params, spec),
    )


def expected_theta(params: Params, batch: Batch, spec: Spec) -> Array:
    """The policy's mean θ, without dropout or sampling. It needs only `params["policy"]`."""
    policy = apply_policy(params, batch, spec.module, spec.distribution)
    return to_theta(jax.vmap(spec.distribution.mean)(policy), 1.0, spec.theta_softmax)


def top_words(state: State | Params, vocabulary: Sequence[str], n_words: int = 10) -> list:
    """Each topic's words with the largest entries of β, best first.

    Args:
        state: A `State`, or its `params`. It may have seeds on leading axes.
        vocabulary: The V words, as in `corpus.vocabulary`.
        n_words: How many a topic.

    Returns:
        Nested lists of words, [..., topics, n_words].

    Examples:
        >>> topics = top_words(state, corpus.vocabulary, 3)
        >>> len(topics), len(topics[0])
        (4, 3)
    """
    beta = np.asarray(_params(state)["beta"])
    if len(vocabulary) != beta.shape[-1]:
        raise InputError(f"The vocabulary has {len(vocabulary)} words, and β {beta.shape[-1]}.")
    return np.array(vocabulary, object)[np.argsort(-beta, kind="stable")[..., :n_words]].tolist()


@on_any_mesh
def proportions(state: State | Params, batch: Batch, hyper: Hyper, spec: Spec) -> Array:
    """Each document's distribution over topics. It is pure, and draws nothing.

    For the default's linear, categorical policy it is the policy's own. For any other it is
    softmax_k R(e_k), by the reward under each topic alone, since the largest entry of the paper's
    θ is often a background topic. A `TopicModel` tempers the same scores, so that a document about
    two things reads as a mixture.

    Args:
        state: One seed's `State`, or its `params`.
        batch: The documents.
        hyper: The traced settings, which weigh the rewards.
        spec: The static settings.

    Returns:
        [documents, topics], with rows that sum to 1.

    Examples:
        >>> shares = proportions(state, batch, hyper, spec)
        >>> shares.shape, round(float(shares[0].sum()), 4)
        ((100, 4), 1.0)
    """
    params = _params(state)
    batch = _checked(batch, spec)
    if spec.assigns_by_policy:
        policy = apply_policy(params, batch, spec.module, spec.distribution)
        return jnp.exp(log_shares(policy, spec.distribution))
    terms = bind_rewards(prepare_rewards(params, spec), batch, at_step(hyper, 0), spec)
    return jax.nn.softmax(weighted_sum(terms, (term.alone(spec.n_topics) for term in terms)))
