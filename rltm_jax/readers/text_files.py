"""A text file's lines, without the Markdown fence that a chat or a wiki puts around them."""

import io
import itertools
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from rltm_jax.progress import log
from rltm_jax.readers.files import detect_encoding, open_text, read_lines

START_LINES, START_CHARACTERS = 2000, 1_000_000  # that tell a file's format; by judgement
_FENCE = re.compile(r"\s*(`{3,}|~{3,}) ?[\w+-]*\s*")


def _tidied(line: str) -> str:
    """Without a terminal's colour codes, a fixed-width export's padding, or no-break spaces."""
    if "\x1b" in line:
        line = re.sub(r"\x1b\[[\d;]*m", "", line)
    return line.replace("\0", "").replace("\xa0", " ")


class TextFile:
    """It can be read many times. Lines that are left out come as blanks, so numbers stay right."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding or detect_encoding(path)
        with open_text(path, self.encoding) as file:
            start = io.StringIO(file.read(START_CHARACTERS).lstrip("\ufeff"))
        lines = list(map(_tidied, itertools.islice(start, START_LINES)))
        self.first, self.last = self._inside_fence(lines)
        self.start = ["\n"] * self.first + lines[self.first : self.last]  # to tell the format by

    def __iter__(self) -> Iterator[str]:
        return self._lines(limited=True)

    def whole(self) -> str:
        return "".join(self._lines(limited=False))

    def first_line(self) -> str:
        return next((line.strip() for line in self.start if line.strip()), "")

    def _lines(self, limited: bool) -> Iterator[str]:
        lines = map(_tidied, read_lines(self.path, self.encoding, limited))
        return itertools.chain(["\n"] * self.first, itertools.islice(lines, self.first, self.last))

    def _inside_fence(self, start: list[str]) -> tuple[int, int | None]:
        """A fence may follow a line that ends in a colon, and a remark may follow the fence."""
        filled = (x for x in enumerate(start) if x[1].strip())
        first, line = next(filled, (0, ""))
        if has_remark := line.rstrip().endswith(":"):
            first, line = next(filled, (0, ""))
        if not _FENCE.fullmatch(line):
            return 0, None
        lines = enumerate(read_lines(self.path, self.encoding))
        end = deque((pair for pair in lines if pair[1].strip()), maxlen=3)
        last = max((number for number, line in end if _FENCE.fullmatch(line)), default=first)
        if last <= first:
            return 0, None
        if has_remark or last < end[-1][0]:
            log.warning(f"{self.path}: only lines {first + 2} to {last}, in the fence, are read.")
        return first + 1, last
