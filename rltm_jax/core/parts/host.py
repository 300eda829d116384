"""A user's reward as JAX traces it, or as plain Python that the step calls on the host."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from rltm_jax.core.errors import InputError
from rltm_jax.core.sharding import varying_as


@dataclasses.dataclass
class HostErrors:
    """What users' functions have raised in the steps whose `hyper.job` is `job`."""

    job: np.int32
    raised: list[Exception] = dataclasses.field(default_factory=list)

    def raise_first(self) -> None:
        """Call it before any result is used: after an error, the job's host rewards are zeros."""
        if self.raised:
            raise self.raised[0]


_numbers = itertools.count(1)
_running: dict[int, HostErrors] = {}


@contextmanager
def catching_host_errors() -> Iterator[HostErrors]:
    """XLA would keep only an exception's text, and leave the other devices waiting.

    A callback runs on any thread, and jobs share compiled programs, so only a traced number can
    tell one job from another.
    """
    number = next(_numbers)
    _running[number] = HostErrors(np.int32(number))
    try:
        yield _running[number]
    finally:
        del _running[number]


def call_on_host(
    function: Callable, shape: tuple[int, ...], is_due: ArrayLike, job: ArrayLike, *arguments: Any
) -> Array:
    """Its float32 result, or zeros without a call. It gets NumPy arrays of its own."""

    def call(is_due: np.ndarray, job: np.ndarray, *given: Any) -> np.ndarray:
        errors = _running.get(int(job))
        if not is_due or (errors and errors.raised):  # under `vmap`, `cond` takes both branches
            return np.zeros(shape, np.float32)
        try:
            return np.asarray(function(*jax.tree.map(np.array, given)), np.float32)
        except Exception as error:
            if errors is None:
                raise
            vars(error)["raised_by_reward"] = True
            errors.raised.append(error)
            return np.zeros(shape, np.float32)

    def ask() -> Array:
        result = jax.ShapeDtypeStruct(shape, np.float32)
        found = jax.pure_callback(call, result, is_due, job, *arguments, vmap_method="sequential")
        return varying_as(found, is_due, job, arguments)

    def skip() -> Array:
        return varying_as(jnp.zeros(shape, jnp.float32), is_due, job, arguments)

    return jax.lax.cond(is_due, ask, skip)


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
