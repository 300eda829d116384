"""What a person wrote in the column of codes, as topics and new names."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from statistics import multimode
from typing import NamedTuple

import numpy as np

from rltm_jax.errors import InputError, option
from rltm_jax.progress import log
from rltm_jax.readers.answer_files import Entries, Entry, list_places
from rltm_jax.readers.cell_kinds import SPREADSHEET_ERRORS
from rltm_jax.readers.columns import column_key
from rltm_jax.readers.unicode_forms import normalize

Code = int | str  # a topic's number, or a new name
# All by judgement.
MAX_NAME = 200  # characters
MEANT = 3  # uses of each, from which two like names are both meant
# Codes that are used once show a column of something else: this many names, or sentences.
SINGLE_NAMES, SINGLE_SENTENCES, SENTENCE_WORDS = 100, 10, 8
FEW, STRAY = 10, 0.2  # codes; and the share of them that may match a default name by accident
MANY = 1000  # answers, among which some copies of a text are bound to have been coded differently
_SEMICOLON = re.compile("[;；]")
_SEPARATOR = re.compile(r"[;；|\n\t]")
_WEAK_SEPARATOR = re.compile(r"([,，、/+&])")  # which a name may hold too
_NUMBER = re.compile(r"(\d{1,9})(?:\.0+)?")


class Coded(NamedTuple):
    codes: dict[int, list[Code]]  # by row of the input
    skipped: list[int]  # rows that were asked, and left blank
    spellings: dict[int, str]  # the person's own, of topics that have a default name
    named_as: dict[int, str]  # each row's place in the answers
    by_uncertainty: bool

    def places(self, rows: Iterable[int]) -> str:
        return list_places(self.named_as[row] for row in rows)

    def without_blanks(self, is_blank: np.ndarray) -> "Coded":
        """A blank text has no topic, whatever a person calls it."""
        blank = [row for row in self.codes if is_blank[row]]
        if len(blank) == len(self.codes):
            raise InputError(f"Only blank texts have a code: {self.places(blank)}. Code others.")
        if blank:
            log.warning(f"There is no text in {self.places(blank)}, so that code is left out.")
        return self._replace(codes={row: x for row, x in self.codes.items() if not is_blank[row]})


def code_key(name: str) -> str:
    return column_key(normalize("NFKC", name))


def check_name(name: object) -> str:
    """A topic's name on one line, if it can stand in a cell beside other names."""
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A topic cannot be called {name!r}. Give some text.")
    name = " ".join(name.split())
    if len(name) > MAX_NAME:
        raise InputError(f"The name {name[:40]!r}… is longer than {MAX_NAME} characters.")
    if _SEMICOLON.search(name):
        raise InputError(f"The name {name!r} has a ; which parts a text's codes. Use a comma.")
    return name


