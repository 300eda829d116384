"""Which column of a table holds the texts, and which of a file's tables holds the records."""

import re
import zlib
from collections.abc import Collection, Mapping
from statistics import fmean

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


def sample_of(column: pd.Series) -> list[str]:
    """The starts of filled cells from all along a column of strings."""
    filled = np.flatnonzero(column != "")
    return [cell[:1000] for cell in column.iloc[filled[:: len(filled) // SAMPLE_CELLS + 1]]]


def _writing_in(column: pd.Series) -> float:
    """How much people wrote: the size of its words once compressed, which stock replies lose."""
    sample = sample_of(column)
    prose = [x for x in sample if (n_words(x) > 1 or not x.isascii()) and x[0] not in "[{"]
    words = re.sub(r"[\W\d_]+", " ", " ".join(dict.fromkeys(prose))).strip()
    return len(zlib.compress(words.encode())) * (column != "").sum() / len(sample) if words else 0


def _is_prose(column: pd.Series) -> bool:
    return fmean(map(n_words, sample_of(column) or [""])) >= 4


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
    free = [name for name in table if name not in taken]
    named = [name for name in table if column_key(name) == "text"]
    # "Text" also heads a column of yes and no, beside "Phone" and "Email".
    cells = sample_of(table[named[0]]) if named else []
    is_switch = len(set(cells)) <= 3 < len(cells)
    prose = [name for name in free if _is_prose(table[name])] if is_switch or not named else []
    if named and (not prose or named[0] in prose):
        return find_column(table, "text", source)
    if len(table.columns) == 1 and free:
        return free[0]
    own = [name for name in prose if not _is_reply(name)]
    if any(names_texts(name) and "." not in name for name in own):
        own = [name for name in own if "." not in name]  # not the text of what a record quotes
    writing = {x: _writing_in(table[x]) for x in free if not own or x in own or x not in prose}
    ranked = sorted(filter(writing.get, writing), key=writing.__getitem__, reverse=True)
    usual = [name for name in ranked if name in own and names_texts(name)]
    # A bibliography's references and addresses are longer than its abstracts.
    abstracts = [name for name in ranked if name in own and column_key(name) in _ABSTRACTS]
    if abstracts and ranked[0] not in usual:
        return abstracts[0]
    is_clear = len(ranked) == 1 or (ranked and writing[ranked[0]] > 2 * writing[ranked[1]])
    # A response may be the respondent's, or a reply to another column.
    rivals = usual[1:] if usual and name_words(usual[0])[-1] in _ANSWERS else []
    if is_clear and usual[:1] in ([], ranked[:1]) and not rivals:
        return ranked[0]
    raise InputError(
        f"It is not obvious which column of {source} holds the texts "
        f"({', '.join(map(repr, (ranked or list(table))[:8]))}). Name it with {option('texts')}."
    )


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
