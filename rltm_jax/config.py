"""Configs: found by name or path, overridden, and checked before any long work."""

import ast
import math
import numbers
import os
import re
import runpy
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ml_collections import ConfigDict

from rltm_jax.corpus.languages import language_code
from rltm_jax.corpus.settings import CorpusSettings
from rltm_jax.corpus.words import TOKENS
from rltm_jax.errors import InputError, suggest
from rltm_jax.model.spec import CHOICES
from rltm_jax.settings import declared

ConfigLike: TypeAlias = str | os.PathLike | ConfigDict | Mapping[str, Any]


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    description: str
    convert: Callable[[Any], Any] = lambda value: value


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _whole(low: int, high: int = 2**31 - 1) -> Rule:
    return Rule(
        lambda value: _is_number(value) and value == int(value) and low <= value <= high,
        f"a whole number from {low} to {high}",
        int,
    )


def _real(accepts: Callable[[float], bool], description: str) -> Rule:
    return Rule(lambda value: _is_number(value) and accepts(value), description, float)


def _one_of(choices: Iterable[str]) -> Rule:
    return Rule(lambda value: value in tuple(choices), f"one of {', '.join(choices)}")


def _or_derived(rule: Rule) -> Rule:
    return Rule(
        lambda value: value is None or value == "auto" or rule.accepts(value),
        f"{rule.description}, or auto",
        lambda value: None if value in (None, "auto") else rule.convert(value),
    )


def _list_of(accepts: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list | tuple) and all(map(accepts, value))


def _each(names: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


_AT_LEAST_ZERO = _real(lambda value: value >= 0, "a number, 0 or more")
_NAME = Rule(lambda value: isinstance(value, str | os.PathLike), "a name or a path", os.fspath)
_SCHEDULED = ("learning_rate", "kl_weight", "policy_dropout")

RULES: dict[str, Any] = {
    **{name: one.rule for name, one in declared(CorpusSettings).items()},
    **{name: _one_of(choices) for name, choices in CHOICES.items()},
    **_each(
        "rl_policy theta_softmax learn_mean skip_path trainable_prior embedding_reward "
        "strip_accents stem binary_counts center_embeddings limit_copies embed_in_pieces",
        Rule(lambda value: isinstance(value, bool), "true or false"),
    ),
    **_each(
        "epochs batch_size micro_batch_size chunk_size min_documents devices npmi_every",
        _or_derived(_whole(1)),
    ),
    **_each("seeds min_word_length", _whole(1)),
    **_each("kl_weight embedding_weight", _or_derived(_AT_LEAST_ZERO)),
    **_each("entropy_weight weight_decay beta_rate_factor checkpoint_seconds", _AT_LEAST_ZERO),
    **_each("learning_rate clip_norm", _real(lambda value: value > 0, "a number above 0")),
    **_each(
        "inference_dropout policy_dropout adam_b1 adam_b2",
        _real(lambda value: 0 <= value < 1, "a number from 0 to below 1"),
    ),
    **{f"{name}_final": _AT_LEAST_ZERO for name in _SCHEDULED},
    **_each(
        " ".join(f"{name}_warmup" for name in _SCHEDULED) + " max_document_share",
        _real(lambda value: 0 <= value <= 1, "a share from 0 to 1"),
    ),
    "n_topics": _or_derived(_whole(2)),
    "precision": _or_derived(_one_of(CHOICES["precision"])),
    "parallel": _one_of(("runs", "batch")),
    "feed": _or_derived(_one_of(("whole", "blocks"))),
    "memory_gb": _or_derived(_real(lambda value: value > 0, "a number above 0")),
    "patience": _whole(0),
    "diversity_words": _whole(1, 50),
    "vocab_size": _or_derived(_whole(2)),
    "seed": _whole(0, 2**63 - 1),
    "hidden_sizes": Rule(
        _list_of(_whole(1).accepts),
        "a list of layer widths, such as [128,128]",
        lambda value: tuple(map(int, value)),
    ),
    "tokens": _one_of(TOKENS),
    "start": _one_of(("random", "kmeans")),
    "final_model": _one_of(("best", "ensemble")),
    "encoder": _or_derived(_NAME),
    "language": Rule(lambda value: isinstance(value, str), "a language", language_code),
    "corpus": Rule(lambda value: value is None or isinstance(value, str), "a corpus's name"),
    "stop_words": Rule(
        lambda value: value is None or _NAME.accepts(value) or _list_of(_NAME.accepts)(value),
        "auto, none, a language's name, a file or a list of words",
        lambda value: tuple(value) if isinstance(value, list | tuple) else str(value or "none"),
    ),
    "published": Rule(
        _list_of(lambda entry: isinstance(entry, dict) and entry.keys() == {"where", "figures"}),
        "a list of dicts, each with `where` and `figures`",
        tuple,
    ),
    "grid": Rule(
        lambda value: _list_of(lambda block: hasattr(block, "items"))(_blocks(value)),
        "a dict of settings and their values, or a list of such dicts",
        lambda value: tuple(dict(block.items()) for block in _blocks(value)),
    ),
}


def _blocks(grid: Any) -> Any:
    return [grid] if hasattr(grid, "items") else grid


def configs_folder() -> Path:
    """Inside the package once it is installed, and beside it in a checkout."""
    installed = Path(__file__).with_name("configs")
    return installed if installed.is_dir() else Path(__file__).parent.with_name("configs")


def load_config(config: ConfigLike = "default", /, **settings: Any) -> ConfigDict:
    """A complete, checked config, from a name in `configs/`, a Python file, or a mapping.

    What the file or mapping leaves out comes from the default. `settings` override the rest:

    >>> load_config("paper", estimator="pathwise", epochs=100).kl_weight
    5.0
    """
    given = dict(_read(config) if isinstance(config, str | os.PathLike) else config.items())
    if not RULES.keys() <= given.keys():
        given = (
            {n: x.default for n, x in declared(CorpusSettings).items()} | _read("default") | given
        )
    values = {name: checked(name, value) for name, value in (given | settings).items()}
    if values["policy_dropout"] * values["policy_dropout_final"] >= 1:
        raise InputError("policy_dropout × policy_dropout_final must stay below 1. Lower one.")
    loaded = ConfigDict(values, type_safe=False)
    return loaded.lock()


def checked(name: str, value: Any) -> Any:
    """The value in its setting's own type."""
    if name not in RULES:
        raise InputError(f"There is no setting {name!r}. {suggest(name, RULES)}")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if not RULES[name].accepts(value):
        raise InputError(f"{name} cannot be {value!r}. Give {RULES[name].description}.")
    return RULES[name].convert(value)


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
    parsed = parse_value(name, value)
    return name, checked(
        name, [parsed] if name == "hidden_sizes" and _is_number(parsed) else parsed
    )


def parse_value(name: str, text: str) -> Any:
    if name in RULES and RULES[name].accepts(text):
        return text
    spelled = re.sub(r"(?i)\b(true|false|none)\b", lambda word: word[0].title(), text)
    try:
        return ast.literal_eval(spelled)
    except (ValueError, SyntaxError):
        return text


def parse_axis(text: str) -> tuple[str, list[Any]]:
    """KEY=VALUE,VALUE,... where a comma inside brackets belongs to its value."""
    name, _, values = text.partition("=")
    parsed = [
        parse_setting(f"{name}={value}")[1] for value in re.split(r",(?![^\[(]*[\])])", values)
    ]
    return name.strip(), parsed