def read_codes(
    given: Entries,
    text_of: Callable[[int], str],
    names: Sequence[str],
    is_default: Sequence[bool],
    new_codes: Collection[str] = (),
    numbers_are_names: bool = False,
) -> Coded:
    """`names` are the topics'. `text_of` gives the same for the rows of copies.

    `new_codes` are meant as they are written, whatever they look like.
    """
    entries = sorted(entry for entry in given.entries if entry.cells)
    if not entries:
        raise InputError("No answer has a code. Fill in the column of codes.")
    topics = defaultdict(list)
    for k, name in enumerate(names):
        topics[code_key(name)].append(k)
    new_codes = [new_codes] if isinstance(new_codes, str) else new_codes
    meant = {code_key(check_name(code)) for code in new_codes}
    _require_codes(entries, {*topics, *meant})
    written = _split_cells(entries, {*topics, *meant})
    spellings: dict[str, list[str]] = defaultdict(list)
    places = defaultdict(list)
    for entry, some in zip(entries, written, strict=True):
        for name in some:
            spellings[code_key(name)].append(name)
            places[code_key(name)].append(entry.place)
    # Of spellings that are as common, one in mixed case is preferred.
    usual = {key: max(multimode(some), key=_case_order) for key, some in spellings.items()}

    numbers = {key for key in usual if key.isdecimal() and key not in topics and key not in meant}
    beyond = [key for key in numbers if int(key) >= len(names)]
    if numbers_are_names or len(beyond) > 1 or any(map(str.isdecimal, topics)):
        if beyond and names and not numbers_are_names:
            log.warning("The numbers are taken for your own codes, and not for the topics'.")
        numbers, beyond = set(), []
    codes: dict[str, Code] = usual | {key: topics[key][0] for key in usual if key in topics}
    codes |= {key: int(key) for key in numbers}
    problems = [
        f"There is no topic {key} ({list_places(places[key])}): they are 0 to {len(names) - 1}. "
        f"If the numbers are your own codes, add {option('keep_topics', False)}."
        for key in beyond
    ]
    problems += [
        f"{usual[key]!r} ({list_places(places[key])}) is the name of {len(some)} topics. Give "
        "the number of one."
        for key, some in topics.items()
        if some[1:] and key in usual
    ]
    uses = {key: len(some) for key, some in places.items()}
    n_default = sum(
        uses[key] for key in usual if key in numbers or _is_default(key, topics, is_default)
    )
    is_own = sum(uses.values()) >= FEW and n_default <= STRAY * sum(uses.values())
    known = {code_key(x): x for k, x in enumerate(names) if not (is_own and is_default[k])}
    new_names = sorted(key for key, code in codes.items() if isinstance(code, str))
    originals = _misspelled(usual | known, {*known, *meant}, uses)
    for key in (key for key in new_names if key not in meant):
        if mistake := _mistake(key, usual, known, uses, originals.get(key)):
            problems.append(f"{usual[key][:MAX_NAME]!r} ({list_places(places[key])}) {mistake}")
    if len(problems) > 5:
        problems[5:] = [f"There are {len(problems) - 5} more such problems."]
    if problems:
        raise InputError(" ".join(problems))

    answers = [list(dict.fromkeys(codes[code_key(name)] for name in some)) for some in written]
    own = {topics[x][0]: usual[x] for x in usual if is_own and _is_default(x, topics, is_default)}
    agreed = _agreed([x for x in zip(entries, answers, strict=True) if x[1]], text_of)
    skipped = {entry.row for entry in given.entries if given.were_asked} - agreed.keys()
    named_as = {entry.row: entry.place for entry in entries}
    return Coded(agreed, sorted(skipped), own, named_as, given.by_uncertainty)


def _require_codes(entries: list[Entry], known: set[str]) -> None:
    cells = {entry.place: entry.cells[0] for entry in entries}  # passages share a place
    uses = Counter(code_key(part) for cell in cells.values() for part in _SEPARATOR.split(cell))
    single = [key for key, n in uses.items() if n == 1 and key not in known]
    is_prose = sum(len(key.split()) for key in single) >= SENTENCE_WORDS * len(single)
    limit = SINGLE_SENTENCES if is_prose else SINGLE_NAMES
    if len(single) > limit and 2 * len(single) > uses.total():
        raise InputError(
            f"These are hardly codes: {len(single):,} of them occur only once, such as "
            f"{single[0][:60]!r}. Give the column that holds a topic's name or number."
        )


def _case_order(name: str) -> tuple[bool, str]:
    return not (name.islower() or name.isupper()), name


def _is_default(key: str, topics: dict[str, list[int]], is_default: Sequence[bool]) -> bool:
    return key in topics and is_default[topics[key][0]]


def _split_cells(entries: list[Entry], known: set[str]) -> list[list[str]]:
    """A name is never cut. Commas and their like part only names that are known from elsewhere."""

    def pieces(cell: str) -> Iterator[str]:
        for piece in [cell] if code_key(cell) in known else _SEPARATOR.split(cell):
            if piece := " ".join(piece.split()).strip(", "):
                yield piece

    def parted(parts: list[str]) -> list[str] | None:
        """`parts` has a separator at every odd place."""
        for end in range(len(parts), 0, -2):
            name = "".join(parts[:end]).strip()
            if code_key(name) in known or _NUMBER.fullmatch(name):
                rest = parted(parts[end + 1 :]) if parts[end:] else []
                if rest is not None:
                    return [name, *rest]
        return None

    def names_in(piece: str) -> list[str]:
        parts = _WEAK_SEPARATOR.split(piece)
        found = (parted(parts) if len(parts) < 24 else None) or [piece]
        return [x[1] if (x := _NUMBER.fullmatch(name)) else name for name in found]

    written = [[piece for cell in entry.cells for piece in pieces(cell)] for entry in entries]
    known = known | {code_key(x) for some in written for x in some if not _WEAK_SEPARATOR.search(x)}
    return [[name for piece in some for name in names_in(piece)] for some in written]


