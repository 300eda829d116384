"""Topics as other tools write them: text, Mallet's keys, CSV and JSON."""

import re
from pathlib import Path
from typing import Any

from rltm_jax.errors import InputError
from rltm_jax.readers import files, objects, tables
from rltm_jax.readers.records import as_text
from rltm_jax.readers.tables import column_key

Topics = list[list[str]]

_LISTS = ("words", "top_words", "top words", "keywords", "terms", "representation", "topic_words")
_WORD = ("word", "term")
_ID = ("topic", "topic_id", "id")
_WEIGHT = ("weight", "probability", "score", "beta")
_OUTLIERS = "-1"  # BERTopic's name for what is in no topic
_NUMBER = r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_LABEL = r"(?i)(?:topic)?[ _#]*-?\d+"


def read_topic_sets(path: Path) -> dict[str, Topics]:
    """The sets of topics in a file, by name. A table with a `seed` column holds one a seed."""
    kind = files.format_of(path)
    if kind == "json":
        sets = {"": _from_json(objects.load_json(path), path)}
    elif kind in ("csv", "tsv") and not _is_mallet(path):
        sets = _from_table(path)
    else:
        sets = {"": _from_lines(path)}
    for topics in sets.values() or [[]]:
        words = [word for topic in topics for word in topic]
        if sum(bool(re.fullmatch(_NUMBER, word)) for word in words) > len(words) / 2:
            raise InputError(f"{path} holds mostly numbers. Give the topics' words.")
        if not topics or min(map(len, topics)) < 2:
            short = next((f"topic {i} is {t}" for i, t in enumerate(topics) if len(t) < 2), "none")
            raise InputError(f"{path} should hold topics of two words or more, but has {short}.")
    return {f"{path} {name}".strip(): topics for name, topics in sets.items()}


def _split(text: str) -> list[str]:
    if quoted := re.findall(r'\*"([^"]+)"', text):  # gensim's 0.02*"word"
        return quoted
    return re.findall(r"[^\s,;|'\"\[\]]+(?:'\w+)?", text)


def _is_mallet(path: Path) -> bool:
    first = next((line for line in files.read_lines(path) if line.strip()), "")
    return bool(re.match(rf"\d+\t{_NUMBER}\t", first))


def _from_lines(path: Path) -> Topics:
    lines = [as_text(line) for line in files.read_lines(path)]
    lines = [line for line in lines if line and not line.startswith("# ")]
    for prefix in (rf"\d+\s+{_NUMBER}\s", rf"{_LABEL}\s*[:.)\t]"):
        if all(re.match(prefix, line) for line in lines):
            kept = (line for line in lines if not re.match(r"(?i)(topic )?-1\b", line))
            return [_split(re.sub(prefix, "", line, count=1)) for line in kept]
    return list(map(_split, lines))


def _from_table(path: Path) -> dict[str, Topics]:
    rows = [cells for _, cells in tables.csv_rows(path, _LISTS + _WORD + _ID) if any(cells)]
    if not any(column_key(cell) in _LISTS + _WORD for row in rows[:30] for cell in row):
        return {"": _from_grid([[as_text(cell) for cell in row] for row in rows])}
    read = tables.read_csv(path, _LISTS + _WORD)
    columns = {column_key(name): list(map(as_text, cells)) for name, cells in read.items()}

    def column(names: tuple[str, ...]) -> list[str] | None:
        return next((columns[name] for name in names if name in columns), None)

    ids, words, lists = column(_ID), column(_WORD), column(_LISTS)
    if lists is None and (ids is None or words is None):
        return {"": _from_grid(rows)}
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
    return {name: [t[k] for k in t if k != _OUTLIERS] for name, t in sets.items()}


def _from_grid(rows: list[list[str]]) -> Topics:
    """A word a cell. A topic is a row, unless the header names a topic in every column."""
    if not rows:
        return []
    header = [cell for cell in rows[0][1:] if cell]
    if header and all(re.fullmatch(r"(?i)topic[ _#]*\d+", cell) for cell in header):
        width = len(rows[0])
        columns = zip(*((row + [""] * width)[:width] for row in rows), strict=True)
        rows = [list(column) for column in columns if re.fullmatch(_LABEL, column[0])]
    elif header and all(re.fullmatch(r"(?i)(word|term|rank|w)?[ _#]*\d+", c) for c in header):
        rows = rows[1:]
    if all(re.fullmatch(_LABEL, row[0]) for row in rows):
        rows = [row[1:] for row in rows if row[0] != _OUTLIERS]
    topics = [list(filter(None, row)) for row in rows]
    return [_split(topic[0]) if len(topic) == 1 else topic for topic in topics]


def _from_json(content: Any, path: Path) -> Topics:
    if isinstance(content, dict) and "topics" in content:
        content = content["topics"]
    if isinstance(content, dict):
        content = [topic for name, topic in content.items() if name != _OUTLIERS]
    try:
        return [_json_topic(topic) for topic in list.__iter__(content)]
    except (TypeError, KeyError, IndexError, ValueError) as error:
        raise InputError(f"{path} should hold a list of words for each topic ({error}).") from error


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
