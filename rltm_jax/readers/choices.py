"""Which column of a table holds the texts, and which of a file's tables holds the records."""

import itertools
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from rltm_jax.errors import InputError, option, suggest
from rltm_jax.readers.cell_kinds import Kind, kind_of, n_words, name_words, names_texts
from rltm_jax.readers.old_table import SAMPLE_CELLS, Column, Request, Table, column_key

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


def writing_in(column: Column) -> Writing:
    sample = column.sample()
    prose = {x for x in sample if (n_words(x) > 1 or not x.isascii()) and x[0] not in "[{"}
    letters = sum(len(re.sub(r"[\W\d_]+", "", cell)) for cell in prose)
    scale = len(column.values) / len(sample) if len(column.values) > SAMPLE_CELLS and sample else 1
    return Writing(int(letters * scale), sum(map(n_words, sample)) / max(len(sample), 1))


def _word_pairs(column: Column) -> tuple[int, float]:
    """The number of distinct pairs of words, and their share. Both are low in stock replies."""
    texts = (re.findall(r"[^\W\d_]+", cell.lower()) for cell in set(column.sample()))
    pairs = [pair for words in texts for pair in itertools.pairwise(words)]
    return len(set(pairs)), len(set(pairs)) / max(len(pairs), 1)


def _is_reply(name: str) -> bool:
    words = set(name_words(name))
    is_answer = words & _ANSWERS and words & _ANSWERERS
    return len(name.split()) <= 4 and bool(words & _REPLIES or is_answer)


def find_column(table: Table, name: str, source: Any) -> str:
    matches = table.matching(name)
    if not matches:
        listed = ", ".join(repr(column[:60]) for column in itertools.islice(table.columns, 30))
        hint = suggest(name, itertools.islice(table.columns, 1000))
        raise InputError(
            f"{source} has no column {name!r}. Its columns are {listed}. "
            + (hint if hint.endswith("?") else "Name one of those.")
        )
    exact = [column for column in matches if column.strip() == name.strip()]
    if len(matches) > 1 and len(exact) != 1:
        is_nested = column_key(matches[0]) != column_key(name)
        remedy = f"Give the whole name: {', '.join(matches[:8])}." if is_nested else "Rename one."
        raise InputError(f"{source} has {len(matches)} columns called {name!r}. {remedy}")
    return (exact or matches)[0]


def text_column(table: Table, taken: Collection[str], source: Any) -> str:
    """The column called "text", or else the one with by far the most writing. Else it asks."""
    if len(table.columns) == 1 and not taken:
        return next(iter(table.columns))
    if named := [name for name in table.columns if column_key(name) == "text"]:
        cells = table.columns[named[0]].sample()
        # "Text" also heads a column of yes and no, beside "Phone" and "Email".
        if len(set(cells)) > 3 or len(cells) < 4 or Kind.PROSE in map(kind_of, cells):
            return find_column(table, "text", source)
    writing = {name: writing_in(x) for name, x in table.columns.items() if name not in taken}
    ranked = sorted(writing, key=writing.__getitem__, reverse=True)
    if named and (not ranked or ranked[0] == named[0] or writing[ranked[0]].mean_words < 3):
        return find_column(table, "text", source)
    if choice := _obvious(table, {name: writing[name] for name in ranked if writing[name].letters}):
        return choice
    listed = ", ".join(map(repr, (ranked or list(table.columns))[:8]))
    raise InputError(
        f"It is not obvious which column of {source} holds the texts ({listed}). "
        f"Name it with {option('texts')}."
    )


def _obvious(table: Table, writing: dict[str, Writing]) -> str | None:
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
    n_pairs, variety = _word_pairs(table.columns[first]) if rivals else (0, 0.0)
    for rival in rivals[:5]:
        other_pairs, other_variety = _word_pairs(table.columns[rival])
        if names_texts(rival) or (2 * variety < other_variety and n_pairs < 2 * other_pairs):
            return None
    return first


def likeliest_tables(tables: dict[str, Table], request: Request, source: Any) -> list[str]:
    """The titles of those sheets or lists that may hold the records, likeliest first."""
    if request.sheet is not None:
        named = [title for title in tables if column_key(title) == column_key(request.sheet)]
        if not named:
            raise InputError(
                f"{source} has no sheet or list {request.sheet!r}. {suggest(request.sheet, tables)}"
            )
        return named[:1]
    titles = [title for title in tables if tables[title].n_rows] or list(tables)
    if len(titles) < 2:
        return titles

    def narrow(kept: list[str]) -> None:
        titles[:] = kept or titles

    n_asked = {x: sum(bool(tables[x].matching(name)) for name in request.names) for x in titles}
    narrow([title for title in titles if n_asked[title] == max(n_asked.values())])
    letters = {
        title: max((writing_in(x).letters for x in tables[title].columns.values()), default=0)
        for title in titles
    }
    narrow([title for title in titles if letters[title]])
    narrow([title for title in titles if not _is_guide(title, tables)])
    most = max(letters[title] for title in titles)
    sizeable = [title for title in titles if 10 * letters[title] >= most]
    if request.names:
        return titles
    narrow([title for title in sizeable if tables[title].matching("text")])
    if not tables[titles[0]].matching("text") or len(titles) > len(sizeable):
        narrow([title for title in sizeable if any(map(names_texts, tables[title].columns))])
        titles.sort(key=letters.__getitem__, reverse=True)
        narrow([title for title in titles if 10 * letters[title] >= letters[titles[0]]])
    return titles


def _is_guide(title: str, tables: dict[str, Table]) -> bool:
    """A codebook is known by its title, or by listing another table's columns."""
    others = {column_key(x) for name in tables if name != title for x in tables[name].columns}
    for column in itertools.islice(tables[title].columns.values(), 2):
        listed = {column_key(cell) for cell in column.sample()}
        if len(listed & others) >= max(2, len(listed) / 2):
            return True
    return bool(_GUIDES.search(title))
