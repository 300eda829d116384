"""The checkpoints that earlier releases wrote, as today's."""

import functools
import hashlib
import types
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from rltm_jax.core.identity import is_own


def upgrade_history(history: np.ndarray, n_columns: int) -> np.ndarray:
    """[steps, columns]. Before format 3, a run recorded no rewards, whose columns come last."""
    return np.pad(history, ((0, 0), (0, n_columns - history.shape[1])), constant_values=np.nan)


def upgrade_own_parts(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings. Of the label that formats 1 to 3 gave a user's part, only its name holds."""
    if "embedding_reward" not in stored:
        return dict(stored)

    def names(value: Any) -> list[str]:
        return [str(x).split("#")[0] for x in (value if isinstance(value, list) else [value])]

    own = [name for name in stored if is_own(stored[name]) and name in wanted]
    return dict(stored) | {x: wanted[x] for x in own if names(stored[x]) == names(wanted[x])}


def former_label(schedule: Callable) -> str:
    """As formats 2 and 3 identified a schedule: by the code and values that it holds."""
    name = getattr(schedule, "__name__", type(schedule).__name__)
    digest = hashlib.sha256(repr(_contents(schedule, depth=12)).encode()).hexdigest()
    return f"own:{name}#{digest[:6]}"


def _contents(value: Any, depth: int) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return np.shape(value), hashlib.sha256(np.asarray(value).tobytes()).hexdigest()
    if isinstance(value, list | tuple | dict):
        items = value.items() if isinstance(value, dict) else value
        return [_contents(item, depth - 1) for item in items] if depth else []
    if isinstance(value, functools.partial):
        return _contents((value.func, value.args, value.keywords), depth)
    if isinstance(value, types.CodeType):
        return value.co_name, value.co_names, _contents(value.co_consts, depth)
    if isinstance(value, types.FunctionType):
        held = (cell.cell_contents for cell in value.__closure__ or ())
        fixed = [item for item in held if not isinstance(item, list | dict)]
        return _contents((value.__code__, value.__defaults__, fixed), depth)
    return getattr(value, "__name__", type(value).__name__)
