"""A person's answers, in terms of a model's topics."""

from collections.abc import Collection, Sequence

from rltm_jax.inference.answers import digest_text
from rltm_jax.inference.topic_table import Topic
from rltm_jax.readers.answer_files import Entries
from rltm_jax.readers.codebooks import Coded, read_codes


def match_codes(
    given: Entries,
    texts: Sequence[str],
    topics: Sequence[Topic],
    new_codes: Collection[str] = (),
    numbers_are_names: bool = False,
) -> Coded:
    names, is_default = [x.name for x in topics], [not x.is_renamed for x in topics]
    how = names, is_default, new_codes, numbers_are_names
    return read_codes(given, lambda row: digest_text(texts[row]), *how)
