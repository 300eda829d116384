"""Which column of a table holds the texts, and which of a file's tables holds the records."""

import itertools
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from rltm_jax.errors import InputError, option, suggest
from rltm_jax.progress import log
from rltm_jax.readers.cell_kinds import Kind, kind_of, n_words, name_words, names_texts
from rltm_jax.readers.columns import column_key, find_column, matching_columns

SAMPLE_CELLS = 2000  # by which a column is judged; by judgement
_REPLIES = {"reply", "replie", "replied"}
_ANSWERS = {"response", "answer"}
_ANSWERERS = {
    *("developer", "dev", "owner", "agent", "company", "support", "management", "manager"),
    *("seller", "staff", "business", "brand", "hotel", "host", "admin"),
}
_ABSTRACTS = ("abstract", "ab")
_GUIDES = re.compile(
    r"(?i)code ?book|read ?me|dictionary|variables|legend|instructions|metadata|^(about|info|key)$"
)


class Writing(NamedTuple):
    """How much people wrote in a column."""

    letters: int  # of its distinct texts
    mean_words: float


def sample_of(column: pd.Series) -> list[str]:
    """The starts of filled cells from all along a column of strings."""
    filled = np.flatnonzero(column != "")
    return [cell[:1000] for cell in column.iloc[filled[:: len(filled) // SAMPLE_CELLS + 1]]]


def _writing_in(column: pd.Series) -> Writing:
    sample = sample_of(column)
    if not sample:
        return Writing(0, 0)
    prose = {x for x in sample if (n_words(x) > 1 or not x.isascii()) and x[0] not in "[{"}
    letters = sum(len(re.sub(r"[\W\d_]+", "", cell)) for cell in prose)
    scale = (column != "").sum() / len(sample)
    return Writing(int(letters * scale), sum(map(n_words, sample)) / len(sample))


def _word_pairs(column: pd.Series) -> tuple[int, float]:
    """The number of distinct pairs of words, and their share. Both are low in stock replies."""
    texts = (re.findall(r"[^\W\d_]+", cell.lower()) for cell in set(sample_of(column)))
    pairs = [pair for words in texts for pair in itertools.pairwise(words)]
    return len(set(pairs)), len(set(pairs)) / max(len(pairs), 1)


def _is_reply(name: str) -> bool:
    words = set(name_words(name))
    is_answer = words & _ANSWERS and words & _ANSWERERS
    return len(name.split()) <= 4 and bool(words & _REPLIES or is_answer)


def text_column(table: pd.DataFrame, taken: Collection[str], source: object) -> str:
    """The column called "text", or else the one with by far the most writing. Else it asks.

    The table is one that `read_table` gave. The columns in `taken` have other roles.
    """
    name = _likeliest_column(table, taken, source)
    if list(table) != ["text"]:
        first = " ".join(next(filter(None, table[name]), "")[:200].split())
        start = first if len(first) <= 60 else f"{first[:60]}…"
        log.info(
            f"Reading texts from the column {name!r}, which starts {start!r}; "
            f"{option('texts')} picks another."
        )
    return name


def _likeliest_column(table: pd.DataFrame, taken: Collection[str], source: object) -> str:
    if len(table.columns) == 1 and not taken:
        return table.columns[0]
    named = [name for name in table if column_key(name) == "text"]
    if named:
        cells = sample_of(table[named[0]])
        # "Text" also heads a column of yes and no, beside "Phone" and "Email".
        if len(set(cells)) > 3 or len(cells) < 4 or Kind.PROSE in map(kind_of, cells):
            return find_column(table, "text", source)
    writing = {name: _writing_in(table[name]) for name in table if name not in taken}
    ranked = sorted(writing, key=writing.__getitem__, reverse=True)
    if named and (not ranked or ranked[0] == named[0] or writing[ranked[0]].mean_words < 3):
        return find_column(table, "text", source)
    if choice := _obvious(table, {name: writing[name] for name in ranked if writing[name].letters}):
        return choice
    listed = ", ".join(map(repr, (ranked or list(table))[:8]))
    raise InputError(
        f"It is not obvious which column of {source} holds the texts ({listed}). "
        f"Name it with {option('texts')}."
    )


def _obvious(table: pd.DataFrame, writing: dict[str, Writing]) -> str | None:
    """`writing` is in falling order."""
    prose = [name for name in writing if writing[name].mean_words >= 4]
    own = [name for name in prose if not _is_reply(name)]
    if any(names_texts(name) and "." not in name for name in own):
        own = [name for name in own if "." not in name]  # not the text of what a record quotes
    ranked = [name for name in writing if not own or name in own or name not in prose]
    if not ranked:
        return None
    first, rivals = ranked[0], [name for name in own if name != ranked[0]]
    # A bibliography's references and addresses are longer than its abstracts.
    abstract = next((name for name in own if column_key(name) in _ABSTRACTS), None)
    if abstract and not (names_texts(first) and first != abstract):
        return abstract
    if len(ranked) > 1 and writing[first].letters <= 2 * writing[ranked[1]].letters:
        return None
    if names_texts(first) and name_words(first)[-1] not in _ANSWERS:
        return first
    n_pairs, variety = _word_pairs(table[first]) if rivals else (0, 0.0)
    for rival in rivals[:5]:
        other_pairs, other_variety = _word_pairs(table[rival])
        if names_texts(rival) or (2 * variety < other_variety and n_pairs < 2 * other_pairs):
            return None
    return first


def find_sheet(titles: Collection[str], sheet: str, source: object) -> str:
    for title in titles:
        if column_key(title) == column_key(sheet):
            return title
    raise InputError(f"{source} has no sheet or list {sheet!r}. {suggest(sheet, titles)}")


def table_of_records(
    tables: Mapping[str, pd.DataFrame], names: Collection[str], source: object
) -> str:
    """The title of the one sheet or list that holds the records. If several may, it asks."""
    titles = list(tables)

    def prefer(scores: Mapping[str, int]) -> None:
        best = max(scores[title] for title in titles)
        titles[:] = [title for title in titles if scores[title] == best]

    if len(titles) > 1:
        prefer({x: not tables[x].empty for x in titles})
        prefer({x: sum(bool(matching_columns(tables[x], name)) for name in names) for x in titles})
        prefer({x: _has_prose(tables[x]) for x in titles})
        prefer({x: not _is_guide(x, tables) for x in titles})
        # What lies deeper is what the records refer to, as `includes.tweets` beside `data`.
        prefer({x: -tables[x].attrs.get("depth", 0) for x in titles})
    if len(titles) > 1 and not tables[titles[0]].empty:
        raise InputError(
            f"{source} holds several sheets or lists of records "
            f"({', '.join(map(repr, titles[:8]))}). Name one with {option('sheet')}."
        )
    return titles[0]


def _has_prose(table: pd.DataFrame) -> bool:
    return any(
        (names_texts(name) and cells) or sum(kind_of(cell) is Kind.PROSE for cell in cells) > 1
        for name in table
        if (cells := sample_of(table[name]))
    )


def _is_guide(title: str, tables: Mapping[str, pd.DataFrame]) -> bool:
    """A codebook is known by its title, or by listing another table's columns."""
    others = {column_key(name) for other in tables if other != title for name in tables[other]}
    for name in tables[title].columns[:2]:
        listed = {column_key(cell) for cell in sample_of(tables[title][name])}
        if len(listed & others) >= max(2, len(listed) / 2):
            return True
    return bool(_GUIDES.search(title))
