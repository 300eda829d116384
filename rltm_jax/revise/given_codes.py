"""A person's answers in terms of a model's topics, and a model's stored answers as tables."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from rltm_jax.inference.assignment import DistinctTexts, digest_text
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.topic_table import Topic
from rltm_jax.readers.answer_files import Entries
from rltm_jax.readers.codebooks import Coded, read_codes
from rltm_jax.text.passages import locate


def match_codes(
    answers: Entries,
    texts: Sequence[str],
    topics: Sequence[Topic],
    new_codes: Collection[str] = (),
    numbers_are_names: bool = False,
) -> Coded:
    return read_codes(
        answers,
        lambda row: digest_text(texts[row]),
        [topic.name for topic in topics],
        [not topic.is_renamed for topic in topics],
        new_codes,
        numbers_are_names,
    )


def coded_names(codes: Mapping[int, list[int | str]] | Mapping[str, list[int | str]]) -> list[str]:
    """Each use of a name that no topic has."""
    return [code for some in codes.values() for code in some if isinstance(code, str)]


def answer_tables(model: FittedModel, texts: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The answers that were taught, and the audit's, as `teach` and `audit` read them.

    An answer whose text is not among these has no row, and has its text only if that was kept.
    """
    units = model.units_of(texts)
    distinct = DistinctTexts(units, np.zeros(len(units), bool))

    def name_of(code: int | str) -> str:
        return code if isinstance(code, str) else model.topics[code].name

    def table(answers: Mapping[str, Sequence[int | str]]) -> pd.DataFrame:
        records = []
        for digest, codes in answers.items():
            record: dict[str, object] = {
                "text": model.answers.texts.get(digest),
                "code": "; ".join(map(name_of, codes)),
            }
            if rows := distinct.copies.get(digest):
                record |= {"text": units[rows[0]], **locate(units, rows[0])}
            records.append(record)
        places = ["row", "passage"] if model.config["passages"] else ["row"]
        frame = pd.DataFrame(records, columns=[*places, "text", "code"])
        return frame.astype(dict.fromkeys(places, "Int64")).sort_values(places, ignore_index=True)

    taught = {digest: [code[0] for code in x] for digest, x in model.answers.given.items()}
    sample = model.answers.sample
    return table(taught), table(sample.codes if sample else {})
