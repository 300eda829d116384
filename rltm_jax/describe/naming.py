"""A topic's default name: the phrase of its own texts that is nearest to them all in meaning."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from rltm_jax.clustering.membership import sum_by
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.withholding import LEAST_TEXTS
from rltm_jax.text.name_phrases import LIGHT, MAX_TOKENS, Phrase, PhraseFinder
from rltm_jax.text.weighting import unit_rows, unit_sparse_rows
from rltm_jax.text.words import count_words

SAMPLE_TEXTS, SAMPLE_CHARACTERS = 120, 300  # of a topic
# These were tuned on the corpora of the benchmarks, and by reading the names that they gave.
RIDGE, ROUNDS = 0.5, 8  # of the words' vectors
RIVAL = 0.4  # the weight of a name's cosine to the nearest other topic, against that to its own
SHARE, WHOLENESS, AS_NOUN = 0.03, 0.03, 0.08  # the weights of their logarithms
LEADING = 0.12  # the prize for being the topic's first term
WHOLE_PHRASE, COMMON = 0.05, 0.15  # and for several words, if this share of the texts have them
KNOWN_PHRASE = 0.1, 0.5, 0.4  # the share, wholeness and use as a noun of a term of several words
JOINING = 0.16  # the price of a second phrase
NESTING = 0.15  # and of a name that has all the words of another, or only some of them
SHORTLIST = 12  # phrases that may be joined
SAME_ROOT = 5  # letters
OPTIONS = 40  # names that are tried beside the other topics'
SHARPNESS, SORTING = 15.0, 2.0  # of a text's choice among the names, and that choice's weight
CONJUNCTIONS = {"en": "and", "de": "und", "es": "y", "fr": "et", "it": "e", "nl": "en", "pt": "e"}
Name = Sequence[Phrase]


class Option(NamedTuple):
    merit: float
    name: Name
    vector: np.ndarray


def name_topics(model: FittedModel, assignment: Assignment, which: Collection[int]) -> FittedModel:
    """These topics get a new default name, and take it unless a user has named them."""
    topics = list(model.topics)
    taken = [topic.name for k, topic in enumerate(topics) if k not in which]
    spare = {k: topics[k].words for k in sorted(which)}
    for k, default in choose_names(model, assignment, spare, taken).items():
        name = topics[k].name if topics[k].is_renamed else default
        topics[k] = dataclasses.replace(topics[k], name=name, default_name=default)
    return model.replace(topics=topics)


def choose_names(
    model: FittedModel,
    assignment: Assignment,
    top_words: Mapping[int, Sequence[str]],
    taken: Iterable[str] = (),
) -> dict[int, str]:
    """For the topics of `top_words`, which serve where texts give no phrase. No two are alike."""
    assert assignment.texts is not None
    if not top_words:
        return {}
    topics = assignment.main_topics
    texts = assignment.texts
    members = (np.flatnonzero(topics == k) for k in range(assignment.proportions.shape[1]))
    samples = [rows[:: 1 + len(rows) // SAMPLE_TEXTS] for rows in members]
    finder = PhraseFinder(model.preprocessing, filter(None, model.shown_vocabulary))

    def phrases_of(k: int) -> list[Phrase]:
        sample = [texts[row][: 15 * SAMPLE_CHARACTERS] for row in samples[k].tolist()]
        openings = (text[:SAMPLE_CHARACTERS] for text in model.preprocessing.cleaned(sample))
        different = dict.fromkeys(openings)
        found = finder.find(different)
        if not model.keeps_text:
            found = [x for x in found if round(x.share * len(different)) >= LEAST_TEXTS]
        found = [x for x in found if not (model.banned and model.says_banned(x.text))]
        known = {x.words for x in found}
        terms = [term for term in top_words[k][:SHORTLIST] if term not in LIGHT] or top_words[k][:1]
        spare = (Phrase(x, finder.words(x), *(KNOWN_PHRASE if " " in x else ())) for x in terms)
        return found + [x for x in spare if x.words not in known]

    def leads_of(k: int) -> np.ndarray:
        """1 for the first top term, and a half for the second.

        A longer phrase that holds a term gets the part of that which its own uses make up.
        """
        leads = np.zeros(len(phrases[k]))
        shares = np.array([phrase.share for phrase in phrases[k]]) + 1e-6
        for rank, term in enumerate(map(finder.words, top_words[k][:SHORTLIST]), 1):
            uses = shares * [set(term) <= set(phrase.words) for phrase in phrases[k]]
            leads = np.maximum(leads, uses / uses.max(initial=1e-6) / rank)
        return leads

    phrases = {k: phrases_of(k) for k in top_words}
    rows = np.sort(np.concatenate(samples))
    listed = [phrase.text for some in phrases.values() for phrase in some]
    vectors, points = _meanings(model, assignment, rows, listed)
    centres = unit_rows(sum_by(topics[rows], points, len(samples)))
    ends = np.cumsum([len(some) for some in phrases.values()])
    options = {
        k: _options(some, own, leads_of(k), centres, k)
        for (k, some), own in zip(phrases.items(), np.split(vectors, ends[:-1]), strict=True)
    }
    used = {name: set(finder.words(name.lower().replace(",", ""))) for name in taken}
    language = model.preprocessing.language
    conjunction = f" {CONJUNCTIONS[language]} " if language in CONJUNCTIONS else ", "
    return _choose(options, points, topics[rows], used, conjunction)


def _choose(
    options: Mapping[int, list[Option]],
    points: np.ndarray,
    topics: np.ndarray,
    taken: Mapping[str, set[str]],
    conjunction: str,
) -> dict[int, str]:
    """Each topic in turn takes the name under which most texts lie nearest to their own."""
    chosen: dict[int, tuple[str, set[str]]] = {}
    odds = np.zeros((max([topics.max(), *options]) + 1, len(points)), np.float32)
    for k, some in options.items():
        if some:
            odds[k] = np.exp(SHARPNESS * (points @ some[0].vector))
    weights = 1 / np.bincount(topics)[topics]
    for k in [*options] * 2:
        chosen.pop(k, None)
        used = {**taken, **dict(chosen.values())}
        some = options[k]
        numbered = (f"No words {number}".removesuffix(" 1") for number in itertools.count(1))
        chosen[k] = next(name for name in numbered if name not in used), set()
        if not some:
            continue
        odds[k] = 0
        tried = np.exp(SHARPNESS * (np.array([x.vector for x in some]) @ points.T))
        right = np.where(topics == k, tried, odds[topics, np.arange(len(points))])
        gains = right / (odds.sum(0) + tried) @ weights
        merits = np.array([x.merit for x in some]) + SORTING * gains
        best = -np.inf
        for option, merit, own in zip(some, merits, tried, strict=True):
            name = _spell(option.name, conjunction)
            words = {word for phrase in option.name for word in phrase.words}
            if merit > best and name not in used:
                merit -= NESTING * any(x and (words <= x or x <= words) for x in used.values())
                if merit > best:
                    best = merit
                    chosen[k] = name, words
                    odds[k] = own
    return {k: chosen[k][0] for k in options}


def _meanings(
    model: FittedModel, assignment: Assignment, rows: np.ndarray, phrases: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each phrase's vector, and each of these texts'. Naming needs no encoder.

    A word's vector is what it adds to the embeddings of its texts, by ridge regression.
    """
    assert assignment.documents is not None
    counts, targets = assignment.documents.take(rows)
    targets = assignment.proportions[rows] if targets is None else unit_rows(targets)
    targets = (targets - targets.mean(0)).astype(np.float32)
    in_phrases = count_words(phrases or [""], model.preprocessing, model.vocabulary)[0].sign()
    words = np.unique(in_phrases.indices)
    inputs = sparse.csr_array(unit_sparse_rows(counts.sign())[:, words], dtype=np.float32)
    shape = len(words), targets.shape[1]
    scales = (inputs * inputs).sum(0)[:, None] + RIDGE

    def operator(apply: Callable[[np.ndarray], np.ndarray]) -> linalg.LinearOperator:
        size = shape[0] * shape[1]
        return linalg.LinearOperator((size, size), lambda x: apply(x.reshape(shape)), dtype="f")

    system = operator(lambda x: inputs.T @ (inputs @ x) + RIDGE * x)
    moments = (inputs.T @ targets).ravel()
    solved = linalg.cg(system, moments, maxiter=ROUNDS, M=operator(lambda x: x / scales))[0]
    return in_phrases[:, words] @ solved.reshape(shape), unit_rows(targets)


