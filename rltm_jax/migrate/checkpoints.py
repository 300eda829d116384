"""The checkpoints that earlier releases wrote, as today's."""

from collections.abc import Mapping
from typing import Any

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
