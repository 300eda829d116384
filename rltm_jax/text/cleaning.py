"""Texts as they were written to texts as they are counted and embedded."""

import dataclasses
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from rltm_jax.disk.spool import Cells
from rltm_jax.text import markup
from rltm_jax.text.passages import Keys, find_passages, without_passages
from rltm_jax.text.tokens import text_blocks

SAMPLE_TEXTS, SAMPLE_CHARACTERS = 50_000, 12_000_000  # in which repeats are looked for
ENDS = 10_000  # characters at each end of a long text, where such passages stand
MARKUP = {
    "html": markup.without_html,
    "headers": markup.without_headers,
    "addresses": markup.without_addresses,
}
REMOVED = {
    "html": "HTML",
    "headers": "e-mail headers",
    "addresses": "URLs or addresses",
    "passages": "repeated passages",
}
_LETTER = re.compile(r"[^\W\d_]")


@dataclasses.dataclass(frozen=True)
class Cleaning:
    """What a corpus repeats, as hashes. A text's result depends on nothing else."""

    passages: str = ""
    widespread: str = ""

    def apply(self, texts: Sequence[str]) -> Sequence[str]:
        """A text that is left without a word becomes blank."""
        return self._finish(_without_markup(texts, Counter()), Counter())

    def _finish(self, texts: Sequence[str], tally: Counter[str]) -> Sequence[str]:
        cleaned, passages, widespread = Cells(), Keys(self.passages), Keys(self.widespread)
        for block in text_blocks(texts):
            left = without_passages(block, passages) if self.passages else list(block)
            # A text that others quote whole is the original, unless it is everywhere.
            emptied = [row for row, text in enumerate(left) if not _LETTER.search(text)]
            originals = without_passages([block[row] for row in emptied], widespread)
            for row, text in zip(emptied, originals, strict=True):
                left[row] = text
            tally["passages"] += sum(a != b for a, b in zip(block, left, strict=True))
            cleaned.extend(text if _LETTER.search(text) else "" for text in left)
        return cleaned.settled()


def learn_cleaning(texts: Sequence[str]) -> tuple[Cleaning, Sequence[str], dict[str, int]]:
    """Also the cleaned texts, and the number of texts that lost each kind of thing."""
    tally = Counter(dict.fromkeys(REMOVED, 0))
    plain = _without_markup(texts, tally)
    cleaning = Cleaning(*find_passages(list(_sample(plain))))
    return cleaning, cleaning._finish(plain, tally), dict(tally)


def _without_markup(texts: Sequence[str], tally: Counter[str]) -> Sequence[str]:
    plain = Cells()
    for text in texts:
        for name, remove in MARKUP.items():
            text, before = remove(text), text
            tally[name] += text != before
        plain.append(text.strip())
    return plain.settled()


def _sample(texts: Sequence[str]) -> Iterator[str]:
    room = SAMPLE_CHARACTERS
    for row in random.Random(0).sample(range(len(texts)), min(len(texts), SAMPLE_TEXTS)):
        text = texts[row]
        text = text if len(text) <= 2 * ENDS else f"{text[:ENDS]}\n{text[-ENDS:]}"
        yield text
        if (room := room - len(text)) < 0:
            break
