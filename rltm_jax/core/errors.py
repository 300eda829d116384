"""The one exception that stands for a user's mistake."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the remedy.

    Examples:
        >>> rltm_jax.load_config(epochs=-1)
        Traceback (most recent call last):
        rltm_jax.core.errors.InputError: epochs cannot be -1. ...
    """


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."
