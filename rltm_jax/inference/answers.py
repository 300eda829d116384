"""The codes that a person has given, to teach a model or to audit it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from rltm_jax.disk.json_files import checksum
from rltm_jax.inference.assignment import Assignment

# A code is a topic. Once that has been split, it is whichever of these parts suits the text best.
Code = list[int]


def digest_population(found: Assignment) -> str:
    """It tells one collection of texts from another, in any order."""
    return checksum({digest: len(rows) for digest, rows in found.copies.items()})[:16]


class CodedSample(NamedTuple):
    """A random sample of distinct texts, by their digests."""

    population: str  # of the texts that it was drawn from
    codes: dict[str, list[int | str]]  # topics, or names that no topic has; empty for a blank
    chances: dict[str, float]  # of being drawn

    def is_from(self, found: Assignment) -> bool:
        return self.population == digest_population(found)

    def renumber(self, numbers: Sequence[int]) -> "CodedSample":
        def carried(codes: list[int | str]) -> list[int | str]:
            return list(dict.fromkeys(x if isinstance(x, str) else numbers[x] for x in codes))

        return self._replace(codes={digest: carried(x) for digest, x in self.codes.items()})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Answers:
    """Texts are known by their digests."""

    given: dict[str, list[Code]] = dataclasses.field(default_factory=dict)  # the main code first
    texts: dict[str, str] = dataclasses.field(default_factory=dict)  # if the model keeps text
    skipped: list[str] = dataclasses.field(default_factory=list)  # asked, and left blank
    is_codebook: bool = False  # the person's codes have replaced the fitted topics
    weighted: list[Code] = dataclasses.field(default_factory=list)  # the codes of `code_weights`
    sample: CodedSample | None = None

    def renumber(self, mapping: Sequence[Sequence[int]]) -> "Answers":
        """By each old topic's new numbers. An answer goes when the last of its topics does.

        An audit's sample goes unless each topic becomes just one, since it must stay whole.
        """

        def carried(code: Code) -> Code:
            return sorted({k for old in code for k in mapping[old]})

        given = {}
        for digest, codes in self.given.items():
            if kept := [code for code in map(carried, codes) if code]:
                given[digest] = kept
        sample = None
        if self.sample and all(len(new) == 1 for new in mapping):
            sample = self.sample.renumber([new[0] for new in mapping])
        texts = {digest: text for digest, text in self.texts.items() if digest in given}
        weighted = [carried(code) for code in self.weighted]
        return self.replace(given=given, texts=texts, weighted=weighted, sample=sample)

    def replace(self, **fields: Any) -> "Answers":
        return dataclasses.replace(self, **fields)


def inclusion_chances(copies: np.ndarray, n_drawn: int) -> np.ndarray:
    """Of each distinct text, when rows are drawn until `n_drawn` distinct texts have come."""
    if n_drawn >= len(copies):
        return np.ones(len(copies))
    sizes, n_texts = np.unique(copies, return_counts=True)
    part = scipy.optimize.brentq(lambda x: n_texts @ (1 - (1 - x) ** sizes) - n_drawn, 0, 1)
    return 1 - (1 - part) ** copies


def sampling_chances(answers: Answers, found: Assignment, n_drawn: int) -> dict[str, float]:
    """For each distinct text that the model was not taught, since a sample is drawn from those."""
    copies = {x: len(rows) for x, rows in found.copies.items() if x not in answers.given}
    chances = inclusion_chances(np.array(list(copies.values())), n_drawn)
    return dict(zip(copies, chances.tolist(), strict=True))


class AuditedCodes(NamedTuple):
    rows: np.ndarray  # that a person has coded, with their copies
    codes: np.ndarray  # [those rows, topics]: 1 for the person's main code
    chances: np.ndarray  # of being coded, for every row; 1 for a text that was taught


def audited_codes(answers: Answers, found: Assignment) -> AuditedCodes | None:
    """None if no audit is of these texts. Those that were left blank count as missing at random."""
    sample = answers.sample
    if sample is None or found.texts is None or not sample.is_from(found):
        return None
    copies = found.copies
    coded = {digest: codes[0] for digest, codes in sample.codes.items() if codes}
    chances = np.ones(len(found.proportions))
    for digest, chance in sampling_chances(answers, found, len(sample.codes)).items():
        chances[copies[digest]] = chance * len(coded) / len(sample.codes)
    main_codes = {row: code for digest, code in coded.items() for row in copies[digest]}
    main_codes |= {row: topics[0] for row, topics in found.answered.items()}
    rows = sorted(main_codes)
    topics = range(found.proportions.shape[1])
    codes = np.array([[main_codes[row] == k for k in topics] for row in rows], float)
    return AuditedCodes(np.array(rows), codes, chances)
