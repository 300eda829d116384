"""The traced settings: rates and weights."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple, Self

import jax
import numpy as np

from rltm_jax.core.errors import InputError
from rltm_jax.core.settings import AT_LEAST_ZERO, BELOW_ONE, POSITIVE, SHARE, Rule, or_auto, whole

_WARMUP = "The share of steps over which `{}` rises from zero."
_FINAL = "The factor to which a cosine then takes `{}`."


def _or_schedule(rule: Rule) -> Rule:
    return Rule(
        lambda value: callable(value) or rule.accepts(value),
        rule.description,
        lambda value: value if callable(value) else rule.convert(value),
    )


class _Fields(NamedTuple):
    kl_weight: Annotated[
        Any, _or_schedule(or_auto(AT_LEAST_ZERO)), "The weight λ of the KL term."
    ] = 5.0
    embedding_weight: Annotated[
        Any, or_auto(AT_LEAST_ZERO), "The weight of the embedding reward."
    ] = None
    entropy_weight: Annotated[Any, AT_LEAST_ZERO, "The weight of the entropy bonus."] = 0.0
    inference_dropout: Annotated[Any, BELOW_ONE, "The dropout rate inside the network."] = 0.2
    policy_dropout: Annotated[Any, BELOW_ONE, "The dropout rate on the topic weights θ."] = 0.0
    learning_rate: Annotated[
        Any, _or_schedule(POSITIVE), "AdamW's rate. In Python it may be an Optax schedule."
    ] = 3e-4
    beta_rate_factor: Annotated[Any, AT_LEAST_ZERO, "Multiplies the rate for β."] = 1.0
    adam_b1: Annotated[Any, BELOW_ONE, "The decay of Adam's first moment."] = 0.9
    adam_b2: Annotated[Any, BELOW_ONE, "The decay of Adam's second moment."] = 0.999
    weight_decay: Annotated[Any, AT_LEAST_ZERO, "AdamW's decay of all but biases."] = 0.01
    clip_norm: Annotated[Any, POSITIVE, "The limit on the gradient's global norm."] = 1.0
    learning_rate_warmup: Annotated[Any, SHARE, _WARMUP.format("learning_rate")] = 0.0
    learning_rate_final: Annotated[Any, AT_LEAST_ZERO, _FINAL.format("learning_rate")] = 1.0
    kl_weight_warmup: Annotated[Any, SHARE, _WARMUP.format("kl_weight")] = 0.0
    kl_weight_final: Annotated[Any, AT_LEAST_ZERO, _FINAL.format("kl_weight")] = 1.0
    policy_dropout_warmup: Annotated[Any, SHARE, _WARMUP.format("policy_dropout")] = 0.0
    policy_dropout_final: Annotated[Any, AT_LEAST_ZERO, _FINAL.format("policy_dropout")] = 1.0
    total_steps: Any = None  # no setting: `train` counts them
    patience: Annotated[
        Any, whole(0), "Stops a run after this many epochs without a better NPMI. 0 never does."
    ] = 0.0
    ppo_clip: Annotated[Any, POSITIVE, "How far from 1 PPO lets a probability ratio go."] = 0.2
    neighbour_weight: Annotated[Any, AT_LEAST_ZERO, "The weight of the neighbours reward."] = 1.0
    length_exponent: Annotated[
        Any, SHARE, "The words reward is divided by the document's length to this power."
    ] = 0.0
    topic_reward_weight: Annotated[
        Any, AT_LEAST_ZERO, "Multiplies the weight of every reward on the topics' words."
    ] = 1.0
    topic_reward_start: Annotated[Any, SHARE, "The share of steps after which those join."] = 0.0
    topic_temperature: Annotated[
        Any, POSITIVE, "At which word lists are drawn, in standard deviations of β's row."
    ] = 0.3
    topic_cooling: Annotated[
        Any, POSITIVE, "The factor to which that falls between their start and the last step."
    ] = 1.0
    coherence_weight: Annotated[Any, AT_LEAST_ZERO, "The weight of the coherence reward."] = 1.0
    diversity_weight: Annotated[Any, AT_LEAST_ZERO, "The weight of the diversity reward."] = 1.0
    job: Any = 0  # no setting: it says whose error an exception on the host is


SCHEDULED = ("learning_rate", "kl_weight", "policy_dropout")
# Changed from its default, each of these depends on the number of steps.
NEED_TOTAL_STEPS = (
    *(f"{name}_warmup" for name in SCHEDULED),
    *(f"{name}_final" for name in SCHEDULED),
    "topic_reward_start",
    "topic_cooling",
)


class Hyper(_Fields):
    """Rates and weights. It is a pytree of scalars, so a grid of them is one `vmap`.

    A scheduled value rises from zero over the first `*_warmup` share of `total_steps`, then
    follows a cosine to `*_final` times itself. The defaults are the paper's: all constant. Such
    a schedule without `total_steps` is an error.

    Args:
        **fields: The traced settings of docs/configuration.md, and `total_steps`. Each is a
            scalar, or a function from the step's number to one, such as an Optax schedule.

    Examples:
        >>> import optax
        >>> hyper = Hyper(kl_weight=2.0, learning_rate=optax.cosine_decay_schedule(1e-3, 500))
        >>> hyper.kl_weight
        2.0
    """

    __slots__ = ()

    def __new__(cls, *values: Any, **named: Any) -> Self:
        # JAX rebuilds it by position, from leaves of any kind, so only names are checked.
        hyper = cls._make(_Fields(*values, **named))
        _require_total_steps(hyper, named)
        return hyper

    def _replace(self, **changes: Any) -> Self:  # type: ignore[override]
        hyper = super()._replace(**changes)
        _require_total_steps(hyper, changes)
        return hyper

    @classmethod
    def _make(cls, values: Iterable[Any]) -> Self:  # type: ignore[override]
        return tuple.__new__(cls, map(_as_pytree, values))


def _require_total_steps(hyper: Hyper, given: Mapping[str, Any]) -> None:
    if hyper.total_steps is not None:
        return
    for name in NEED_TOTAL_STEPS:
        value = given.get(name)
        if value is None:
            continue
        if isinstance(value, jax.core.Tracer) or np.any(value != _Fields._field_defaults[name]):
            raise InputError(f"{name} needs the length of the run. Give Hyper its total_steps.")


def _as_pytree(value: Any) -> Any:
    """A schedule becomes a pytree without leaves, so that it passes through `jit` and `vmap`."""
    is_bare = callable(value) and not isinstance(value, jax.tree_util.Partial)
    return jax.tree_util.Partial(value) if is_bare else value
