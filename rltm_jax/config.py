"""Configs: found by name or path, overridden, and checked before any long work."""

import ast
import functools
import os
import re
import runpy
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ml_collections import ConfigDict

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.identity import stored_form
from rltm_jax.core.settings import declared
from rltm_jax.core.spec import Spec
from rltm_jax.embedding.encoder_settings import EmbeddingSettings
from rltm_jax.errors import InputError, option, suggest
from rltm_jax.job_settings import MachineSettings, SweepSettings, TrainingSettings
from rltm_jax.text.text_settings import USUAL_TOPICS, TextSettings

ConfigLike: TypeAlias = str | os.PathLike | ConfigDict | Mapping[str, Any]
Values: TypeAlias = ConfigDict | Mapping[str, Any]

GROUPS = (
    TextSettings,
    EmbeddingSettings,
    TrainingSettings,
    Spec,
    Hyper,
    MachineSettings,
    SweepSettings,
)
SETTINGS = {name: setting for group in GROUPS for name, setting in declared(group).items()}
DECLARED_VALUES = {name: setting.default for name, setting in SETTINGS.items()}
CORPUS_SETTINGS = declared(TextSettings) | declared(EmbeddingSettings)
PARTS = ("network", "policy", "rewards", "estimator", "optimizer")
_STATIC = tuple(declared(Spec))
_TRACED = tuple(declared(Hyper))
_OF_EMBEDDINGS = (*declared(EmbeddingSettings), "center_embeddings")
# Each setting is read in one of these: a config, and a change to it.
_EXAMPLES: tuple[tuple[str, dict[str, Any]], ...] = (
    ("paper", {}),
    ("default", {}),
    ("coherent", {}),
    ("paper", {"estimator": "ppo"}),
    ("paper", {"rewards": ["words", "embedding"]}),
)


def load_config(config: ConfigLike = "default", /, **settings: Any) -> ConfigDict:
    """A complete config, with every value checked.

    Parts that clash are an error, and so is a changed setting that none of the parts reads. A part
    that `settings` replace takes its own settings with it.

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
    base = read_config(config)
    if not base.keys() >= SETTINGS.keys():
        settings = base | settings
        base = _shipped("default")
    base = _checked(base)
    values = base | _checked(settings)
    if values["grid"]:  # its points may have other parts, so `load_points` judges them
        return _locked(values)
    if values["policy_dropout"] * values["policy_dropout_final"] >= 1:
        raise InputError("policy_dropout × policy_dropout_final must stay below 1. Lower one.")
    unread = unread_settings(values)
    _refuse_unread(unread, base, [settings])
    return _locked(values | {name: DECLARED_VALUES[name] for name in unread})


def load_points(config: ConfigDict, changes: Sequence[Mapping[str, Any]]) -> list[ConfigDict]:
    """A sweep's configs. A changed setting is an error only if no point reads it.

    A point whose parts clash is returned as it is, so that it can fail alone.
    """
    base = dict(config.items()) | {"grid": (), "published": ()}
    points = []
    unread_by_all = set(SETTINGS)
    for change in changes:
        values = base | _checked(change)
        values["n_topics"] = values["n_topics"] or USUAL_TOPICS
        unread = unread_if_valid(values)
        unread_by_all &= unread
        points.append(_locked(values | {name: DECLARED_VALUES[name] for name in unread}))
    _refuse_unread(unread_by_all, base, changes)
    return points


def unread_settings(config: Values) -> set[str]:
    """Those that no part of the config's recipe reads."""
    unread = {*_STATIC, *_TRACED} - make_spec(config, n_topics=2, vocab_size=2).settings_read
    return unread if reads_embeddings(config) else unread.union(_OF_EMBEDDINGS)


def require_read(config: Values, names: Iterable[str]) -> None:
    """For traced values, which are given beside a config."""
    if unread := sorted(unread_settings(config).intersection(names)):
        raise _unread_error(unread[0], config)


