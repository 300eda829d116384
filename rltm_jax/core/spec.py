"""The static settings: shapes, switches and parts."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
import optax
from flax import linen as nn

from rltm_jax.core.errors import InputError, suggest
from rltm_jax.core.hyper import SCHEDULED, Hyper
from rltm_jax.core.interfaces import Distribution, Estimator, Reward, TopicReward
from rltm_jax.core.parts.distributions import DISTRIBUTIONS
from rltm_jax.core.parts.estimators import ESTIMATORS
from rltm_jax.core.parts.networks import NETWORKS
from rltm_jax.core.parts.recorded import METRICS_RULE, REWARD_PREFIX, Metric
from rltm_jax.core.parts.rewards import REWARDS
from rltm_jax.core.settings import (
    BELOW_ONE,
    COUNT_OR_AUTO,
    SWITCH,
    build,
    declared,
    list_of,
    one_of,
    or_auto,
    part,
    whole,
)

_REWARDS = part(REWARDS, Reward | TopicReward, "a Reward or a TopicReward")
_OPTIMIZER = part(("adamw",), optax.GradientTransformation, "an Optax optimiser")
# The settings that are read under any parts, by a θ that is not one-hot, and by clipped AdamW.
STEP_READS = [
    "network",
    "policy",
    "rewards",
    "estimator",
    "optimizer",
    "metrics",
    "inputs",
    "initializer",
    "trainable_prior",
    "precision",
    "micro_batch_size",
    "kl_weight",
    "entropy_weight",
    "patience",
]
THETA_READS = ("theta_softmax", "policy_dropout")
ADAMW_READS = (
    "learning_rate",
    "beta_rate_factor",
    "adam_b1",
    "adam_b2",
    "weight_decay",
    "clip_norm",
)


class ColumnShape(NamedTuple):
    name: str
    shape: tuple[int, ...]  # for one document
    dtype: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spec:
    """All that is compiled in. It is hashable: pass it to `jax.jit` as a static argument.

    The defaults are the paper's Table 11 with REINFORCE. A combination that cannot work raises
    an `InputError` that names it.

    Args:
        n_topics: K.
        vocab_size: V.
        embedding_size: The embeddings' width.
        columns: A dict of arrays like those of `batch.columns`, if the network reads any.
        **fields: The model's static settings in docs/configuration.md. `network`, `policy`,
            `rewards`, `estimator`, `optimizer` and `metrics` take parts as well as their names.

    Examples:
        >>> Spec(n_topics=20, vocab_size=2000, policy="dirichlet", estimator="rloo").n_topics
        20
        >>> Spec(n_topics=20, vocab_size=2000, policy="categorical", estimator="pathwise")
        Traceback (most recent call last):
        rltm_jax.core.errors.InputError: estimator=pathwise differentiates through the action, ...
    """

    is_padded: ClassVar[bool] = False
    n_topics: int
    vocab_size: int
    embedding_size: int = 384
    columns: Any = ()  # becomes a `ColumnShape` for each
    network: Annotated[
        str | nn.Module,
        part(NETWORKS, nn.Module, "a Flax module"),
        "The policy's network: `mlp` or `linear`.",
    ] = "mlp"
    policy: Annotated[
        str | Distribution,
        part(DISTRIBUTIONS, Distribution, "a Distribution"),
        "The action's distribution: `gaussian`, `dirichlet` or `categorical`.",
    ] = "gaussian"
    rewards: Annotated[
        tuple[Any, ...],
        list_of(_REWARDS, f"a list, of which each is {_REWARDS.description}"),
        "The terms of the reward: `words`, `embedding` and `neighbours` for a document, and "
        "`coherence` and `diversity` for the topics' words.",
    ] = ("words",)
    estimator: Annotated[
        Any,
        part(ESTIMATORS, Estimator, "an Estimator"),
        "The gradient's estimator: `reinforce`, `pathwise`, `rloo`, `ppo` or `exact`.",
    ] = "reinforce"
    optimizer: Annotated[
        Any,
        _OPTIMIZER,
        "Clipped `adamw`. An Optax optimiser has its own rate, decay and clip.",
    ] = "adamw"
    metrics: Annotated[
        tuple[Metric, ...],
        METRICS_RULE,
        "Further figures to record at every step: `topic_similarity`.",
    ] = ()
    hidden_sizes: Annotated[
        tuple[int, ...],
        list_of(whole(1), "a list of layer widths, such as [128,128]"),
        "The widths of the MLPs' hidden layers.",
    ] = (128, 128)
    inputs: Annotated[
        str,
        one_of("embedding", "bow", "both"),
        "What the network reads: the `embedding`, the `bow` (bag of words), or `both`.",
    ] = "embedding"
    rl_policy: Annotated[
        bool, SWITCH, "For the Gaussian, θ is the action's density; if false, it is the action."
    ] = True
    theta_softmax: Annotated[bool, SWITCH, "Passes θ through a softmax."] = False
    learn_mean: Annotated[bool, SWITCH, "Gives the Gaussian's μ a network; if false, μ = 0."] = True
    skip_path: Annotated[
        bool, SWITCH, "Adds a linear path from the embedding to the MLPs' first output."
    ] = False
    activation: Annotated[str, one_of("gelu", "softplus"), "`gelu` or `softplus`."] = "gelu"
    normalization: Annotated[
        str,
        one_of("layer", "batch"),
        "`layer`, or `batch`, which needs the pathwise estimator and keeps no running statistics.",
    ] = "layer"
    initializer: Annotated[
        str, one_of("normal", "xavier"), "Weights start as N(0, 0.02²), or by `xavier`."
    ] = "normal"
    trainable_prior: Annotated[bool, SWITCH, "Trains the prior's parameters."] = True
    decoder: Annotated[
        str, one_of("product", "mixture"), "A `product` of experts, or LDA's `mixture`."
    ] = "product"
    word_contrast: Annotated[
        float,
        BELOW_ONE,
        "The part of the topics' mean that β leaves out, so that its top words mark a topic.",
    ] = 0.0
    baseline: Annotated[
        str,
        one_of("none", "document", "topic"),
        "The score function's baseline: one for each `topic`, one a `document`, or `none`.",
    ] = "topic"
    actions: Annotated[
        int | None, COUNT_OR_AUTO, "Actions drawn for each document. Auto is 4 for `rloo`, else 1."
    ] = None
    ppo_updates: Annotated[int, whole(1), "Updates that PPO makes from one draw of actions."] = 4
    precision: Annotated[
        str,
        or_auto(one_of("float32", "bfloat16")),
        "The [precision](researchers.md#precision) of matrix products: `float32` or `bfloat16`.",
    ] = "float32"
    micro_batch_size: Annotated[
        int | None,
        COUNT_OR_AUTO,
        "Documents whose gradient is computed at once. It changes only rounding.",
    ] = None

    def __post_init__(self) -> None:
        for name, setting in declared(Spec).items():
            object.__setattr__(self, name, setting.rule.check(name, getattr(self, name)))
        if isinstance(self.columns, Mapping):
            shapes = []
            for name, column in sorted(self.columns.items()):
                row = np.asarray(column[:1])
                shapes.append(ColumnShape(name, row.shape[1:], row.dtype.name))
            object.__setattr__(self, "columns", tuple(shapes))
        _refuse_clashes(self)

    def _look_up(self, given: Any, table: Mapping[str, Any]) -> Any:
        return build(table[given], self) if isinstance(given, str) else given

    @cached_property
    def module(self) -> nn.Module:
        return self._look_up(self.network, NETWORKS)

    @cached_property
    def distribution(self) -> Distribution:
        return self._look_up(self.policy, DISTRIBUTIONS)

    @property
    def heads(self) -> tuple[str, ...]:
        return self.distribution.heads

    @property
    def one_hot(self) -> bool:
        return self.distribution.one_hot

    @cached_property
    def estimator_part(self) -> Estimator:
        return self._look_up(self.estimator, ESTIMATORS)

    @cached_property
    def rewards_by_column(self) -> dict[str, Reward | TopicReward]:
        """By their names in the history. A metric, or an earlier reward, keeps its own."""
        found: dict[str, Reward | TopicReward] = {}
        for given in dict.fromkeys(self.rewards):
            reward = self._look_up(given, REWARDS)
            name = f"{REWARD_PREFIX}{reward.name}"
            while name in found or any(name == metric.name for metric in self.metrics):
                name += "_"
            found[name] = reward
        return found

    @property
    def reward_columns(self) -> list[str]:
        """The words reward alone needs none, since the perplexity is its figure."""
        columns = list(self.rewards_by_column)
        return [] if columns == ["reward_words"] else columns

    @property
    def document_rewards(self) -> dict[str, Reward]:
        return {name: x for name, x in self.rewards_by_column.items() if isinstance(x, Reward)}

    @property
    def topic_rewards(self) -> dict[str, TopicReward]:
        return {name: x for name, x in self.rewards_by_column.items() if isinstance(x, TopicReward)}

    @property
    def reward_parts(self) -> list[Reward]:
        return list(self.document_rewards.values())

    @property
    def hidden_layers(self) -> tuple[int, ...]:
        return () if self.network == "linear" else self.hidden_sizes

    @property
    def reads_neighbours(self) -> bool:
        return "neighbours" in self.rewards

    @property
    def assigns_by_policy(self) -> bool:
        """Whether proportions come from the policy, and not from each topic's reward."""
        return self.network == "linear" and self.one_hot and self.inputs != "bow"

    @property
    def reads_embeddings(self) -> bool:
        by_network = self.inputs != "bow" or self.skip_path
        return by_network or any(reward.reads_embeddings for reward in self.reward_parts)

    @property
    def settings_read(self) -> set[str]:
        """The names of the static and traced settings that the step or one of its parts reads."""
        names = {*STEP_READS, *self.distribution.reads, *self.estimator_part.reads}
        names.update(getattr(self.module, "reads", ["inference_dropout"]))
        if not self.one_hot:
            names.update(THETA_READS)
        if self.optimizer == "adamw":
            names.update(ADAMW_READS)
        for reward in self.rewards_by_column.values():
            names.update(reward.reads)
            if isinstance(reward.weight, str):
                names.add(reward.weight)
        for name in names.intersection(SCHEDULED):
            names.update((f"{name}_warmup", f"{name}_final"))
        return names


