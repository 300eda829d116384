"""Texts as they were written to texts as they are counted and embedded."""

import dataclasses
import random
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

from rltm_jax.disk.spool import Cells
from rltm_jax.errors import option
from rltm_jax.progress import log
from rltm_jax.text import markup
from rltm_jax.text.blocks import in_threads, text_blocks
from rltm_jax.text.boilerplate import find_boilerplate, find_placeholders, is_placeholder
from rltm_jax.text.non_answers import is_non_answer
from rltm_jax.text.shingles import Keys, without_wording

# Boilerplate is looked for in a sample, which takes about half a second, and there only at the
# ends of a long text. By judgement.
SAMPLE_TEXTS, SAMPLE_CHARACTERS, ENDS = 50_000, 12_000_000, 10_000
EXAMPLE_TEXTS, EXAMPLE_LENGTH, MOST_REMOVALS = 200, 100, 12  # for the list that a user sees
REMOVED = {
    "html": "HTML",
    "headers": "e-mail headers",
    "addresses": "URLs or addresses",
    "masks": "masks such as XXXX",
    "boilerplate": "boilerplate",
}
_LETTER = re.compile(r"[^\W\d_]")


class Removal(NamedTuple):
    """Something that cleaning removed: one piece of boilerplate, or all of one kind of markup."""

    kind: str  # a value of REMOVED
    example: str  # shortened. It is the user's text, and may hold an address
    texts: int


class MarkupStages(NamedTuple):
    """A block of texts, as each kind of markup goes in turn."""

    repaired: list[str]
    without_html: list[str]
    without_headers: list[str]
    without_addresses: list[str]  # and without masks, which go in the same pass

    def plain(self) -> list[str]:
        return [text.strip() for text in self.without_addresses]


class Tally:
    """What cleaning has removed from the texts so far."""

    def __init__(self) -> None:
        self.n_texts = dict.fromkeys([*REMOVED, "emptied", "non_answers"], 0)
        self._markup: dict[str, list[tuple[str, str]]] = {kind: [] for kind in REMOVED}
        self._boilerplate: Counter[str] = Counter()

    def add_markup(self, stages: MarkupStages, with_masks: list[str]) -> None:
        self._add("html", stages.repaired, stages.without_html)
        self._add("headers", stages.without_html, stages.without_headers)
        self._add("addresses", stages.without_headers, with_masks)
        self._add("masks", with_masks, stages.without_addresses)

    def _add(self, kind: str, before: list[str], after: list[str]) -> None:
        changed = [(a[:1000], b[:1000]) for a, b in zip(before, after, strict=True) if a != b]
        self.n_texts[kind] += len(changed)
        self._markup[kind] += changed[: EXAMPLE_TEXTS - len(self._markup[kind])]

    def add_boilerplate(self, by_text: Iterable[list[str]]) -> None:
        for pieces in by_text:
            self.n_texts["boilerplate"] += 1
            paragraphs = "\n\n".join(pieces).split("\n\n")
            openings = {" ".join(text[: 2 * EXAMPLE_LENGTH].split()) for text in paragraphs}
            self._boilerplate.update(openings - {""})

    def report(self) -> None:
        counts = self.n_texts
        removed = [f"{REMOVED[x]} from {counts[x]:,} texts" for x in REMOVED if counts[x]]
        if removed:
            log.info(
                f"Cleaning removed {', '.join(removed)}. Quotes stay as they were written, and "
                f"{option('clean', False)} turns cleaning off."
            )
        if counts["emptied"]:
            log.info(f"{counts['emptied']:,} texts have no word of their own, and get no topic.")
        if counts["non_answers"]:
            log.info(
                f'{counts["non_answers"]:,} texts are non-answers such as "none" or "N/A". They '
                "are set aside, and count in no share."
            )

    def commonest(self) -> list[Removal]:
        found = [
            Removal(REMOVED["boilerplate"], _short(text), n_texts)
            for text, n_texts in self._boilerplate.most_common(MOST_REMOVALS)
        ]
        for kind, pairs in self._markup.items():
            if examples := Counter(filter(None, (_lost_words(*pair) for pair in pairs))):
                example = _short(examples.most_common(1)[0][0])
                found.append(Removal(REMOVED[kind], example, self.n_texts[kind]))
        return sorted(found, key=lambda x: (-x.texts, x.example))[:MOST_REMOVALS]


def _lost_words(before: str, after: str) -> str:
    left = set(after.split())
    return " ".join(word for word in before.split() if word not in left)


def _short(text: str) -> str:
    return text if len(text) <= EXAMPLE_LENGTH else f"{text[: EXAMPLE_LENGTH - 1].rstrip()}…"


