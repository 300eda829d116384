"""Flags to config settings."""

from argparse import Namespace
from typing import Any

from rltm_jax.cli.arguments import warn_of_repeat
from rltm_jax.config import check_setting, parse_setting
from rltm_jax.errors import option

FLAGS = (
    "n_topics",
    "seeds",
    "seed",
    "vocab_size",
    "encoder",
    "language",
    "stop_words",
    "extra_stop_words",
    "passages",
)


def settings_from(arguments: Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name, None) for name in FLAGS}
    settings = {
        name: check_setting(name, value) for name, value in given.items() if value is not None
    }
    assigned = dict(map(parse_setting, arguments.set))
    for name in settings.keys() & assigned.keys():
        warn_of_repeat(f"{option(name)} (also with --set)", settings[name], assigned[name])
    return settings | assigned
