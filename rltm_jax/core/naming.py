"""Text that stands for a user's own part in files and tables."""

import dataclasses
import functools
import hashlib
import types
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
import optax

from rltm_jax.core.recorded import METRICS, Metric

OWN = "own:"
DEPTH = 12  # of nested closures; enough for Optax's chains, and it ends any cycle


def stored_form(value: Any) -> Any:
    """A setting's value with each part or schedule replaced by `own:NAME#DIGEST`.

    The digest covers the names, numbers and arrays that the part's functions hold or close over.
    It tells `sgd(0.1)` from `sgd(0.2)` in any process, so that a run resumes only with its own.
    """
    if isinstance(value, Metric):
        is_built_in = METRICS.get(value.name) is value.function
        return value.name if is_built_in else _label(value.name, value.function)
    if isinstance(value, optax.GradientTransformation):
        return _label("optimizer", value)
    if isinstance(value, list | tuple):
        return tuple(map(stored_form, value))
    if isinstance(value, dict):
        return {name: stored_form(item) for name, item in value.items()}
    if callable(value) or dataclasses.is_dataclass(value):
        name = getattr(value, "name", None) or getattr(value, "__name__", type(value).__name__)
        return _label(name, value)
    return value


def is_own(stored: Any) -> bool:
    """Whether a stored value stands for a part, which only its owner can supply again."""
    if isinstance(stored, list | tuple):
        return any(map(is_own, stored))
    return isinstance(stored, str) and stored.startswith(OWN)


def _label(name: str, value: Any) -> str:
    return f"{OWN}{name}#{hashlib.sha256(repr(_contents(value, DEPTH)).encode()).hexdigest()[:6]}"


def _contents(value: Any, depth: int) -> Any:
    def within(items: Iterable[Any]) -> list[Any]:
        return [_contents(item, depth - 1) for item in items] if depth else []

    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return np.shape(value), hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
    if isinstance(value, list | tuple):
        return within(value)
    if isinstance(value, dict):
        return within(value.items())
    if isinstance(value, functools.partial):
        return within((value.func, value.args, value.keywords))
    if isinstance(value, types.CodeType):
        return value.co_name, value.co_names, within(value.co_consts)
    if isinstance(value, types.FunctionType):
        # Lists and dicts that it closes over are left out: they may be logs, which change.
        held = (cell.cell_contents for cell in value.__closure__ or ())
        fixed = [item for item in held if not isinstance(item, list | dict)]
        return within((value.__code__, value.__defaults__, fixed))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        pairs = ((x, getattr(value, x.name, None)) for x in dataclasses.fields(value))
        fields = (held for x, held in pairs if "added" not in x.metadata or held != x.default)
        return type(value).__name__, within(fields)
    return getattr(value, "__name__", type(value).__name__)