def refuse_grid(config: ConfigDict) -> None:
    if config.grid:
        raise InputError(
            "This config is a grid of runs, which only a sweep reads. Run it with `rltm sweep` or "
            f"rltm_jax.sweep, or train one model with {option('grid', [])}."
        )


def unread_if_valid(values: Values) -> set[str]:
    """Nothing where the parts clash."""
    try:
        return unread_settings(values)
    except InputError:
        return set()


def _refuse_unread(
    unread: set[str], base: dict[str, Any], changes: Sequence[Mapping[str, Any]]
) -> None:
    """It lets pass a value that the base held for a replaced part, or that a main recipe has."""
    inherited = unread - unread_if_valid(base)
    for change in changes:
        values = base | _checked(change)
        for name in sorted(unread):
            is_usual = values[name] in (DECLARED_VALUES[name], _shipped("default")[name])
            if not is_usual and (name in change or name not in inherited):
                raise _unread_error(name, values)


def _unread_error(name: str, values: Values) -> InputError:
    recipe = ", ".join(f"{part}={spell(stored_form(values[part]))}" for part in PARTS)
    config, change = next(
        (config, change)
        for config, change in _EXAMPLES
        if name not in unread_settings(_shipped(config) | change)
    )
    options = [option(key, value) for key, value in ({"config": config} | change).items()]
    return InputError(
        f"{name} has no effect: no part of this recipe reads it ({recipe}). Leave it out, or use "
        f"the parts of {' with '.join(options)}, where it works."
    )


def make_spec(config: Values, **shapes: Any) -> Spec:
    """The config's static settings, with these shapes or other changes."""
    given = {name: config[name] for name in ("n_topics", *_STATIC)}
    given["precision"] = config["precision"] or "float32"
    return Spec(**given | shapes)


def make_hyper(config: Values, total_steps: int) -> Hyper:
    """The config's traced settings, as NumPy scalars."""
    values = {name: config[name] for name in _TRACED} | {"total_steps": total_steps}
    for name, value in values.items():
        if value is not None and not callable(value):
            values[name] = np.float32(value)
    return Hyper(**values, job=np.int32(0))


def reads_embeddings(config: Values) -> bool:
    spec = make_spec(config, n_topics=2, vocab_size=2)
    return spec.reads_embeddings or config["start"] != "random"


def configs_folder() -> Path:
    """Inside the package once it is installed, and beside it in a checkout."""
    installed = Path(__file__).with_name("configs")
    return installed if installed.is_dir() else Path(__file__).parent.with_name("configs")


def read_config(config: ConfigLike) -> dict[str, Any]:
    """What a name, file or mapping holds, unchecked."""
    if not isinstance(config, str | os.PathLike):
        return dict(config.items())
    known = {path.stem: path for path in configs_folder().glob("*.py")}
    path = known.get(str(config), Path(config))
    if not path.is_file():
        raise InputError(f"There is no config or file {str(path)!r}. {suggest(str(path), known)}")
    try:
        return dict(runpy.run_path(str(path))["get_config"]().items())
    except InputError:
        raise
    except Exception as error:  # the file is the user's own code
        raise InputError(
            f"The config {path} cannot be loaded ({error!r}). It must be a Python file with a "
            "get_config() that returns a ConfigDict."
        ) from error


@functools.cache
def _shipped(name: str) -> dict[str, Any]:
    return read_config(name)


def _checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: check_setting(name, value) for name, value in settings.items()}


def _locked(values: dict[str, Any]) -> ConfigDict:
    return ConfigDict(values, type_safe=False).lock()


def check_setting(name: str, value: Any) -> Any:
    """The value in its setting's own type."""
    if name not in SETTINGS:
        raise InputError(f"There is no setting {name!r}. {suggest(name, SETTINGS)}")
    return SETTINGS[name].rule.check(name, value)


def spell(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    if value is None:
        return "auto"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def parse_setting(text: str) -> tuple[str, Any]:
    """KEY=VALUE, as typed on a command line."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"{text!r} is not KEY=VALUE. Write, for example, epochs=100.")
    return name, check_setting(name, parse_value(name, value))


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
