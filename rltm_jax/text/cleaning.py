"""Texts as they were written to texts as they are counted and embedded."""

import dataclasses
import functools
import random
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from rltm_jax.disk.spool import Cells
from rltm_jax.text import markup, rules_2
from rltm_jax.text.blocks import in_threads, text_blocks
from rltm_jax.text.boilerplate import find_boilerplate, find_placeholders, is_placeholder
from rltm_jax.text.shingles import Keys, without_passages

RULES = 3  # today's, named after the model format that brought them
# Boilerplate is looked for in a sample, which takes about half a second, and there only at the
# ends of a long text. By judgement.
SAMPLE_TEXTS, SAMPLE_CHARACTERS, ENDS = 50_000, 12_000_000, 10_000
EXAMPLE_TEXTS, EXAMPLE_LENGTH, MOST_REMOVALS = 200, 100, 12  # for the list that a user sees
REMOVED = {
    "html": "HTML",
    "headers": "e-mail headers",
    "addresses": "URLs or addresses",
    "passages": "boilerplate",
}
_LETTER = re.compile(r"[^\W\d_]")


class Removal(NamedTuple):
    """Something that cleaning removed: one repeated passage, or all of one kind of markup."""

    kind: str  # a value of REMOVED
    example: str  # shortened. It is the user's text, and may hold an address
    texts: int


class Tally:
    """What cleaning has removed from the texts so far."""

    def __init__(self) -> None:
        self.n_texts = dict.fromkeys(REMOVED, 0)
        self._markup: dict[str, list[tuple[str, str]]] = {kind: [] for kind in REMOVED}
        self._passages: Counter[str] = Counter()

    def add_markup(self, kind: str, before: list[str], after: list[str]) -> None:
        changed = [(a[:1000], b[:1000]) for a, b in zip(before, after, strict=True) if a != b]
        self.n_texts[kind] += len(changed)
        self._markup[kind] += changed[: EXAMPLE_TEXTS - len(self._markup[kind])]

    def add_passages(self, by_text: Iterable[list[str]]) -> None:
        for passages in by_text:
            self.n_texts["passages"] += 1
            paragraphs = "\n\n".join(passages).split("\n\n")
            self._passages.update(
                {" ".join(x[: 2 * EXAMPLE_LENGTH].split()) for x in paragraphs} - {""}
            )

    def commonest(self) -> list[Removal]:
        found = [("passages", *x) for x in self._passages.most_common(MOST_REMOVALS)]
        for kind, pairs in self._markup.items():
            if examples := Counter(filter(None, (_lost_words(*pair) for pair in pairs))):
                found.append((kind, examples.most_common(1)[0][0], self.n_texts[kind]))
        found.sort(key=lambda x: (-x[2], x[1]))
        return [Removal(REMOVED[kind], _short(text), n) for kind, text, n in found[:MOST_REMOVALS]]


def _lost_words(before: str, after: str) -> str:
    left = set(after.split())
    return " ".join(word for word in before.split() if word not in left)


def _short(text: str) -> str:
    return text if len(text) <= EXAMPLE_LENGTH else f"{text[: EXAMPLE_LENGTH - 1].rstrip()}…"


