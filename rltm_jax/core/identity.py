"""Text that stands for a user's own part in files and tables."""

import dataclasses
import hashlib
import secrets
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.interfaces import Distribution, Estimator, Reward, Samples, TopicReward
from rltm_jax.core.parts.host import call_traced
from rltm_jax.core.parts.networks import apply_policy
from rltm_jax.core.parts.noise import make_dropout
from rltm_jax.core.parts.recorded import METRICS, Metric
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State, blank_batch, init

OWN = "own:"
DOCUMENTS = 3  # in the batch that a part is traced with


def stored_form(value: Any) -> Any:
    """A setting's value, or a dict of them, with each own part or schedule as `own:NAME`."""
    return _replace_parts(value, lambda part: f"{OWN}{_name(part)}")


def is_own(stored: Any) -> bool:
    """Whether a stored value stands for a part, which only its owner can supply again."""
    if isinstance(stored, list | tuple):
        return any(map(is_own, stored))
    return isinstance(stored, str) and stored.startswith(OWN)


def identify(settings: Mapping[str, Any], spec: Spec) -> dict[str, Any]:
    """The settings with each own part or schedule as `own:NAME#DIGEST`.

    The digest is of the part's jaxpr and constants at the spec's shapes, so it changes with
    whatever the part computes. A function that runs on the host has only the `version` that it was
    given. Without one, its label is random and matches no other.
    """
    return _replace_parts(dict(settings.items()), lambda x: f"{OWN}{_name(x)}#{_digest(x, spec)}")


def _replace_parts(value: Any, label: Callable[[Any], str]) -> Any:
    if isinstance(value, Metric) and METRICS.get(value.name) is value.function:
        return value.name
    is_optimizer = isinstance(value, optax.GradientTransformation)
    if is_optimizer or callable(value) or dataclasses.is_dataclass(value):
        return label(value)
    if isinstance(value, list | tuple):
        return tuple(_replace_parts(item, label) for item in value)
    if isinstance(value, dict):
        return {name: _replace_parts(item, label) for name, item in value.items()}
    return value


def _name(part: Any) -> str:
    if isinstance(part, optax.GradientTransformation):
        return "optimizer"
    return getattr(part, "name", None) or getattr(part, "__name__", type(part).__name__)


def _digest(part: Any, spec: Spec) -> str:
    words = [] if isinstance(part, nn.Module) else _plain_fields(part)
    if not getattr(part, "host", False):
        state = jax.eval_shape(lambda: init(jax.random.key(0), spec))
        hyper = Hyper._make([0.0] * len(Hyper._fields))
        inputs = (state, blank_batch(spec, DOCUMENTS), hyper, jnp.zeros((DOCUMENTS, spec.n_topics)))
        words += _describe(jax.make_jaxpr(lambda *x: _exercise(part, spec, *x))(*inputs))
    calls_host = getattr(part, "host", False) or "pure_callback" in words or "io_callback" in words
    if calls_host and getattr(part, "version", None) is None:
        return f"unversioned-{secrets.token_hex(4)}"
    return hashlib.sha256("\n".join(words).encode()).hexdigest()[:12]


def _plain_fields(part: Any) -> list[str]:
    if not dataclasses.is_dataclass(part):
        return []
    values = [getattr(part, field.name) for field in dataclasses.fields(part)]
    return [repr(value) for value in values if not callable(value)]


