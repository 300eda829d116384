"""The answers that a model has been taught. It loads nothing heavy."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any

# A code is a topic. Once that has been split, it is whichever of these parts suits the text best.
Code = list[int]


def digest_text(text: str) -> str:
    """Copies of a text have the same one, whatever their case and spacing."""
    plain = " ".join(text.casefold().split()).encode("utf-8", "surrogatepass")
    return hashlib.blake2b(plain, digest_size=8).hexdigest()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Answers:
    """Texts are known by their digests."""

    given: dict[str, list[Code]] = dataclasses.field(default_factory=dict)  # the main code first
    texts: dict[str, str] = dataclasses.field(default_factory=dict)  # if the model keeps text
    skipped: list[str] = dataclasses.field(default_factory=list)  # asked, and left blank
    is_codebook: bool = False  # the person's codes have replaced the fitted topics
    weighted: list[Code] = dataclasses.field(default_factory=list)  # the codes of `code_weights`

    def renumber(self, mapping: Sequence[Sequence[int]]) -> "Answers":
        """By each old topic's new numbers. An answer goes when the last of its topics does."""

        def carried(code: Code) -> Code:
            return sorted({k for old in code for k in mapping[old]})

        given = {
            digest: kept
            for digest, codes in self.given.items()
            if (kept := [code for code in map(carried, codes) if code])
        }
        texts = {digest: text for digest, text in self.texts.items() if digest in given}
        return self.replace(given=given, texts=texts, weighted=list(map(carried, self.weighted)))

    def replace(self, **fields: Any) -> "Answers":
        return dataclasses.replace(self, **fields)
