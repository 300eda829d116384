"""The exception for a user's mistake, and how its messages spell an argument."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from rltm_jax.core.errors import InputError, suggest

__all__ = ["InputError", "at_command_line", "option", "suggest"]

# Python arguments whose flag has the same name. One that has no flag is given with --set.
_SAME_NAME = (
    "answers baseline_point config data_dir date_order documents drop embeddings encoder "
    "encoding extra_stop_words formula keep_topics language merge no_header out overwrite parents "
    "passages period random resume seed seeds sheet split stack stop_words themes vocab_size"
)
FLAGS = {name: "--" + name.replace("_", "-") for name in _SAME_NAME.split()} | {
    "clusters": "--cluster-column",
    "codes": "--code-column",
    "group": "--group-column",
    "ids": "--id-column",
    "keep_text": "--text",
    "label": "--label-column",
    "n_topics": "--topics",
    "new_codes": "--new-code",
    "text": "--text-column",
    "texts": "--text-column",
    "time": "--time-column",
    "weights": "--weight-column",
}
_at_command_line = False


@contextmanager
def at_command_line() -> Iterator[None]:
    """Meanwhile, `option` spells flags."""
    global _at_command_line
    former = _at_command_line
    _at_command_line = True
    try:
        yield
    finally:
        _at_command_line = former


def option(name: str, value: object = None) -> str:
    """How the caller gives this argument or setting: as a flag, or as in Python."""
    if not _at_command_line:
        return f"`{name}`" if value is None else f"{name}={value!r}"
    if name not in FLAGS:
        spelled = f"[{','.join(map(str, value))}]" if isinstance(value, list) else value
        return f"--set {name}={'VALUE' if value is None else spelled}"
    if value is None or value is True:
        return FLAGS[name]
    if value is False:
        return FLAGS[name].replace("--", "--no-")
    return f"{FLAGS[name]} {shlex.join(value) if isinstance(value, list) else value}"
