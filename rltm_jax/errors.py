"""The one exception that stands for a user's mistake, and the words that its messages share."""

import difflib
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or settings. The message names the cause and the remedy.

    Examples:
        >>> rltm_jax.load_config(epochs=-1)
        Traceback (most recent call last):
        rltm_jax.errors.InputError: epochs cannot be -1. ...
    """


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


# The command's flag for each Python argument. Any other name is a setting, given with --set.
FLAGS = {
    name: "--" + name.replace("_", "-")
    for name in (
        *("seeds", "seed", "vocab_size", "encoder", "stop_words", "extra_stop_words", "language"),
        *("embeddings", "out", "overwrite", "data_dir", "date_order", "baseline_point"),
        *("encoding", "no_header", "sheet", "themes", "period", "merge", "split", "drop"),
        *("config", "random", "keep_topics", "parents", "passages"),
    )
}
FLAGS |= {"n_topics": "--topics", "texts": "--text-column"}
FLAGS |= {"time": "--time-column", "label": "--label-column", "new_codes": "--new-code"}
_at_command_line = False


@contextmanager
def at_command_line() -> Iterator[None]:
    """Meanwhile, `option` spells flags."""
    global _at_command_line
    former, _at_command_line = _at_command_line, True
    try:
        yield
    finally:
        _at_command_line = former


def option(name: str, value: object = None) -> str:
    """How the caller gives this argument or setting: as a flag, or as in Python."""
    if not _at_command_line:
        return f"`{name}`" if value is None else f"{name}={value!r}"
    if name not in FLAGS:
        return f"--set {name}={'VALUE' if value is None else value}"
    if value is False:
        return FLAGS[name].replace("--", "--no-")
    value = shlex.join(value) if isinstance(value, list) else value
    return FLAGS[name] if value in (None, True) else f"{FLAGS[name]} {value}"
