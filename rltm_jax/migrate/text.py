"""Earlier ways to clean and count texts, as values that today's code takes."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np

from rltm_jax.errors import InputError
from rltm_jax.migrate import text_rules_2
from rltm_jax.text import tokens
from rltm_jax.text.boilerplate import RepeatedWording, find_placeholders
from rltm_jax.text.cleaning import Cleaning, MarkupStages
from rltm_jax.text.inflections import shown_forms
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.shingles import Keys
from rltm_jax.text.text_settings import RULES


class Cleaning3(Cleaning):
    """A non-answer is a text like any other."""

    def non_answers(self, block: list[str]) -> list[int]:
        return []


@dataclasses.dataclass(frozen=True)
class Preprocessing3(Preprocessing):
    """That of format 3. An unfinished run goes on with the rows that it began with."""

    cleaning_class = Cleaning3
    trains_without_words = False
    rules: int = 3

    def order_of(self, texts: Sequence[str]) -> np.ndarray:
        return np.arange(len(texts))


class Cleaning2(Cleaning3):
    """Any repeated wording goes. `placeholders` also holds what is widespread."""

    def markup_stages(self, block: list[str]) -> MarkupStages:
        without_html = list(map(text_rules_2.without_html, block))
        without_headers = list(map(text_rules_2.without_headers, without_html))
        without_addresses = list(map(text_rules_2.without_addresses, without_headers))
        return MarkupStages(block, without_html, without_headers, without_addresses)

    def with_masks(self, stages: MarkupStages) -> list[str]:
        return stages.without_addresses

    def may_be_placeholders(self, left: list[str], only_boilerplate: list[int]) -> list[int]:
        return only_boilerplate

    def learned_from(self, plain: list[str], stop_words: Collection[str]) -> Self:
        repeated = RepeatedWording(plain)
        keys, holders = repeated.keys_and_holders()
        widespread = keys[np.diff(holders.indptr) >= repeated.n_widespread]
        placeholders = find_placeholders(plain)
        return type(self)(
            boilerplate=Keys.union(Keys.pack(keys), placeholders),
            placeholders=Keys.union(Keys.pack(widespread), placeholders),
        )

    def with_boilerplate_of(self, texts: Sequence[str], stop_words: Collection[str]) -> Self:
        more = super().with_boilerplate_of(texts, stop_words)
        return type(self)(Keys.union(more.boilerplate, more.placeholders), more.placeholders)


@dataclasses.dataclass(frozen=True)
class Preprocessing2(Preprocessing3):
    """That of formats 1 and 2."""

    cleaning_class = Cleaning2
    rules: int = 2

    def tokenizer(self) -> tuple[Callable[[str], str], tokens.Splitter]:
        if self.tokens != "terms":
            return super().tokenizer()
        return text_rules_2.term_spacer(self.language, self.strip_accents), tokens.split_at_spaces

    def forms_among(self, totals: Mapping[str, int]) -> dict[str, str]:
        return shown_forms(totals, self.language, cuts_articles=False)

    def affix_languages(self) -> set[str]:
        return set()


def preprocessing_class(rules: int) -> type[Preprocessing]:
    classes = {2: Preprocessing2, 3: Preprocessing3, RULES: Preprocessing}
    if rules not in classes:
        raise InputError(f"This release does not know the text rules {rules}. Upgrade rltm-jax.")
    return classes[rules]


def read_preprocessing(stored: Mapping[str, Any]) -> Preprocessing:
    """From `dataclasses.asdict` by way of JSON. A field that is missing was not in use."""
    kind = preprocessing_class(stored.get("rules", 2))
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()
    }
    if cleaning := stored.get("cleaning"):
        if "passages" in cleaning:  # until format 3
            cleaning = {"boilerplate": cleaning["passages"], "placeholders": cleaning["widespread"]}
        fields["cleaning"] = kind.cleaning_class(**cleaning)
    return kind(**fields)
