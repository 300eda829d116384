"""How a setting is declared: once, as an annotated field with its check, meaning and default.

    kl_weight: Annotated[ArrayLike, AT_LEAST_ZERO, "The weight λ of the KL term."] = 5.0

The field's class says what kind it is: a field of `Spec` is static, and one of `Hyper` is traced.
Configs, their checks and the tables of docs/configuration.md are derived from these fields. A part
lists the settings that it `reads`.
"""

import functools
import inspect
import math
import numbers
import os
from collections.abc import Callable, Collection
from typing import Annotated, Any, NamedTuple, get_origin

from rltm_jax.core.errors import InputError


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    description: str
    convert: Callable[[Any], Any] = lambda value: value

    def check(self, name: str, value: Any) -> Any:
        """The value in the setting's own type."""
        if hasattr(value, "tolist"):
            value = value.tolist()
        if not self.accepts(value):
            raise InputError(f"{name} cannot be {value!r}. Give {self.description}.")
        return self.convert(value)


class Setting(NamedTuple):
    rule: Rule
    meaning: str
    default: Any  # the paper's


def declared(cls: type) -> dict[str, Setting]:
    """The settings among a class's fields."""
    defaults = getattr(cls, "_field_defaults", vars(cls))
    found = {}
    for base in cls.__mro__:
        for name, hint in inspect.get_annotations(base).items():
            if get_origin(hint) is Annotated:
                rule, meaning = hint.__metadata__
                found[name] = Setting(rule, meaning, defaults[name])
    return found


@functools.cache
def required_names(make: Callable) -> tuple[str, ...]:
    parameters = inspect.signature(make).parameters.values()
    return tuple(x.name for x in parameters if x.default is x.empty)


def build(make: Callable, settings: Any, **more: Any) -> Any:
    """Calls a part's maker with just those attributes of `settings` that its signature names."""
    return make(**{name: getattr(settings, name) for name in required_names(make)}, **more)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def whole(low: int, high: int = 2**31 - 1) -> Rule:
    return Rule(
        lambda value: is_number(value) and value == int(value) and low <= value <= high,
        f"a whole number from {low} to {high}",
        int,
    )


def real(accepts: Callable[[float], bool], description: str) -> Rule:
    return Rule(lambda value: is_number(value) and accepts(value), description, float)


def one_of(*choices: str) -> Rule:
    return Rule(lambda value: value in choices, f"one of {', '.join(choices)}")


def part(table: Collection[str], kind: Any, what: str) -> Rule:
    """A name that looks a part up, or the part itself."""
    return Rule(
        lambda value: value in table if isinstance(value, str) else isinstance(value, kind),
        f"one of {', '.join(table)}, or {what}",
    )


def or_auto(rule: Rule) -> Rule:
    """Auto is None: the value is left to the corpus or the machine."""
    return Rule(
        lambda value: value is None or value == "auto" or rule.accepts(value),
        f"{rule.description}, or auto",
        lambda value: None if value in (None, "auto") else rule.convert(value),
    )


def list_of(rule: Rule, description: str) -> Rule:
    return Rule(
        lambda value: isinstance(value, list | tuple) and all(map(rule.accepts, value)),
        description,
        lambda value: tuple(map(rule.convert, value)),
    )


SWITCH = Rule(lambda value: isinstance(value, bool), "true or false")
NAME = Rule(lambda value: isinstance(value, str | os.PathLike), "a name or a path", os.fspath)
AT_LEAST_ZERO = real(lambda value: value >= 0, "a number, 0 or more")
POSITIVE = real(lambda value: value > 0, "a number above 0")
BELOW_ONE = real(lambda value: 0 <= value < 1, "a number from 0 to below 1")
SHARE = real(lambda value: 0 <= value <= 1, "a share from 0 to 1")
COUNT_OR_AUTO = or_auto(whole(1))
