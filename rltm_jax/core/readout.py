"""What a state says: its topics' words, and documents' proportions."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rltm_jax.core.batch import Batch
from rltm_jax.core.gradient import check_batch
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.optimizer import at_step
from rltm_jax.core.policy import apply_policy, log_shares
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State
from rltm_jax.core.terms import bind_rewards, prepare_rewards, weighted_sum
from rltm_jax.errors import InputError


def _params(state: State | Params) -> Params:
    return state.params if isinstance(state, State) else state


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
    params, batch = _params(state), check_batch(batch, spec)
    batch = batch._replace(mask=batch.mask.astype(jnp.float32))
    if spec.assigns_by_policy:
        policy = apply_policy(params, batch, spec.module, spec.distribution)
        return jnp.exp(log_shares(policy, spec.distribution))
    terms = bind_rewards(prepare_rewards(params, spec), batch, at_step(hyper, 0), spec)
    return jax.nn.softmax(weighted_sum(terms, (term.alone(spec.n_topics) for term in terms)))