class PaddedSpec(Spec):
    """For a vocabulary with spare places. β is zero there, and stays so, which marks them."""

    is_padded = True


def _refuse_clashes(spec: Spec) -> None:
    distribution = spec.distribution
    estimator = spec.estimator_part
    if not spec.reward_parts:
        lack = "has none for a document" if spec.rewards else "is empty"
        raise InputError(f"rewards {lack}, so there is nothing to learn. List words, at least.")
    for reward in spec.rewards_by_column.values():
        if isinstance(reward.weight, str) and reward.weight not in Hyper._fields:
            raise InputError(
                f"The weight of the reward {reward.name!r} is no number, and no traced setting. "
                + suggest(reward.weight, Hyper._fields)
            )
    for reward in spec.reward_parts:
        if estimator.pathwise and not reward.differentiable:
            raise InputError(
                f"estimator={estimator.name} differentiates the reward, which {reward.name!r} "
                "does not allow. Set estimator=reinforce, rloo or ppo."
            )
    if estimator.pathwise and not distribution.reparameterized:
        raise InputError(
            f"estimator={estimator.name} differentiates through the action, which "
            f"policy={distribution.name} does not allow. Set estimator=reinforce, rloo or ppo, or "
            "take the Gaussian policy of the config `paper`."
        )
    if estimator.exact and not distribution.one_hot:
        raise InputError(
            f"estimator={estimator.name} sums over every action, which only a one-hot policy "
            "allows. Set policy=categorical, or another estimator."
        )
    is_signed = spec.policy == "gaussian" and not (spec.rl_policy or spec.theta_softmax)
    if spec.decoder == "mixture" and is_signed:
        raise InputError("decoder=mixture needs positive weights. Set theta_softmax=true.")
    if distribution.one_hot and spec.theta_softmax:
        raise InputError(
            f"policy={distribution.name} has a one-hot θ. Set theta_softmax=false, or take the "
            "Gaussian policy of the config `paper`."
        )
    if spec.normalization == "batch" and not estimator.pathwise:
        raise InputError(
            "Under normalization=batch a document's reward depends on the other documents' "
            f"actions, which biases {estimator.name.upper()}. Set normalization=layer, or "
            "estimator=pathwise as the config `prodlda` does."
        )
    if spec.normalization == "batch" and spec.micro_batch_size is not None:
        raise InputError("normalization=batch needs whole batches. Unset micro_batch_size.")
