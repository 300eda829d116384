"""A user's reward as JAX traces it, or as plain Python that the step calls on the host."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax import Array

from rltm_jax.errors import InputError

# For each job that is running, what its users' functions have raised.
_raised: dict[int, list[Exception]] = {}


def call_traced(name: str, function: Callable, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (TypeError, jax.errors.JAXIndexError) as error:
        is_jax = isinstance(error, jax.errors.JAXTypeError | jax.errors.JAXIndexError)
        if not is_jax and "Tracer" not in str(error):
            raise
        raise InputError(
            f"The reward {name!r} is compiled, so its arrays have no values that NumPy or plain "
            "Python could read. Give it host=True, or write it with jax.numpy."
        ) from error


def call_on_host(function: Callable, shape: tuple[int, ...], is_due: Any, *arguments: Any) -> Array:
    """Its float32 result, or zeros without a call. It gets NumPy arrays of its own."""

    def call(is_due: Any, *given: Any) -> np.ndarray:
        if not is_due or any(_raised.values()):  # under `vmap`, `cond` takes both branches
            return np.zeros(shape, np.float32)
        try:
            return np.asarray(function(*jax.tree.map(np.array, given)), np.float32)
        except Exception as error:
            if not _raised:
                raise
            # XLA would keep only its text, and leave the other devices waiting for this one.
            for errors in _raised.values():
                errors.append(error)
            return np.zeros(shape, np.float32)

    def ask() -> Array:
        result = jax.ShapeDtypeStruct(shape, np.float32)
        return jax.pure_callback(call, result, is_due, *arguments, vmap_method="sequential")

    return jax.lax.cond(is_due, ask, lambda: np.zeros(shape, np.float32))


@contextmanager
def catching_host_errors() -> Iterator[None]:
    """Meanwhile, they are kept for `raise_host_error`. Call that before any result is used."""
    errors = list[Exception]()
    _raised[id(errors)] = errors
    try:
        yield
    finally:
        del _raised[id(errors)]


def raise_host_error() -> None:
    for errors in list(_raised.values()):
        if errors:
            errors[0].raised_by_reward = True  # type: ignore[attr-defined]
            raise errors[0]
