"""The kinds of part that a model is put together from. Each is a few functions."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
from jax import Array

from rltm_jax.core.errors import InputError
from rltm_jax.core.settings import whole

Params = dict[str, Any]
Dropout = Callable[[Array, int], Array]  # from [documents, width] and the layer's number


def _first(value: Any, *_: Any) -> Any:
    return value


def _nothing(*_: Any) -> Params:
    return {}


def _a_key_each(key: Array, n_documents: int, n_topics: int) -> Array:
    return jax.random.split(key, n_documents)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Distribution:
    """A policy's distribution π(a | document), and its prior.

    The network gives a dict with a [topics] array for each of `heads`. Except for `link` and
    `noise`, each function sees one document, and `policy` is that dict.

    Args:
        name: What messages and tables call it.
        heads: The names of the network's outputs.
        sample: (key, policy) -> an action, which is any pytree.
        log_prob: (action, policy) -> log π(a): a scalar, or [topics] of independent factors.
        kl: (policy, prior) -> KL(π ‖ prior), a scalar.
        mean: policy -> [topics], the expected topic weights.
        prior: n_topics -> the prior's starting parameters, a dict of arrays.
        as_array: action -> what `infer` shows of it. By default, the action.
        weights: (action, policy) -> [topics], the topic weights θ. By default, the action.
        link: (outputs, mask) -> `policy` for a whole batch, such as a normalisation.
        noise: (key, n_documents, n_topics) -> what `sample` gets for a key, with a row a document.
        log_shares: policy -> [topics], for the entropy bonus. By default, from `mean`.
        stand_in: policy -> [topics], the weight that the topic baseline swaps in. Give it only if
            θ_k depends on the k-th factor of the action alone.
        reparameterized: Whether `sample` is differentiable, as the pathwise estimator needs.
        one_hot: Whether θ is always one-hot. Rewards are then computed once for each topic.
        polarity: −1 if a lower value of the first head gives a topic more weight.
        reads: The names of the settings that it reads.

    Examples:
        >>> import jax.numpy as jnp
        >>> exponential = Distribution(
        ...     name="exponential",
        ...     heads=("log_mean",),
        ...     sample=lambda key, p: jnp.exp(p["log_mean"]) * jax.random.exponential(key, (4,)),
        ...     log_prob=lambda a, p: -p["log_mean"] - a * jnp.exp(-p["log_mean"]),
        ...     kl=lambda p, prior: (jnp.exp(p["log_mean"]) - p["log_mean"] - 1).sum(),
        ...     mean=lambda p: jnp.exp(p["log_mean"]),
        ... )
        >>> rltm_jax.Spec(n_topics=4, vocab_size=80, policy=exponential).distribution.name
        'exponential'
    """

    name: str
    heads: tuple[str, ...]
    sample: Callable[[Any, Any], Any]
    log_prob: Callable[[Any, Any], Array]
    kl: Callable[[Any, Params], Array]
    mean: Callable[[Any], Array]
    prior: Callable[[int], Params] = _nothing
    as_array: Callable[[Any], Any] = _first
    weights: Callable[[Any, Any], Array] = _first
    link: Callable[[Any, Array], Any] = _first
    noise: Callable[[Array, int, int], Any] = _a_key_each
    log_shares: Callable[[Any], Array] | None = None
    stand_in: Callable[[Any], Array] | None = None
    reparameterized: bool = False
    one_hot: bool = False
    polarity: float = 1.0
    reads: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reward:
    """One term of R(θ), the reward that a document gives its topic weights.

    Args:
        name: What messages call it. The reward named "words" gives the perplexity.
        value: (params, batch, theta [documents, topics]) -> [documents]. `params` holds all of
            the model's parameters, or what `prepare` and `bind` made of them.
        weight: A number, the name of a field of `Hyper`, or (hyper, batch) -> [documents].
        differentiable: If false, `value` is only evaluated, so it may round, sort or call
            `jax.pure_callback`. It then reaches the policy through the score function alone.
        init: (key, spec) -> trainable parameters of its own, a dict that joins the model's.
        prepare: params -> what depends on no document. It runs once a step.
        bind: (prepared, batch) -> what depends on no action. It runs once a batch.
        alone: (bound, batch) -> [documents, topics], a faster way to each one-hot θ's value.
        counterfactuals: (bound, batch, theta, change, rescale) -> [documents, topics], a faster way
            to the topic baseline. Column k nears the value at rescale_k (θ + change_k e_k).
        reads_embeddings: Whether it needs `batch.embeddings` under a network that does not.
        host: If true, `value` is plain Python, and is not differentiable. It gets NumPy arrays,
            with dense counts and without the rows that are padding.
        every: It counts, and is called on the host, only at every n-th step.
        version: Stands for a host function's code, which cannot be compared. Stored runs of one are
            reused only under the same version, so change it with the function.
        reads: The names of the settings that it reads, besides a `weight` that is a name.

    Examples:
        >>> few = Reward(
        ...     name="few topics",
        ...     value=lambda params, batch, theta: -1.0 * (theta > 0.3).sum(-1),
        ...     differentiable=False,
        ... )
        >>> config = rltm_jax.load_config("paper", rewards=["words", few])
    """

    name: str
    value: Callable[[Any, Any, Array], Array]
    weight: float | str | Callable[[Any, Any], Array] = 1.0
    differentiable: bool = True
    init: Callable[[Array, Any], Params] = _nothing
    prepare: Callable[[Params], Any] = _first
    bind: Callable[[Any, Any], Any] = _first
    alone: Callable[[Any, Any], Array] | None = None
    counterfactuals: Callable[[Any, Any, Array, Array, Any], Array] | None = None
    reads_embeddings: bool = False
    host: bool = False
    every: int = 1
    version: str | int | None = None
    reads: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        whole(1).check("every", self.every)
        if self.host and self.bind is not _first:
            raise InputError(f"The reward {self.name!r} runs on the host, so it takes no `bind`.")
        object.__setattr__(self, "differentiable", self.differentiable and not self.host)


@dataclasses.dataclass(frozen=True)
class TopicReward:
    """A reward on the topics themselves: any function of their lists of top words.

    Each step draws four lists a topic from its row of β, and moves β towards the better ones. That
    gradient is scaled to a fixed share of β's own, so the reward's scale and offset do not matter.

    Args:
        name: What messages and the history call it.
        value: words [topics, top] of vocabulary ids, each row in β's order -> a number a topic;
            or [topics, top], what each word adds to its list, which learns faster; or one number.
        weight: A number, or the name of a field of `Hyper`. `topic_reward_weight` multiplies it.
        top: The words in a list.
        host: If true, `value` is plain Python, and gets a NumPy array.
        every: It is asked only at every n-th step, for each of the four draws. The steps between
            follow its last answer.
        version: As for a `Reward`.

    Examples:
        >>> even = TopicReward("even ids", lambda words: words % 2 == 0)
        >>> config = rltm_jax.load_config("paper", rewards=["words", even])
    """

    name: str
    value: Callable[..., Any]
    weight: float | str = 1.0
    top: int = 10
    host: bool = False
    every: int = 1
    version: str | int | None = None
    reads: ClassVar = (
        "topic_reward_weight",
        "topic_reward_start",
        "topic_temperature",
        "topic_cooling",
    )

    def __post_init__(self) -> None:
        for name in ("top", "every"):
            object.__setattr__(self, name, whole(1).check(name, getattr(self, name)))


class CountingReward(TopicReward):
    """Its `value` also gets `table`, the co-occurrences in the training documents."""


class Samples(NamedTuple):
    """What an estimator sees of a batch's actions. Only `log_probs` carries a gradient.

    Args:
        rewards: [actions, documents].
        advantages: [actions, documents, factors], the rewards less the config's `baseline`.
        log_probs: [actions, documents, factors], under the current policy.
        old_log_probs: The same under the policy that drew the actions.

    Examples:
        >>> ones = np.ones((1, 2, 1))
        >>> Samples(ones[..., 0], ones, -ones, -ones).advantages.shape
        (1, 2, 1)
    """

    rewards: Array
    advantages: Array
    log_probs: Array
    old_log_probs: Array


@dataclasses.dataclass(frozen=True, kw_only=True)
class Estimator:
    """An estimator of the gradient of the expected reward.

    ∇E[R] = E[∇R with the action fixed] + E[R ∇log π(a)]. The step adds the first term itself, and
    the estimator supplies the second, as the gradient of a surrogate loss.

    Args:
        name: What messages and tables call it.
        surrogate: (`Samples`, `Hyper`) -> [documents], to be minimised.
        actions: Actions drawn for each document.
        updates: Optimiser updates made from one draw of actions.
        pathwise: Whether the gradient flows through the action, in place of the second term.
        exact: Whether a one-hot policy earns its expected reward, in place of the second term.
        reads: The names of the settings that it reads. The advantages are made with `baseline`.

    Examples:
        >>> clipped = Estimator(
        ...     name="clipped advantages",
        ...     surrogate=lambda s, hyper: -(s.advantages.clip(-5, 5) * s.log_probs).sum(-1)[0],
        ... )
        >>> config = rltm_jax.load_config("paper", estimator=clipped)
    """

    name: str
    surrogate: Callable[[Samples, Any], Array]
    actions: int = 1
    updates: int = 1
    pathwise: bool = False
    exact: bool = False
    reads: tuple[str, ...] = ("baseline",)
