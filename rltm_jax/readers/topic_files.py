"""Topics as other tools write them: text, Mallet's keys, CSV and JSON."""

import re
from pathlib import Path
from typing import Any

from rltm_jax.errors import InputError
from rltm_jax.readers import delimited, files, objects
from rltm_jax.readers.columns import Request, column_key
from rltm_jax.readers.headers import TITLE_ROWS
from rltm_jax.readers.records import as_text
from rltm_jax.readers.text_files import TextFile

Topics = list[list[str]]

MAX_PHRASE = 4  # words; by judgement, a longer term is a list of them
_LISTS = ("words", "top_words", "top words", "keywords", "terms", "representation", "topic_words")
_WORD = ("word", "term")
_ID = ("topic", "topic_id", "id")
_WEIGHT = ("weight", "probability", "score", "beta")
_NUMBER = r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_LABEL = r"(?i)(?:topic)?[ _#]*-?\d+"
_LISTED = re.compile(rf"""[\[(]*(['"]|np\.str_|(-?\d+, ')?{_NUMBER}\*")""")  # Python's, or gensim's
_QUOTED = r"""(?<!\w)'((?:[^'\\]|\\.|'(?=\w))*)'(?!\w)|"((?:[^"\\]|\\.)*)\""""


def is_outliers(label: Any) -> bool:
    """Whether this is -1, which is BERTopic's name for what is in no topic."""
    return bool(re.fullmatch(r"(?i)(topic[ _#]*)?[-−]1(\.0|_.*)?", str(label).strip()))


def read_topic_sets(path: Path) -> dict[str, Topics]:
    """The sets of topics in a file, by name. A table with a `seed` column holds one a seed."""
    kind, text = files.format_of(path), TextFile(path)
    if kind in ("json", "jsonl") or text.first_line().startswith(("{", "[[")):
        sets = {"": _from_json(objects.load_json(text), path)}
    elif kind in ("csv", "tsv") and not re.match(rf"\d+\t{_NUMBER}\t", text.first_line()):
        sets = _from_table(text)
    else:
        sets = {"": _from_lines(text)}
    for topics in sets.values() or [[]]:
        words = [word for topic in topics for word in topic]
        if sum(bool(re.fullmatch(_NUMBER, word)) for word in words) > len(words) / 2:
            raise InputError(f"{path} holds mostly numbers. Give the topics' words.")
        if max(map(len, topics), default=0) < 2:
            raise InputError(f"{path} should hold topics of two words or more, but has none.")
    return {f"{path} {name}".strip(): topics for name, topics in sets.items()}


def _split(text: str) -> list[str]:
    """A list of terms. Only where nothing else sets them apart does a space."""
    text = text.strip()
    if _LISTED.match(text):
        quoted = re.findall(r'\*"([^"]+)"', text) or map("".join, re.findall(_QUOTED, text))
        if terms := [term.replace("\\", "") for term in quoted if term]:
            return terms
    text = re.sub(rf" ?\({_NUMBER}\)", "", text).strip("[]")  # weights
    terms = [term for part in re.split(r"[,;|\t]", text) if (term := part.strip(" '\""))]
    if len(terms) > 1 and all(len(term.split()) <= MAX_PHRASE for term in terms):
        return terms
    return [word.strip("'\"") for term in terms for word in term.split()]


def _from_lines(text: TextFile) -> Topics:
    lines = [line for line in map(as_text, text) if line and not line.startswith("# ")]
    # In Mallet's keys a word may hold a comma, and a topic may have no word.
    for prefix, split in (
        (rf"\d+\s+{_NUMBER}(\s|$)", str.split),
        (rf"{_LABEL}\s*[:.)\t]", _split),
        (rf"{_LABEL}\s", _split),
    ):
        odd = [line for line in lines if not re.match(prefix, line)]
        if not odd:
            kept = (line for line in lines if not re.match(r"(?i)(topic[ _#]*)?-1\b", line))
            return [split(re.sub(prefix, "", line, count=1)) for line in kept]
        if 2 * len(odd) < len(lines):
            raise InputError(
                f"{text.path}: the line {odd[0][:60]!r} is not numbered like the other topics. "
                "Mend or remove it."
            )
    return list(map(_split, lines))


