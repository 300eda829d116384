"""Long documents cut into passages. A stored model relies on these cuts staying as they are."""

import bisect
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

# In bytes of UTF-8, which follow an encoder's tokens in any script better than characters do.
SHORTEST = 200  # a shorter paragraph, such as a heading, joins the next
LONGEST = 1000  # about what the default encoder reads
FEW_DOCUMENTS = 200  # by judgement, as is the next
LONG_DOCUMENT = 4 * LONGEST  # characters; several times what an encoder reads
_CLOSERS = r"[\"'”’»)\]]*"
# A line break within a sentence is only the wrapping of a page.
_PARAGRAPH = re.compile(rf"[.!?…。！？؟।]{_CLOSERS}[^\S\n]*\n|\n[^\S\n]*\n|[\f\u2029]")
_SENTENCE = re.compile(rf"(?<!\b[A-Z])(?<!\b[A-Z][a-z])[.!?…؟।]{_CLOSERS}\s+(?![a-z\s])|[。！？]")
_SPACE = re.compile(r"\s+")


class Passages(Sequence[str]):
    """The passages of all documents, in order. A blank document has one, which is blank."""

    def __init__(self, documents: Sequence[str]) -> None:
        self.documents = documents
        spans = [list(cut_text(text)) for text in documents]
        self.edges = np.cumsum([0, *map(len, spans)])  # each document's first passage
        self.rows = np.repeat(np.arange(len(spans)), np.diff(self.edges))
        self.spans = np.array([*itertools.chain(*spans)], int).reshape(-1, 2)  # of characters

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        return self.documents[self.rows[index]][slice(*self.spans[index])]

    def __iter__(self) -> Iterator[str]:
        for text, ends in zip(self.documents, itertools.pairwise(self.edges), strict=True):
            yield from (text[start:end] for start, end in self.spans[slice(*ends)].tolist())

    def of_document(self, row: int) -> range:
        return range(self.edges[row], self.edges[row + 1])


def as_passages(texts: Sequence[str]) -> Passages:
    return texts if isinstance(texts, Passages) else Passages(texts)


def whole_texts(texts: Any) -> Sequence[str]:
    return texts.documents if isinstance(texts, Passages) else texts


def locate(texts: Any, place: int) -> dict[str, int]:
    """A text's row in the input and, for a passage, its number in that document."""
    if not isinstance(texts, Passages):
        return {"row": place}
    row = int(texts.rows[place])
    return {"row": row, "passage": place - int(texts.edges[row])}


def are_few_and_long(texts: Sequence[str]) -> bool:
    """Too few to find topics among, where each has room for several."""
    lengths = list(itertools.islice(filter(None, map(len, texts)), FEW_DOCUMENTS))
    return 0 < len(lengths) < FEW_DOCUMENTS and bool(np.median(lengths) >= LONG_DOCUMENT)


def _size(text: str) -> int:
    return len(text.strip().encode("utf-8", "surrogatepass"))


def cut_text(text: str) -> Iterator[tuple[int, int]]:
    """Each passage's start and end. Together they hold all but the spaces between them."""
    edges = [0]
    for match in _PARAGRAPH.finditer(text):
        if _size(text[edges[-1] : match.end()]) >= SHORTEST:
            edges.append(match.end())
    if edges[1:] and _size(text[edges[-1] :]) < SHORTEST:
        edges.pop()
    for first, last in itertools.pairwise([*edges, len(text)]):
        for start, end in itertools.pairwise(first + x for x in _even_cuts(text[first:last])):
            start = end - len(text[start:end].lstrip())
            yield start, start + len(text[start:end].rstrip())


def _even_cuts(paragraph: str) -> list[int]:
    """For parts of about equal length: at a sentence's end, or failing that at a space."""
    n_parts = math.ceil(_size(paragraph) / LONGEST)
    if n_parts < 2:
        return [0, len(paragraph)]
    kinds = [[x.end() for x in kind.finditer(paragraph)] for kind in (_SENTENCE, _SPACE)]
    length = len(paragraph) / n_parts

    def nearest(goal: float) -> int:
        for ends in kinds:
            place = bisect.bisect(ends, goal)
            best = min(ends[max(place - 1, 0) : place + 1], key=lambda x: abs(x - goal), default=0)
            if abs(best - goal) < 0.4 * length:
                return best
        return round(goal)

    return [0, *(nearest(part * length) for part in range(1, n_parts)), len(paragraph)]
