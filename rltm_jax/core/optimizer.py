"""Clipping, AdamW and schedules, all with traced settings."""

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from rltm_jax.core.hyper import SCHEDULED, Hyper
from rltm_jax.core.interfaces import Params
from rltm_jax.core.parts.topic_rewards import with_memory
from rltm_jax.core.spec import Spec


def schedule_factor(
    step: ArrayLike, total: ArrayLike, warmup: ArrayLike, final: ArrayLike
) -> Array:
    """A line from 0 to 1 over the first `warmup` share of the steps, then a cosine to `final`."""
    warmup_steps = jnp.asarray(warmup * total)
    rise = jnp.minimum((step + 1) / jnp.maximum(warmup_steps, 1), 1)
    progress = jnp.clip((step - warmup_steps) / jnp.maximum(total - warmup_steps, 1), 0, 1)
    return rise * (1 + (final - 1) * 0.5 * (1 - jnp.cos(jnp.pi * progress)))


def at_step(hyper: Hyper, step: ArrayLike) -> Hyper:
    """The settings with each scheduled one at its value for this step."""
    values = {name: x(step) if callable(x) else x for name, x in hyper._asdict().items()}
    if hyper.total_steps is None:
        return Hyper._make(values.values())
    for name in SCHEDULED:
        warmup, final = values[f"{name}_warmup"], values[f"{name}_final"]
        values[name] = values[name] * schedule_factor(step, hyper.total_steps, warmup, final)
    return Hyper._make(values.values())


def global_norm(gradient: Params) -> Array:
    """As one sum. Optax's takes a kernel or two for each array."""
    return jnp.linalg.norm(ravel_pytree(gradient)[0])


def _decays(params: Params) -> Params:
    return jax.tree.map_with_path(lambda path, _: getattr(path[-1], "key", "") != "bias", params)


def make_optimizer(hyper: Hyper, spec: Spec) -> optax.GradientTransformationExtraArgs:
    optimizer = clipped_adamw(hyper) if spec.optimizer == "adamw" else spec.optimizer
    return optax.with_extra_args_support(with_memory(optimizer, spec))


def clipped_adamw(hyper: Hyper) -> optax.GradientTransformation:
    """Sections 4.1 and 5.1. Weights, β and the prior decay, and biases do not."""

    def clip(gradient: Params, _: Params | None) -> Params:
        return optax.tree.scale(jnp.minimum(hyper.clip_norm / global_norm(gradient), 1), gradient)

    def hasten_beta(updates: Params, _: Params | None) -> Params:
        return {**updates, "beta": hyper.beta_rate_factor * updates["beta"]}

    return optax.chain(
        optax.stateless(clip),
        optax.adamw(
            hyper.learning_rate,
            b1=hyper.adam_b1,
            b2=hyper.adam_b2,
            weight_decay=hyper.weight_decay,
            mask=_decays,
        ),
        optax.stateless(hasten_beta),
    )
