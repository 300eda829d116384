"""Flags to config settings."""

from argparse import Namespace
from typing import Any

from rltm_jax.config import checked, parse_setting

FLAGS: tuple[str, ...] = ("n_topics", "seeds", "seed", "vocab_size", "encoder", "language")
FLAGS += ("stop_words", "extra_stop_words")


def settings_from(arguments: Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name, None) for name in FLAGS}
    settings = {name: checked(name, value) for name, value in given.items() if value is not None}
    return settings | dict(map(parse_setting, arguments.set))
