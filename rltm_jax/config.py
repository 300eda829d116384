"""Configs: found by name or path, overridden, and checked before any long work."""

import ast
import functools
import os
import re
import runpy
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from rltm_jax.core.hyper import Hyper
from rltm_jax.core.naming import stored_form
from rltm_jax.core.settings import declared
from rltm_jax.core.spec import Spec
from rltm_jax.core.unused_settings import find_unused
from rltm_jax.corpus import reads_embeddings
from rltm_jax.disk.json_files import plain
from rltm_jax.embedding.encoder_settings import EmbeddingSettings
from rltm_jax.errors import InputError, option, suggest
from rltm_jax.progress import log
from rltm_jax.runs.job_settings import MachineSettings, SweepSettings, TrainingSettings
from rltm_jax.text.text_settings import TextSettings

ConfigLike: TypeAlias = str | os.PathLike | ConfigDict | Mapping[str, Any]


GROUPS = (
    *(TextSettings, EmbeddingSettings, TrainingSettings),
    *(Spec, Hyper, MachineSettings, SweepSettings),
)
CORPUS_SETTINGS = declared(TextSettings) | declared(EmbeddingSettings)
SETTINGS = {name: setting for group in GROUPS for name, setting in declared(group).items()}
# Any whole config has these, and one that lists only its changes does not.
WHOLE_CONFIG_MARKS = {"tokens", "adam_b2", "checkpoint_seconds", "published"}
# They have no meaning for the default's linear, categorical policy.
GAUSSIAN_SETTINGS = (
    *("hidden_sizes", "activation", "skip_path", "inference_dropout", "normalization"),
    *("rl_policy", "learn_mean", "theta_softmax", "policy_dropout", "embedding_weight"),
)
RECIPES = ("default", "kmeans", "paper")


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
    chosen = settings
    if not SETTINGS.keys() <= given.keys():
        is_released = "policy" not in given and given.keys() >= WHOLE_CONFIG_MARKS
        given, chosen = _read("paper" if is_released else "default") | given, given | settings
    values = {name: check_setting(name, value) for name, value in (given | settings).items()}
    (values,) = fall_back_on_gaussian([values], chosen)
    values["embedding_reward"] |= "embedding" in values["rewards"]
    if values["policy_dropout"] * values["policy_dropout_final"] >= 1:
        raise InputError("policy_dropout × policy_dropout_final must stay below 1. Lower one.")
    loaded = ConfigDict(values, type_safe=False)
    return loaded.lock()


def fall_back_on_gaussian(points: list[dict], chosen: Collection[str]) -> list[dict]:
    """Gives the points the model of `kmeans`, and says so, if one has a setting that needs it.

    All get it, or an axis would compare two models. The `chosen` settings keep their values.
    """
    causes = {name: point[name] for point in points for name in _find_gaussian_settings(point)}
    if not causes:
        return points
    default = _built_in("default")
    recipe = {
        name: value
        for name, value in _built_in("kmeans").items()
        if name not in CORPUS_SETTINGS and value != default[name]
        if name == "policy" or name not in chosen
    }
    changes = [{n: x for n, x in recipe.items() if point[n] == default[n]} for point in points]
    log.warning(
        f"The default's linear, categorical policy cannot use {_list(causes)}, so the recipe "
        "`kmeans` takes its place, with the paper's Gaussian policy. Texts are prepared as before, "
        f"and these settings change: {_list(max(changes, key=len))}. Ask for that recipe with "
        f"{option('config', 'kmeans')}, or for the paper's with {option('config', 'paper')}. To "
        f"keep the default, leave out {' and '.join(causes)}."
    )
    return [point | change for point, change in zip(points, changes, strict=True)]


def _find_gaussian_settings(values: Mapping[str, Any]) -> list[str]:
    """Under policy=auto, those that only the paper's policy can honour."""
    if values["policy"] is not None or values["network"] != "linear":
        return []
    usual = _built_in("kmeans")  # the default is made from it
    changed = [name for name in GAUSSIAN_SETTINGS if values[name] != usual[name]]
    if values["embedding_reward"] or not values["embedding_weight"]:
        changed = [name for name in changed if name != "embedding_weight"]
    return changed + [
        n for n, x in (("estimator", "pathwise"), ("inputs", "bow")) if values[n] == x
    ]


def _list(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={spell(stored_form(x))}" for name, x in values.items())


def warn_of_unused(configs: Iterable[Mapping[str, Any]], *, is_sweep: bool = False) -> set[str]:
    """Says which settings were changed from the nearest recipe to no effect, and returns them."""
    by_reason: dict[str, dict[str, None]] = {}
    for config in configs:
        unused = find_unused(config)
        if not reads_embeddings(config):
            names = (*declared(EmbeddingSettings), "center_embeddings")
            unused |= dict.fromkeys(names, "this model reads no embeddings")
        if is_sweep:
            unused["final_model"] = "a sweep scores each run alone"
        else:
            unused["diversity_words"] = "only a sweep reads it"
            unused["grid"] = (
                "this trains one model, with the config's settings outside the grid. "
                "`rltm_jax.sweep` runs every point"
            )
        changed = min(
            ([n for n, x in _built_in(name).items() if config[n] != x] for name in RECIPES), key=len
        )
        for name in filter(unused.__contains__, changed):
            by_reason.setdefault(unused[name], {})[name] = None
    for reason, found in by_reason.items():
        log.warning(
            f"{' and '.join(found)} {'have' if len(found) > 1 else 'has'} no effect: {reason}."
        )
    return {name for found in by_reason.values() for name in found}


def restore_recipe(
    config: ConfigDict, stored: Mapping[str, Any], axes: Collection[str] = ()
) -> ConfigDict:
    """The config with which a command began a run, if the default was then what `kmeans` is now."""
    default, former = _built_in("default"), _built_in("kmeans")
    if "policy" in stored:  # a run of format 2 stored no rules for its texts
        return load_config(config, text_rules=stored.get("text_rules", 2))
    unchanged = [name for name in SETTINGS if config[name] == default[name]]
    back = {n: former[n] for n in unchanged if stored.get(n, plain(former[n])) == plain(former[n])}
    back |= {name: former[name] for name in unchanged if name in axes}
    return load_config(dict(config.items()) | back)


@functools.cache
def _built_in(name: str) -> Mapping[str, Any]:
    return _read(name)


def check_setting(name: str, value: Any) -> Any:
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


def spell(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "auto"}[value]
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