def _exercise(
    part: Any, spec: Spec, state: State, batch: Any, hyper: Hyper, theta: jax.Array
) -> Any:
    """Calls each of the part's functions, and differentiates those that training does."""
    params = state.params
    key = state.step_key
    if isinstance(part, Metric):
        return part.function(state)
    if isinstance(part, optax.GradientTransformation):
        optimizer = optax.with_extra_args_support(part)
        start = optimizer.init(params)
        return start, optimizer.update(params, start, params, value=theta.sum())
    if isinstance(part, nn.Module):
        dropout = make_dropout(jnp.zeros((DOCUMENTS, 1), jnp.uint32), hyper.inference_dropout)
        start = part.init(key, batch, dropout)
        return start, _with_gradient(
            lambda x: apply_policy(x, batch, part, spec.distribution, dropout), params
        )
    if isinstance(part, Distribution):
        return _exercise_distribution(part, key, theta)
    if isinstance(part, Estimator):
        stacked = jnp.stack([theta] * part.actions)
        samples = Samples(stacked.sum(-1), stacked, 2 * stacked, 3 * stacked)
        return _with_gradient(lambda x: part.surrogate(x, hyper), samples)
    if isinstance(part, Reward):
        return part.init(key, spec), _exercise_reward(part, params, batch, hyper, theta)
    if isinstance(part, TopicReward):
        ids = jnp.broadcast_to(state.step, (spec.n_topics, part.top))
        return call_traced(part.name, part.value, ids)
    return part(state.step)


def _with_gradient(function: Callable, *arguments: Any) -> Any:
    value, backward = jax.vjp(function, *arguments)
    is_float = all(jnp.issubdtype(x.dtype, jnp.floating) for x in jax.tree.leaves(value))
    return value, backward(value) if is_float else None


def _exercise_distribution(part: Distribution, key: jax.Array, theta: jax.Array) -> Any:
    outputs = {head: theta + number for number, head in enumerate(part.heads)}
    policy = part.link(outputs, theta[:, 0])
    noise = part.noise(key, *theta.shape)
    policy, noise = jax.tree.map(lambda x: x[0], (policy, noise))
    action = part.sample(noise, policy)
    prior = part.prior(theta.shape[1])
    found = [action, part.log_prob(action, policy), part.weights(action, policy)]
    found += [prior, part.kl(policy, prior), part.mean(policy)]
    return found, [function and function(policy) for function in (part.log_shares, part.stand_in)]


def _exercise_reward(part: Reward, params: Any, batch: Any, hyper: Hyper, theta: jax.Array) -> Any:
    def value(params: Any, theta: jax.Array) -> jax.Array:
        bound = part.bind(part.prepare(params), batch)
        return jnp.asarray(call_traced(part.name, part.value, bound, batch, theta), jnp.float32)

    found = [_with_gradient(value, params, theta) if part.differentiable else value(params, theta)]
    bound = part.bind(part.prepare(params), batch)
    if callable(part.weight):
        found.append(part.weight(hyper, batch))
    if part.alone:
        found.append(part.alone(bound, batch))
    if part.counterfactuals:
        found.append(part.counterfactuals(bound, batch, theta, 2 * theta, 3 * theta))
    return found


def _describe(value: Any) -> Iterator[str]:
    """A jaxpr, or a parameter of one of its operations, as words.

    Its printed form would not do: that leaves constants out, and shows addresses.
    """
    if hasattr(value, "eqns"):
        yield from _describe(getattr(value, "consts", ()))
        yield from _describe_jaxpr(getattr(value, "jaxpr", value))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _describe(item)
    elif hasattr(value, "dtype") and hasattr(value, "shape") and not isinstance(value, type):
        if jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
            value = jax.random.key_data(value)
        array = np.asarray(value)
        yield f"{array.dtype}{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"
    elif " at 0x" not in repr(value):
        yield repr(value)


def _describe_jaxpr(jaxpr: Any) -> Iterator[str]:
    numbers: dict[int, int] = {}

    def operands(variables: Any) -> Iterator[str]:
        for variable in variables:
            if hasattr(variable, "val"):
                yield from _describe(variable.val)
            else:
                yield str(numbers.setdefault(id(variable), len(numbers)))

    yield from operands([*jaxpr.constvars, *jaxpr.invars])
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        yield from operands([*equation.invars, *equation.outvars])
        for name, parameter in sorted(equation.params.items()):
            if name != "name":
                yield from _describe(parameter)
    yield from operands(jaxpr.outvars)
