"""The phrases of some texts that could stand alone as a name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from rltm_jax.text.preprocessing import Preprocessing

# These were chosen by reading the names that they gave.
MAX_TOKENS = 5
LEAST_TEXTS, LEAST_SHARE = 3, 0.03  # that use a phrase
EDGE = 0.3  # added to the shares of its uses that open and close a run of words
UNSURE = 0.3  # what a use counts that may or may not be as a noun
BOUND = 0.6  # a phrase that has the same word beside it this often is part of a longer one
# They may mark a topic, but say nothing of its subject. Other languages' stop lists have them.
LIGHT = frozenset(
    "able ask asked come far keep keeps know like long look make made makes making many much "  # noqa: SIM905
    "need needed needs possible said say see seem seems take takes tell thing things think tried "
    "try trying use used using want wanted way find".split()
)
BEFORE_NOUNS = frozenset(
    "a an the my your our their his her its any some no of for in on with from about by at".split()  # noqa: SIM905
)
PARTICLES = ("up", "off", "out")  # stop words that a verb is not whole without
NEGATIONS = {
    "en": r"not|no|never|cannot|unable|\w+n['’]t|(?:do|does|did|is|was|ca|wo)nt",
    "de": r"nicht|nie|kein\w{0,2}",
    "es": r"no|nunca|sin",
    "fr": r"pas|jamais|aucune?",
    "it": r"non|mai",
    "nl": r"niet|nooit|geen",
    "pt": r"não|nunca|sem",
    "ru": r"не|нет",
}
NEGATION_REACH = 3  # tokens after it
_CLAUSE = re.compile(r"(?:[^.,;:!?()\[\]\"“”—\n<>|/\\=*]|(?<=\w)\.(?=\w\b))+")
_TOKEN = re.compile(r"\w(?:[\w'’&.-]*\w)?[+#]*")
Words = tuple[str, ...]


class Phrase(NamedTuple):
    text: str  # as it is most often written
    words: Words  # as they are counted
    share: float = 0.0  # of the texts that have it
    wholeness: float = 0.0  # 0 to 1: how often no other word clings to it
    as_noun: float = 0.0  # 0 to 1: how often it ends a noun phrase or a proper name
    is_negated: bool = False  # in most of its uses, and so in its text


class _Uses:
    def __init__(self) -> None:
        self.texts = set[int]()
        self.spellings = Counter[str]()
        self.negated = Counter[str]()  # spellings, from any negation before them
        self.neighbours = Counter[tuple]()
        self.n_openings = self.n_closings = 0
        self.n_nouns = 0.0

    @property
    def bound(self) -> float:
        return max(self.neighbours.values(), default=0) / self.spellings.total()

    def phrase(self, words: Words, n_texts: int) -> Phrase:
        n_uses = self.spellings.total()
        text = _usual(self.spellings)
        edges = (EDGE + self.n_openings / n_uses) * (EDGE + self.n_closings / n_uses)
        wholeness = (1 - self.bound) * edges / (1 + EDGE) ** 2
        wholeness *= min(max(self.spellings.values()) / LEAST_TEXTS, 1) ** 2
        is_plain = len(text.split()) == len(words) + text.split().count("of")
        has_object = not BEFORE_NOUNS.isdisjoint(text.split()[-2:-1])  # "verify my identity"
        as_noun = self.n_nouns / n_uses if is_plain else UNSURE * has_object
        is_negated = 2 * self.negated.total() > n_uses
        if is_negated:
            text = _usual(self.negated)
        return Phrase(text, words, len(self.texts) / n_texts, wholeness, as_noun, is_negated)


class PhraseFinder:
    def __init__(self, preprocessing: Preprocessing, shown: Iterable[str]) -> None:
        self.preprocessing = preprocessing
        self.clean = preprocessing.cleaner()
        self.word_of = dict[str, str]()
        shown = list(shown)
        self.particles = PARTICLES if preprocessing.language == "en" else ()
        codes = preprocessing.language.split(",")
        negations = "|".join(NEGATIONS[code] for code in codes if code in NEGATIONS)
        self.is_negation = re.compile(negations, re.IGNORECASE).fullmatch
        self._look_up(token for term in shown if " " in term for token in term.split())
        self.shown = {word for term in shown for word in self.words(term)}

    def _look_up(self, tokens: Iterable[str]) -> None:
        """Fills `word_of`, for many tokens at once since splitting has a cost for each call."""
        if new := list(set(tokens).difference(self.word_of)):
            for token, parts in zip(new, self.preprocessing.tokens_of(new), strict=True):
                words = [self.preprocessing.forms.get(x, x) for x in map(self.clean, parts)]
                self.word_of[token] = " ".join(filter(None, words))

    def words(self, term: str) -> Words:
        if self.preprocessing.stem or " " not in term:
            return (term,)
        self._look_up(term.split())
        return tuple(self.word_of[token] for token in term.split() if self.word_of[token])

    def find(self, texts: Collection[str]) -> list[Phrase]:
        """Runs of tokens that begin and end with a word, and that several of the texts use."""
        clauses = [
            (number, _without_headline_case(_TOKEN.findall(clause)))
            for number, text in enumerate(texts)
            for clause in _CLAUSE.findall(text)
        ]
        self._look_up(token for _, tokens in clauses for token in tokens)
        counts = Counter(self.word_of[token] for _, tokens in clauses for token in tokens)
        least = max(min(LEAST_TEXTS, len(texts)), LEAST_SHARE * len(texts))
        usable = {word for word in self.shown.intersection(counts) if counts[word] >= least}
        usable.update(self.particles)
        found = defaultdict[Words, _Uses](_Uses)
        for number, tokens in clauses:
            self._note(found, usable, number, tokens)
        return [
            uses.phrase(words, len(texts))
            for words, uses in found.items()
            if len(uses.texts) >= least and len(set(words)) == len(words)
            if uses.bound <= BOUND or not words[1:]
            if words[-1] not in LIGHT and (words[0] not in LIGHT or _is_bound(words, found))
        ]

    def _note(
        self, found: defaultdict[Words, _Uses], usable: set[str], number: int, tokens: Sequence[str]
    ) -> None:
        words = [*(self.word_of[token] for token in tokens), ""]  # which is also before the first
        for place, token in enumerate(tokens):
            words[place] = token if token in self.particles and words[place - 1] else words[place]
        negations = [place for place, token in enumerate(tokens) if self.is_negation(token)]
        opening = 0
        for start in range(len(tokens)):
            opening = opening if words[start - 1] else start  # of this run of words
            is_noun = opening > 0 and tokens[opening - 1].lower() in BEFORE_NOUNS
            for end in range(start, min(start + MAX_TOKENS, len(tokens))):
                if words[end] not in usable or words[start] in self.particles:
                    if words[end] or end == start:
                        break
                    continue
                uses = found[tuple(filter(None, words[start : end + 1]))]
                uses.texts.add(number)
                uses.spellings[" ".join(tokens[start : end + 1])] += 1
                if near := [x for x in negations if start - NEGATION_REACH <= x < end]:
                    # A rare word on the way may be one writer's own, such as a name.
                    between = range(near[-1] + 1, start)
                    left_out = {x for x in between if words[x] and words[x] not in usable}
                    span = range(min(near[-1], start), end + 1)
                    uses.negated[" ".join(tokens[x] for x in span if x not in left_out)] += 1
                uses.n_openings += not words[start - 1]
                uses.n_closings += not words[end + 1]
                is_name = end > 0 and tokens[end][0].isupper()
                # Before another word it may be an adjective, or the subject of that verb.
                uses.n_nouns += is_name or is_noun * (UNSURE if words[end + 1] else 1)
                for side in (("before", words[start - 1]), ("after", words[end + 1])):
                    if side[1]:
                        uses.neighbours[side] += 1


def _is_bound(words: Words, found: dict[Words, _Uses]) -> bool:
    """Whether the first word belongs to the rest, as in "long term care"."""
    rest = found.get(words[1:])
    return bool(rest and rest.neighbours["before", words[0]] > BOUND * rest.spellings.total())


def _without_headline_case(tokens: list[str]) -> list[str]:
    """Capitals on nearly every word mark no names. Among small letters, an acronym keeps them."""
    if len(tokens) < 4 or sum(token.islower() for token in tokens) > len(tokens) / 5:
        return tokens
    has_small = not "".join(tokens).isupper()
    return [x if has_small and not x.istitle() else x.lower() for x in tokens]


def _usual(spellings: Counter[str]) -> str:
    """The commonest wording. It keeps its capitals only if nearly all texts write them."""
    written = spellings.most_common(1)[0][0]
    return written.lower() if spellings[written.lower()] > spellings[written] / 4 else written