def _from_table(text: TextFile) -> dict[str, Topics]:
    path, rows = text.path, delimited.delimited_rows(text, Request(_LISTS + _WORD + _ID))
    header = next(
        (row for row in rows[: TITLE_ROWS + 1] if _is_header(list(map(column_key, row)))), None
    )
    if header is None:
        return {"": _from_grid([[as_text(cell) for cell in row] for row in rows])}
    table = delimited.read_delimited(text, Request(_LISTS + _WORD))
    columns = {column_key(name): list(map(as_text, table.cells(name))) for name in table.columns}

    def column(names: tuple[str, ...]) -> list[str] | None:
        return next((columns[name] for name in names if name in columns), None)

    ids, words, lists = column(_ID), column(_WORD), column(_LISTS)
    ids = ids or (columns.get("name") if any(map(is_outliers, columns.get("name", ()))) else None)
    cells = lists or words or []
    order = list(range(len(cells)))
    if lists is None and (key := columns.get("rank") or column(_WEIGHT)):
        try:
            sign = 1 if "rank" in columns else -1
            order.sort(key=lambda row: sign * float(key[row].replace(",", ".")))
        except ValueError as error:
            raise InputError(f"{path}: a rank or weight is not a number ({error}).") from error
    places = [
        (
            " ".join(
                f"{name} {columns[name][row]}" for name in ("point", "seed") if name in columns
            ),
            ids[row] if ids else str(row),
        )
        for row in range(len(cells))
    ]
    sets: dict[str, dict[str, list[str]]] = {}
    for name, topic in places:
        sets.setdefault(name, {})[topic] = []
    for row in order:
        sets[places[row][0]][places[row][1]] += (
            _split(cells[row]) if lists else [cells[row]] * bool(cells[row])
        )
    return {name: [t[k] for k in t if not is_outliers(k)] for name, t in sets.items()}


def _is_header(keys: list[str]) -> bool:
    has_words = any(key in _WORD for key in keys) and any(key in _ID for key in keys)
    return has_words or any(key in _LISTS for key in keys)


def _from_grid(rows: list[list[str]]) -> Topics:
    """A word a cell. A topic is a row, unless the header names a topic in every column."""
    if not rows:
        return []
    header = [cell for cell in rows[0][1:] if cell]
    is_numbered = "-1" in rows[0] and all(re.fullmatch(_LABEL, cell) for cell in header)
    if header and (is_numbered or all(re.fullmatch(r"(?i)topic[ _#]*-?\d+", x) for x in header)):
        width = len(rows[0])
        columns = zip(*((row + [""] * width)[:width] for row in rows), strict=True)
        rows = [list(column) for column in columns if re.fullmatch(_LABEL, column[0])]
    elif header and all(re.fullmatch(r"(?i)(word|term|rank|w)?[ _#]*\d+", c) for c in header):
        rows = rows[1:]
    if all(re.fullmatch(_LABEL, row[0]) for row in rows):
        rows = [row[1:] for row in rows if not is_outliers(row[0])]
    topics = [list(filter(None, row)) for row in rows]
    if all(len(topic) <= 1 for topic in topics):
        return [_split("".join(topic)) for topic in topics]
    # A cell may hold a term and its weight, as in ('new york', 0.2).
    return [[x for cell in t for x in (_split(cell) if cell[0] == "(" else [cell])] for t in topics]


def _from_json(content: Any, path: Path) -> Topics:
    try:
        if isinstance(content, dict):
            # In BERTopic's topics.json, "topics" are the documents'.
            content = content.get("topic_representations", content.get("topics", content))
        if isinstance(content, dict) and any(column_key(name) in _LISTS for name in content):
            content = _as_records(content)
        if isinstance(content, dict):
            content = [topic for name, topic in content.items() if not is_outliers(name)]
        return [_json_topic(x) for x in list.__iter__(content) if not _is_marked_as_outliers(x)]
    except (TypeError, KeyError, IndexError, ValueError, AttributeError) as error:
        raise InputError(f"{path} should hold a list of words for each topic ({error}).") from error


def _as_records(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """From a table by columns, as pandas writes BERTopic's `get_topic_info`."""
    listed = [list(x.values()) if isinstance(x, dict) else x for x in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*listed, strict=True)]


def _is_marked_as_outliers(topic: Any) -> bool:
    fields = topic.items() if isinstance(topic, dict) else ()
    return any(column_key(name) in _ID and is_outliers(value) for name, value in fields)


def _json_topic(topic: Any) -> list[str]:
    if isinstance(topic, dict):
        listed = [value for name, value in topic.items() if column_key(name) in _LISTS]
        topic = listed[0] if listed else sorted(topic, key=lambda word: -float(topic[word]))
    if isinstance(topic, str):
        return _split(topic)
    words = (
        x["word"] if isinstance(x, dict) else x[0] if isinstance(x, list) else x for x in topic
    )
    return list(filter(None, map(as_text, words)))
