"""Topics as other tools write them: text, Mallet's keys, CSV and JSON."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.readers import delimited, files, objects
from rltm_jax.readers.columns import as_text, column_key
from rltm_jax.readers.headers import TITLE_ROWS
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


class TopicSet(NamedTuple):
    """One run's topics."""

    name: str
    topics: Topics
    point: str = ""  # of a sweep
    documents: Path | None = None  # the file with each document's topic


def is_outliers(label: Any) -> bool:
    """Whether this is -1, which is BERTopic's name for what is in no topic."""
    return bool(re.fullmatch(r"(?i)(topic[ _#]*)?[-−]1(\.0|_.*)?", str(label).strip()))


def read_topic_sets(path: Path) -> list[TopicSet]:
    """A table with a `seed` column holds a set of topics for each seed, and other files one."""
    kind = files.format_of(path)
    text = TextFile(path)
    if kind in ("json", "jsonl") or text.first_line().startswith(("{", "[[")):
        sets = [TopicSet(str(path), _from_json(objects.load_json(text), path))]
    elif kind in ("csv", "tsv") and not re.match(rf"\d+\t{_NUMBER}\t", text.first_line()):
        sets = _from_table(text)
    else:
        sets = [TopicSet(str(path), _from_lines(text))]
    if not sets or any(max(map(len, one.topics), default=0) < 2 for one in sets):
        raise InputError(f"{path} should hold topics of two words or more, but has none.")
    words = [word for one in sets for topic in one.topics for word in topic]
    if sum(bool(re.fullmatch(_NUMBER, word)) for word in words) > len(words) / 2:
        raise InputError(f"{path} holds mostly numbers. Give the topics' words.")
    return sets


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


def _from_table(text: TextFile) -> list[TopicSet]:
    rows = delimited.delimited_rows(text, _LISTS + _WORD + _ID)
    rows = [[as_text(cell) for cell in row] for row in rows]
    keys = [[column_key(cell) for cell in row] for row in rows[: TITLE_ROWS + 1]]
    header = next(filter(_is_header, keys), None)
    if header is None:
        return [TopicSet(str(text.path), _from_grid(rows))]
    table = pd.DataFrame(rows[keys.index(header) + 1 :]).reindex(columns=range(len(header)))
    table = table.fillna("").astype(str).set_axis(header, axis=1)

    def first_of(*names: str) -> pd.Series | None:
        return next((table.iloc[:, header.index(name)] for name in names if name in header), None)

    words = pd.DataFrame({"point": str(text.path), "topic": first_of(*_ID)}, table.index)
    if words["topic"].isna().all():  # BERTopic's names start with the topics' numbers
        is_numbered = "name" in header and table["name"].map(is_outliers).any()
        words["topic"] = table["name"] if is_numbered else table.index
    if "point" in header:
        words["point"] += " point " + table["point"]
    words["run"] = words["point"] + (" seed " + table["seed"] if "seed" in header else "")
    if (lists := first_of(*_LISTS)) is not None:
        words = words.assign(word=lists.map(_split), order=0).explode("word")
    else:
        words["word"] = first_of(*_WORD)
        words["order"] = _order(first_of("rank", *_WEIGHT), text.path)

    sets = []
    words = words[~words["topic"].map(is_outliers).astype(bool)].fillna({"word": ""})
    for (point, name), run in words.groupby(["point", "run"], sort=False):
        ranked = run.sort_values("order", kind="stable").groupby("topic")["word"].agg(list)
        topics = [list(filter(None, ranked[topic])) for topic in run["topic"].unique()]
        sets.append(TopicSet(name, topics, point if "point" in header else ""))
    return sets


def _order(column: pd.Series | None, path: Path) -> pd.Series | int:
    """A rank, or a weight turned into one."""
    if column is None:
        return 0
    try:
        numbers = column.str.replace(",", ".").astype(float)
    except ValueError as error:
        raise InputError(f"{path}: a rank or weight is not a number ({error}).") from error
    return numbers if column.name == "rank" else -numbers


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
        if not isinstance(content, list):
            raise TypeError(f"it holds a {type(content).__name__}")
        return [_json_topic(x) for x in content if not _is_marked_as_outliers(x)]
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
