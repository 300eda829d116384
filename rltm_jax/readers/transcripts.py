"""What people said in turn. The speaker is a column, and no part of the text."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

_CLOCK = r"[\[(]?(\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?)[\])]?"
_NAME = r"(?P<name>[^\W\d_][\w.'’-]{0,30}(?:\s[\w.'’()-]{1,30}){0,3}?)"
_TURNS = (
    # "Ann Lee: ...", perhaps with a time before or after the name.
    re.compile(rf"\s*(?:{_CLOCK} ?-? ?)?{_NAME}(?: {_CLOCK})? ?(?::(?:\s|$)|：)"),
    # A line above the words, "Ann Lee 0:03". After a wider gap, as in Teams, any name will do.
    re.compile(rf"\s*{_NAME}\s+{_CLOCK} *(?:\n|$)"),
    re.compile(rf"\s*(?P<name>[^\W\d_][^\n:]{{0,60}}?)(?:  +|\t){_CLOCK} *(?:\n|$)"),
)
_STAMPED = re.compile(r".{0,50}?\d:\d\d?(?!\d)|\s*<[^<>]+> ")
# <ann>, [Ann], a name between tabs, or a name that starts with a capital and ends in a colon.
_SENDER = re.compile(r"<[^<>]+> |\[[^\[\]\d]+\]|\t[^\t\d]+\t|\b[^\W\d_a-z][\w.'’-]* ?:\s")
_LOG_LEVEL = re.compile(r"(?i)\b(info|warn|warning|error|debug|notice|trace|fatal|critical)\b")


def _turn_in(line: str) -> re.Match | None:
    return next(filter(None, (pattern.match(line) for pattern in _TURNS)), None)


def _clock_of(turn: re.Match) -> str | None:
    return next((group for group in turn.groups() if group and group[0].isdigit()), None)


def speakers_in(lines: Iterable[str], must_alternate: bool = True) -> set[str]:
    """The names that take turns. It is empty unless a few of them open many of the lines."""
    n_lines, n_timed = 0, 0
    openers = []
    for line in filter(str.strip, lines):
        n_lines += 1
        if (turn := _turn_in(line)) and not turn["name"].islower():
            openers.append(turn["name"])
            n_timed += bool(_clock_of(turn))
    counts = Counter(openers)
    recurring = [name for name in openers if counts[name] > 1]
    n_changes = sum(a != b for a, b in itertools.pairwise(recurring))
    # By judgement: a wrapped turn takes up to three lines, a speaker has three turns or more, and
    # one turn in five goes to another speaker, unlike the "From:" that opens each of many e-mails.
    is_named = 3 * len(recurring) >= max(n_lines, 9 * len(set(recurring)), 1)
    is_spoken = 5 * n_changes >= len(recurring) or n_timed == len(openers) or not must_alternate
    if not is_named or not is_spoken:
        return set()
    return {name for name, n in counts.items() if n > 1 or name.istitle() or name.isupper()}


def split_turns(lines: Iterable[str], speakers: set[str]) -> Iterator[dict[str, str]]:
    """Each line's `text`, `speaker` and any `start`. A line without a name goes on a turn."""
    opening = {"speaker": ""}
    for line in lines:
        if speakers and (turn := _turn_in(line)) and turn["name"] in speakers:
            line = line[turn.end() :]
            opening = {"speaker": turn["name"]}
            if clock := _clock_of(turn):
                opening["start"] = clock
        yield {"text": line} | opening


def sign_of_talk(lines: Sequence[str]) -> str | None:
    """A line that shows a chat or transcript in any layout: times beside names that recur.

    The shares are by judgement. A log, whose lines are documents, names levels and not people.
    """
    stamped = [line for line in lines if _STAMPED.match(line) and not _LOG_LEVEL.search(line[:60])]
    # Above the words, a line of a time and perhaps a name is the same but for its digits.
    headings = Counter(re.sub(r"[\W\d]+", "", line) for line in stamped if len(line) < 80)
    n_headings = sum(n for n in headings.values() if n > 2)
    if len(lines) <= 5 * n_headings <= 3 * len(lines) and n_headings > 4:
        return stamped[0]
    senders = Counter(x[0] for line in stamped if (x := _SENDER.search(line[:80])))
    n_sent = [n for n in senders.values() if n > 2]
    return stamped[0] if len(n_sent) > 1 and 2 * sum(n_sent) > len(lines) else None