def _options(
    phrases: Sequence[Phrase], vectors: np.ndarray, leads: np.ndarray, centres: np.ndarray, k: int
) -> list[Option]:
    """Each phrase alone, and two of the best together; the best first."""
    if not phrases:
        return []
    shares, wholeness, as_noun, is_negated = np.array([phrase[2:] for phrase in phrases]).T
    forms = SHARE * np.log(shares + 0.01) + WHOLENESS * np.log(wholeness + 0.01)
    forms += LEADING * leads
    # A verb reads well with its object or its negation, and badly alone or in a pair.
    unlike_noun = AS_NOUN * np.log((as_noun + 0.03) / (as_noun.max() + 0.03))
    listed = np.where(is_negated, -np.inf, forms + unlike_noun)
    is_whole = [" " in phrase.text for phrase in phrases]
    prizes = WHOLE_PHRASE * np.minimum(shares / COMMON, 1)
    forms += np.where(is_whole, prizes + unlike_noun * (1 - is_negated) / 3, unlike_noun)

    def nearness(places: np.ndarray) -> np.ndarray:
        cosines = unit_rows(vectors[places].sum(1)) @ centres.T
        return cosines[:, k] - RIVAL * np.delete(cosines, k, 1).max(1, initial=0)

    def can_join(choice: tuple[int, ...]) -> bool:
        roots = [word[:SAME_ROOT] for i in choice for word in phrases[i].words]
        n_tokens = sum(len(phrases[i].text.split()) for i in choice)
        return len(set(roots)) == len(roots) and n_tokens < MAX_TOKENS

    alone = nearness(np.arange(len(phrases))[:, None])
    found: list = [(merit, [i]) for i, merit in enumerate(alone + forms)]
    best = np.argsort(-alone - listed, kind="stable")[:SHORTLIST].tolist()
    pairs = np.array([x for x in itertools.combinations(best, 2) if can_join(x)])
    if len(pairs):
        found += zip(nearness(pairs) + listed[pairs].min(1) - JOINING, pairs, strict=True)
    return [
        Option(merit, [phrases[i] for i in some], unit_rows(vectors[some].sum(0)))
        for merit, some in sorted(found, key=lambda pair: -pair[0])[:OPTIONS]
        if np.isfinite(merit)
    ]


def _spell(name: Name, conjunction: str) -> str:
    text = conjunction.join(phrase.text for phrase in name)
    is_plain = text.split(" ")[0].islower() and not text.startswith("ı")  # not so iPhone
    return text[0].upper() + text[1:] if is_plain else text