@dataclasses.dataclass(frozen=True)
class Cleaning:
    """A corpus's boilerplate, as hashes. A text's result depends on nothing else."""

    passages: str = ""
    widespread: str = ""  # may be all of a text: placeholders, and under rules 2 common passages
    rules: int = RULES

    def apply(self, texts: Sequence[str]) -> Sequence[str]:
        """A text that is left without a word becomes blank."""

        def clean(block: list[str]) -> list[str]:
            return self._without_boilerplate(self._markup_stages(block)[-1])[0]

        return _gathered(in_threads(clean, text_blocks(texts)))

    def with_boilerplate_of(self, texts: Sequence[str], stop_words: Collection[str]) -> "Cleaning":
        """Also removes what a fit would find in these texts."""
        sample = self._markup_stages(list(_sample(texts)))[-1]
        passages = Keys.union(self.passages, find_boilerplate(sample, stop_words)[0])
        placeholders = Keys.union(self.widespread, find_placeholders(sample))
        if self.rules == 2:
            passages = Keys.union(passages, placeholders)
        return dataclasses.replace(self, passages=passages, widespread=placeholders)

    def tally(self, texts: Sequence[str]) -> Tally:
        """What `apply` removes from them."""
        tally = Tally()
        self._tally_boilerplate(self._tally_markup(texts, tally), tally)
        return tally

    def _tally_markup(self, texts: Sequence[str], tally: Tally) -> Sequence[str]:
        def blocks() -> Iterator[list[str]]:
            for stages in in_threads(self._markup_stages, text_blocks(texts)):
                for kind, *pair in zip(
                    ("html", "headers", "addresses"), stages, stages[1:], strict=False
                ):
                    tally.add_markup(kind, *pair)
                yield stages[-1]

        return _gathered(blocks())

    def _tally_boilerplate(self, plain: Sequence[str], tally: Tally) -> Sequence[str]:
        def blocks() -> Iterator[list[str]]:
            for left, gone in in_threads(self._without_boilerplate, text_blocks(plain)):
                tally.add_passages(gone.values())
                yield left

        return _gathered(blocks())

    def _markup_stages(self, block: list[str]) -> list[list[str]]:
        """The texts at first, then without HTML, headers and addresses in turn, and stripped."""
        is_old = self.rules == 2
        stages = [block if is_old else list(map(markup.repaired, block))]
        steps: list[Callable[[list[str]], Iterable[str]]] = [
            functools.partial(map, (rules_2 if is_old else markup).without_html),
            functools.partial(map, (rules_2 if is_old else markup).without_headers),
            functools.partial(map, rules_2.without_addresses)
            if is_old
            else markup.without_addresses,
            functools.partial(map, str.strip),
        ]
        for step in steps:
            stages.append(list(step(stages[-1])))
        return stages

    def _without_boilerplate(self, block: list[str]) -> tuple[list[str], dict[int, list[str]]]:
        """Also the passages that went, by row."""
        left, gone = without_passages(block, self.passages)
        # A text that holds nothing but a repeated passage says just that, and keeps it.
        rows = [row for row in gone if not _LETTER.search(left[row])]
        for row in rows:
            left[row] = block[row]
            del gone[row]
        if self.rules > 2:
            rows = [row for row, text in enumerate(left) if is_placeholder(text)]
        rest, more = without_passages([left[row] for row in rows], self.widespread)
        for place, passages in more.items():
            left[rows[place]], gone[rows[place]] = rest[place], passages
        return [text if _LETTER.search(text) else "" for text in left], gone


def learn_cleaning(
    texts: Sequence[str], stop_words: Collection[str] = (), rules: int = RULES
) -> tuple[Cleaning, Sequence[str], Tally]:
    """Also the cleaned texts, and what they lost. Stop words do not count towards a subject."""
    tally = Tally()
    plain = Cleaning(rules=rules)._tally_markup(texts, tally)
    sample = list(_sample(plain))
    passages, widespread = find_boilerplate(sample, stop_words if rules > 2 else None)
    placeholders = find_placeholders(sample)
    if rules == 2:
        passages, placeholders = (Keys.union(x, placeholders) for x in (passages, widespread))
    cleaning = Cleaning(passages, placeholders, rules)
    return cleaning, cleaning._tally_boilerplate(plain, tally), tally


def _gathered(blocks: Iterable[list[str]]) -> Sequence[str]:
    return Cells(text for block in blocks for text in block).settled()


def _sample(texts: Sequence[str]) -> Iterator[str]:
    room = SAMPLE_CHARACTERS
    for row in random.Random(0).sample(range(len(texts)), min(len(texts), SAMPLE_TEXTS)):
        text = texts[row]
        text = text if len(text) <= 2 * ENDS else f"{text[:ENDS]}\n{text[-ENDS:]}"
        yield text
        if (room := room - len(text)) < 0:
            break
