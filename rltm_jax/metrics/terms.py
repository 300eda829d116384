"""Finding topics' terms in reference texts: words, phrases, and spellings such as c++."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rltm_jax.scores.windows import Reference, Spelling, find_terms
from rltm_jax.text.preprocessing import Preprocessing
from rltm_jax.text.words import word_sequences

_SIGNS = {"+": "plus", "#": "sharp"}
_SIGNED = re.compile(r"(?<![\w+#])[^\W\d_]+(?:\+\+?|#)(?![\w+#])")


class _Respelled(Sequence):
    """Texts that are changed as they are read, since they may not fit in memory."""

    def __init__(self, texts: Sequence[str], change: Callable[[str], str]) -> None:
        self.texts, self.change = texts, change

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: Any) -> Any:
        found = self.texts[index]
        return list(map(self.change, found)) if isinstance(index, slice) else self.change(found)


def match_terms(
    sets: Sequence[Sequence[str]], texts: Sequence[str], preprocessing: Preprocessing
) -> tuple[list[dict[str, str]], Reference]:
    """For each set of terms, the entry in the reference's vocabulary that stands for each."""
    protect = _protector({term for terms in sets for term in terms})
    as_written, stemmed = _spellers(preprocessing, protect)
    options = [{term: (as_written(term), stemmed(term)) for term in terms} for terms in sets]
    spellings = (x for terms in options for pair in terms.values() for ways in pair for x in ways)
    tokens = list(dict.fromkeys(token for spelling in spellings for token in spelling))
    words, lengths = word_sequences(_Respelled(texts, protect), preprocessing, tokens)
    counts = np.bincount(words + 1, minlength=len(tokens) + 1)[1:]
    present = {token for token, count in zip(tokens, counts, strict=True) if count}

    def occurs(ways: list[Spelling]) -> bool:
        return any(present.issuperset(spelling) for spelling in ways)

    entries: dict[str, list[Spelling]] = {}
    names: list[dict[str, str]] = []
    for terms in options:
        # Stemming a stem can break it, so a set that is found better as it stands is left so.
        gains = [occurs(stems) - occurs(plain) for plain, stems in terms.values()]
        needs_stemming = gains.count(1) >= max(gains.count(-1), 1)
        names.append({})
        for (term, (plain, stems)), gain in zip(terms.items(), gains, strict=True):
            ways = stems if needs_stemming and gain >= 0 else plain
            name = " ".join(ways[0]) if ways else f"({term})"
            names[-1][term] = name
            entries[name] = list(dict.fromkeys([*entries.get(name, ()), *ways]))
    return names, find_terms(words, lengths, tokens, entries)


def _protector(terms: set[str]) -> Callable[[str], str]:
    """Spells out the signs of these terms' words, which the tokeniser would drop: c++ is not c."""
    signed = {word for term in terms for word in _SIGNED.findall(term)}
    if not signed:
        return str

    def spell_out(match: re.Match) -> str:
        if match[0].lower() not in signed:
            return match[0]
        return "".join(_SIGNS.get(sign, sign) for sign in match[0]) + "sign"

    return lambda text: _SIGNED.sub(spell_out, text) if "+" in text or "#" in text else text


def _spellers(
    preprocessing: Preprocessing, protect: Callable[[str], str]
) -> tuple[Callable[[str], list[Spelling]], Callable[[str], list[Spelling]]]:
    """Functions from a term to its spellings: with its words as they stand, and as the texts'."""
    space = preprocessing.spacer()
    clean = preprocessing.cleaner()

    def spellings(term: str, word_of: Callable[[str], str]) -> list[Spelling]:
        ways = []
        # gensim and Mallet join a phrase's words with underscores, which the texts may lack.
        for written in (term.replace("_", " "), term):
            tokens = space(protect(written)).split()
            # Without its digits, 5g is not the word g.
            if re.findall(r"\d", "".join(tokens)) == re.findall(r"\d", written):
                ways.append(tuple(word_of(token) for token in tokens if clean(token)))
        if len(term.split()) == 1 and word_of(term):  # a segmenter may cut it otherwise when alone
            ways.append((word_of(term),))
        return list(filter(None, dict.fromkeys(ways)))

    return (lambda term: spellings(term, str)), (lambda term: spellings(term, clean))