def _mistake(
    key: str, usual: dict[str, str], known: dict[str, str], uses: dict[str, int], like: str | None
) -> str | None:
    """Why a new name is probably a mistake. `like` is a name that it seems to misspell."""
    if usual[key] in SPREADSHEET_ERRORS or re.fullmatch(r"[-\d.,:/ ]*[-.,:/][\d.,:/ ]*|\?+", key):
        return f"is no code. Write a name, and put ; between two. {_if_meant(usual[key])}"
    if len(key) > MAX_NAME:
        return f"is too long for a name, which has at most {MAX_NAME} characters."
    if like:
        return f"looks like a misspelling of {like!r}. Correct it. {_if_meant(usual[key])}"
    parts = [part.strip() for part in key.split(",")]
    if parts[1:] and uses[key] < MEANT and any(part in known or part in usual for part in parts):
        return f"looks like several codes. Put ; between them. {_if_meant(usual[key])}"
    return None


def _if_meant(name: str) -> str:
    return f"If it is a new code, add {option('new_codes', [name[:MAX_NAME]])}."


def _misspelled(names: dict[str, str], known: set[str], uses: dict[str, int]) -> dict[str, str]:
    """From each key that is a slip of the fingers from a known or commoner name, to that name."""
    alike = defaultdict(list)
    for key in sorted(names, key=lambda key: (key in known, uses.get(key, 0), key), reverse=True):
        for form in _shortened(key[:MAX_NAME]):
            alike[form].append(key)
    return {
        key: names[first]
        for first, *others in alike.values()
        for key in others
        if min(uses.get(key, 0), uses.get(first, 0)) < MEANT
    }


def _shortened(key: str) -> set[str]:
    """The name, and the name less each letter. Names that differ by one slip share such a form.

    Short words stay whole, as does the end of "timer", since "time" is a word too.
    """
    words = re.finditer(r"[^\W\d_]{6,}|[^\W\d_]{4}(?=[^\W\d_])", key)
    places = (place for word in words for place in range(*word.span()))
    forms = {key, *(key[:place] + key[place + 1 :] for place in places)}
    return {re.sub(r"(?<!\d)[\s_.,-]+|[\s_.,-]+(?!\d)", "", form) for form in forms}


def _agreed(
    answers: list[tuple[Entry, list[Code]]], text_of: Callable[[int], str]
) -> dict[int, list[Code]]:
    by_text = defaultdict(list)
    for entry, codes in answers:
        by_text[text_of(entry.row)].append((entry, codes))
    torn = [some for some in by_text.values() if len({frozenset(x) for _, x in some}) > 1]
    if torn:
        sides = ({frozenset(x): entry.place for entry, x in some[::-1]}.values() for some in torn)
        where = list_places(" and ".join(sorted(set(some))[:2]) for some in sides)
        is_twice = any(len({entry.row for entry, _ in some}) < len(some) for some in torn)
        if is_twice or len(answers) < MANY:
            raise InputError(
                f"The same text has two answers that conflict: {where}. Keep one, or put both "
                "codes in one cell, with ; between them."
            )
        log.warning(f"Copies of a text have different codes, and get the commonest: {where}.")
    agreed: dict[int, list[Code]] = {}
    for some in by_text.values():
        votes = Counter(frozenset(codes) for _, codes in some)
        best = max((codes for _, codes in some), key=lambda codes: votes[frozenset(codes)])
        agreed |= {entry.row: best for entry, _ in some}
    return dict(sorted(agreed.items()))
