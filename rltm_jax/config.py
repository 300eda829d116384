"""Configs: found by name or path, overridden, and checked before any long work."""

import ast
import os
import re
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from rltm_jax.corpus.settings import CorpusSettings
from rltm_jax.errors import InputError, suggest
from rltm_jax.model.hyper import Hyper
from rltm_jax.model.spec import Spec
from rltm_jax.settings import declared
from rltm_jax.training.settings import MachineSettings, SweepSettings, TrainingSettings

ConfigLike: TypeAlias = str | os.PathLike | ConfigDict | Mapping[str, Any]


GROUPS = (CorpusSettings, TrainingSettings, Spec, Hyper, MachineSettings, SweepSettings)
SETTINGS = {name: setting for group in GROUPS for name, setting in declared(group).items()}


def configs_folder() -> Path:
    """Inside the package once it is installed, and beside it in a checkout."""
    installed = Path(__file__).with_name("configs")
    return installed if installed.is_dir() else Path(__file__).parent.with_name("configs")


def load_config(config: ConfigLike = "default", /, **settings: Any) -> ConfigDict:
    """A complete config, with every value checked.

    Args:
        config: A name in `configs/`, a Python file with a `get_config()`, or a mapping. What it
            leaves out comes from the default config.
        **settings: Values that override it. A part's setting takes its name, or the part itself.

    Returns:
        A locked, flat `ConfigDict`. A value of None is left to the corpus or the machine.

    Examples:
        >>> load_config("paper", estimator="pathwise", epochs=100).kl_weight
        5.0
    """
    given = dict(_read(config) if isinstance(config, str | os.PathLike) else config.items())
    if not SETTINGS.keys() <= given.keys():
        given = _read("default") | given
    values = {name: checked(name, value) for name, value in (given | settings).items()}
    values["embedding_reward"] |= "embedding" in values["rewards"]
    if values["policy_dropout"] * values["policy_dropout_final"] >= 1:
        raise InputError("policy_dropout × policy_dropout_final must stay below 1. Lower one.")
    loaded = ConfigDict(values, type_safe=False)
    return loaded.lock()


def checked(name: str, value: Any) -> Any:
    """The value in its setting's own type."""
    if name not in SETTINGS:
        raise InputError(f"There is no setting {name!r}. {suggest(name, SETTINGS)}")
    return SETTINGS[name].rule.check(name, value)


def _read(name: str | os.PathLike) -> dict[str, Any]:
    known = {path.stem: path for path in configs_folder().glob("*.py")}
    path = known.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(f"There is no config or file {str(name)!r}. {suggest(str(name), known)}")
    try:
        return dict(runpy.run_path(str(path))["get_config"]().items())
    except InputError:
        raise
    except Exception as error:  # the file is the user's own code
        raise InputError(
            f"The config {path} cannot be loaded ({error!r}). It must be a Python file with a "
            "get_config() that returns a ConfigDict."
        ) from error


def parse_setting(text: str) -> tuple[str, Any]:
    """KEY=VALUE, as typed on a command line."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"{text!r} is not KEY=VALUE. Write, for example, epochs=100.")
    return name, checked(name, parse_value(name, value))


def parse_value(name: str, text: str) -> Any:
    """Names in a list need no quotes, and a list of one needs no brackets."""
    accepts = SETTINGS[name].rule.accepts if name in SETTINGS else lambda _: False
    spelled = re.sub(r"(?i)\b(true|false|none)\b", lambda word: word[0].title(), text)
    try:
        literal = ast.literal_eval(spelled)
    except (ValueError, SyntaxError):
        literal = text
    names = [part.strip() for part in text.strip("[]").split(",")]
    return next(filter(accepts, (text, literal, [literal], names)), literal)


def parse_axis(text: str) -> tuple[str, list[Any]]:
    """KEY=VALUE,VALUE,... where a comma inside brackets belongs to its value."""
    name, _, values = text.partition("=")
    parsed = [
        parse_setting(f"{name}={value}")[1] for value in re.split(r",(?![^\[(]*[\])])", values)
    ]
    return name.strip(), parsed