@dataclasses.dataclass(frozen=True)
class Cleaning:
    """A corpus's boilerplate, as hashes. A text's result depends on nothing else."""

    boilerplate: str = ""
    placeholders: str = ""  # these go only where they are all of a text

    def apply(self, texts: Sequence[str]) -> Sequence[str]:
        """A non-answer becomes blank, and so does a text that is left without a word."""

        def clean(block: list[str]) -> list[str]:
            left = self._without_boilerplate(self.markup_stages(block).plain())[0]
            for row in self.non_answers(left):
                left[row] = ""
            return left

        return Cells(chain.from_iterable(in_threads(clean, text_blocks(texts)))).settled()

    def learn(
        self, texts: Sequence[str], stop_words: Collection[str], rows: Sequence[int] | None = None
    ) -> tuple[Self, Sequence[str], Tally]:
        """The cleaning that these rows call for, all texts as it cleans them, and what they lost.

        Stop words do not count towards a text's subject.
        """
        tally = Tally()
        plain = self._tally_markup(texts, tally)
        learned = self.learned_from(list(_sample(plain, rows)), stop_words)
        return learned, learned._tally_boilerplate(plain, tally), tally

    def learned_from(self, plain: list[str], stop_words: Collection[str]) -> Self:
        return type(self)(find_boilerplate(plain, stop_words), find_placeholders(plain))

    def with_boilerplate_of(self, texts: Sequence[str], stop_words: Collection[str]) -> Self:
        """Also removes what a fit would find in these texts."""
        plain = self.markup_stages(list(_sample(texts))).plain()
        boilerplate = Keys.union(self.boilerplate, find_boilerplate(plain, stop_words))
        return type(self)(boilerplate, Keys.union(self.placeholders, find_placeholders(plain)))

    def tally(self, texts: Sequence[str]) -> Tally:
        """What `apply` removes from them."""
        tally = Tally()
        self._tally_boilerplate(self._tally_markup(texts, tally), tally)
        return tally

    def markup_stages(self, block: list[str]) -> MarkupStages:
        repaired = list(map(markup.repaired, block))
        without_html = list(map(markup.without_html, repaired))
        without_headers = list(map(markup.without_headers, without_html))
        without_addresses = markup.without_addresses(without_headers)
        return MarkupStages(repaired, without_html, without_headers, without_addresses)

    def with_masks(self, stages: MarkupStages) -> list[str]:
        """The last stage, had only the addresses gone. It serves the tally alone."""
        before = stages.without_headers
        rows = [row for row, text in enumerate(before) if markup.may_have_mask(text)]
        found = markup.without_addresses([before[row] for row in rows], masks=False)
        texts = list(stages.without_addresses)
        for row, text in zip(rows, found, strict=True):
            texts[row] = text
        return texts

    def may_be_placeholders(self, left: list[str], only_boilerplate: list[int]) -> list[int]:
        return [row for row, text in enumerate(left) if is_placeholder(text)]

    def non_answers(self, block: list[str]) -> list[int]:
        return [row for row, text in enumerate(block) if is_non_answer(text)]

    def _tally_markup(self, texts: Sequence[str], tally: Tally) -> Sequence[str]:
        cells = Cells()

        def of_block(block: list[str]) -> tuple[MarkupStages, list[str]]:
            stages = self.markup_stages(block)
            return stages, self.with_masks(stages)

        for stages, with_masks in in_threads(of_block, text_blocks(texts)):
            tally.add_markup(stages, with_masks)
            tally.n_texts["emptied"] -= stages.repaired.count("")  # these were blank already
            cells.extend(stages.plain())
        return cells.settled()

    def _tally_boilerplate(self, plain: Sequence[str], tally: Tally) -> Sequence[str]:
        cells = Cells()
        for left, gone in in_threads(self._without_boilerplate, text_blocks(plain)):
            tally.add_boilerplate(gone.values())
            tally.n_texts["emptied"] += left.count("")
            for row in self.non_answers(left):
                left[row] = ""
                tally.n_texts["non_answers"] += 1
            cells.extend(left)
        return cells.settled()

    def _without_boilerplate(self, block: list[str]) -> tuple[list[str], dict[int, list[str]]]:
        """Also the pieces that went, by row."""
        left, gone = without_wording(block, self.boilerplate)
        # A text that holds nothing but boilerplate says just that, and keeps it.
        only_boilerplate = [row for row in gone if not _LETTER.search(left[row])]
        for row in only_boilerplate:
            left[row] = block[row]
            del gone[row]
        rows = self.may_be_placeholders(left, only_boilerplate)
        rest, placeholders = without_wording([left[row] for row in rows], self.placeholders)
        for place, pieces in placeholders.items():
            left[rows[place]] = rest[place]
            gone[rows[place]] = pieces
        return [text if _LETTER.search(text) else "" for text in left], gone


def _sample(texts: Sequence[str], rows: Sequence[int] | None = None) -> Iterator[str]:
    rows = range(len(texts)) if rows is None else rows
    room = SAMPLE_CHARACTERS
    for row in random.Random(0).sample(rows, min(len(rows), SAMPLE_TEXTS)):
        text = texts[row]
        if len(text) > 2 * ENDS:
            text = f"{text[:ENDS]}\n{text[-ENDS:]}"
        yield text
        room -= len(text)
        if room < 0:
            break
