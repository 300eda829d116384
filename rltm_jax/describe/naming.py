"""A topic's default name: the phrase that its texts use for its top words."""

import dataclasses
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.text.words import Preprocessing

# These were chosen by reading the names that they gave.
SAMPLE_TEXTS, SAMPLE_CHARACTERS = 120, 300  # of a topic
MAX_TOKENS = 4
LEADING = 3  # a phrase holds one of this many top terms, and only a better one may join it
LEAST_TEXTS, LEAST_SHARE = 3, 0.04  # that use a phrase
NAME_WORDS, NAME_LENGTH = 3, 40
SAME_ROOT = 5  # letters
# They may mark a topic, but say nothing in a name. Other languages' stop lists hold their like.
LIGHT = frozenset(
    "able ask asked come know like long look make made making many much need needed possible say "  # noqa: SIM905
    "see take tell thing things think tried try trying use used using want wanted way find".split()
)
_CLAUSE = re.compile(r"[^.,;:!?()\[\]\"“”—\n]+")
_TOKEN = re.compile(r"\w(?:[\w'’&-]*\w)?[+#]*")
Phrase = tuple[str, ...]


def name_topics(model: FittedModel, assignment: Assignment, which: Collection[int]) -> FittedModel:
    """These topics get a new default name, and take it unless a user has named them."""
    assert assignment.texts is not None
    topics, main_topics = list(model.topics), assignment.main_topics
    taken = [topic.name for k, topic in enumerate(topics) if k not in which]
    namer = Namer(model.preprocessing, filter(None, model.shown_vocabulary), model.banned, taken)
    for k in sorted(which):
        rows, topic = np.flatnonzero(main_topics == k), topics[k]
        sample = [assignment.texts[row] for row in rows[:: 1 + len(rows) // SAMPLE_TEXTS].tolist()]
        default = namer.name(topic.words, topic.weights, sample)
        name = topic.name if topic.is_renamed else default
        topics[k] = dataclasses.replace(topic, name=name, default_name=default)
    return model.replace(topics=topics)


class Namer:
    """It gives no name twice, and none that is `taken`."""

    def __init__(
        self,
        preprocessing: Preprocessing,
        shown: Iterable[str],
        banned: Iterable[str],
        taken: Iterable[str],
    ) -> None:
        self.preprocessing, self.taken = preprocessing, set(taken)
        self.clean, self.word_of = preprocessing.cleaner(), dict[str, str]()
        shown = list(shown)
        self._look_up(token for term in shown if " " in term for token in term.split())
        self.shown = {word for term in shown for word in self._words(term)} - LIGHT
        self.banned = {f" {entry.lower()} " for entry in banned}

    def _look_up(self, tokens: Iterable[str]) -> None:
        """Fills `word_of`, for many tokens at once since splitting has a cost for each call."""
        if new := list(set(tokens).difference(self.word_of)):
            for token, parts in zip(new, self.preprocessing.tokens_of(new), strict=True):
                words = [self.preprocessing.forms.get(x, x) for x in map(self.clean, parts)]
                self.word_of[token] = " ".join(filter(None, words))

    def _words(self, term: str) -> list[str]:
        if self.preprocessing.stem or " " not in term:
            return [term]
        self._look_up(term.split())
        return [self.word_of[token] for token in term.split() if self.word_of[token]]

    def name(self, terms: Sequence[str], weights: Sequence[float], texts: Sequence[str]) -> str:
        """`terms` are the top ones, and `texts` a sample of the topic's own."""
        if not terms:
            return "No words"
        pairs = sorted(zip(terms, weights, strict=True), key=lambda pair: pair[0] in LIGHT)
        terms, weights = zip(*pairs, strict=True)
        cleaned = self.preprocessing.cleaned([text[: 15 * SAMPLE_CHARACTERS] for text in texts])
        sample = list(dict.fromkeys(text[:SAMPLE_CHARACTERS] for text in cleaned))
        self._look_up(_TOKEN.findall(" ".join(sample)))
        spellings: defaultdict[Phrase, Counter[str]] = defaultdict(Counter)
        for text in sample:
            for words, spelling in dict(self._phrases(text)).items():
                spellings[words][spelling] += 1
        best = self._best(spellings, terms, weights, len(sample))
        parts, covered = ([_usual(spellings[best])], list(best)) if best else ([], [])
        for rank, term in enumerate(terms):
            words, name = tuple(self._words(term)), _joined(parts)
            is_full = len(covered) >= NAME_WORDS or len(name) + len(term) > NAME_LENGTH
            if parts and (is_full or (best and rank >= LEADING - 1)) and name not in self.taken:
                break
            if not any(a[:SAME_ROOT] == b[:SAME_ROOT] for a in words for b in covered):
                written = _usual(spellings[words]) if words in spellings else term
                parts.append(written if written.lower() == term.lower() else term)
                covered += words
        self.taken.add(name := _joined(parts))
        return name

    def _phrases(self, text: str) -> Iterator[tuple[Phrase, str]]:
        """Runs of tokens that begin and end with a word: their words, and how they are written."""
        for clause in _CLAUSE.findall(text):
            tokens = _TOKEN.findall(clause)
            words = [self.word_of[token] for token in tokens]
            for start in (i for i, word in enumerate(words) if word in self.shown):
                for end in range(start, min(start + MAX_TOKENS, len(words))):
                    if words[end] and words[end] not in self.shown:
                        break
                    if words[end]:
                        inside = slice(start, end + 1)
                        yield tuple(filter(None, words[inside])), " ".join(tokens[inside])

    def _best(
        self,
        spellings: dict[Phrase, Counter[str]],
        terms: Sequence[str],
        weights: Sequence[float],
        n_texts: int,
    ) -> Phrase | None:
        pairs = reversed(list(zip(terms, weights, strict=True)))
        relevance = {word: max(weight, 0) for term, weight in pairs for word in self._words(term)}
        leading = set(itertools.chain(*map(self._words, terms[:LEADING])))
        least = max(LEAST_TEXTS, LEAST_SHARE * n_texts)
        scores = {
            words: uses**0.5 * sum(relevance.get(word, 0) for word in words)
            for words, written in spellings.items()
            if len(set(words)) == len(words) > 1 and leading.intersection(words)
            if (uses := max(written.values())) >= least
            if not any(entry in f" {_usual(written).lower()} " for entry in self.banned)
        }
        return max(scores, key=scores.__getitem__, default=None)


def _usual(spellings: Counter[str]) -> str:
    """The commonest wording. It keeps its capitals only if nearly all texts write them."""
    written = spellings.most_common(1)[0][0]
    return written.lower() if spellings[written.lower()] > spellings[written] / 4 else written


def _joined(parts: list[str]) -> str:
    name = ", ".join(parts)
    is_plain = name.split(" ")[0].islower() and not name.startswith("ı")  # not so iPhone
    return name[0].upper() + name[1:] if is_plain else name
