"""Phrases that are terms, such as "new york", and finding given phrases among tokens."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rltm_jax.text.tokens import Block

SAMPLE_TOKENS = 1_500_000  # in which phrases are looked for; by judgement
LEAST_TEXTS, LEAST_SHARE = 5, 1 / 1000  # of the texts that have a phrase; by judgement
# With looser phrases, words that texts share are hidden, and the labelled corpora scored worse.
LEAST_NPMI = 0.55
BOUND = 0.4  # one of a phrase's words stands in it at least this often
# By judgement: a phrase with the same neighbours more often than FIXED is a piece of a longer one,
# and a compound may be written with a space up to SPACED times as often as with its hyphen.
FIXED, SPACED = 0.8, 5
LINKS = {"of", "de", "del", "di", "da", "do", "du"}  # as in "bank of america"


def sequence_keys(numbers: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    keys = np.zeros(len(places), np.uint64)
    for shift in range(length):
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + numbers[places + shift].astype(np.uint64)
    return keys


def _joined_for(is_joined: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    places = places[places + length <= len(is_joined)]
    for shift in range(1, length):
        places = places[is_joined[places + shift]]
    return places


class SequenceFinder:
    """Finds given sequences of numbers."""

    def __init__(self, phrases: Sequence[Sequence[int] | np.ndarray]) -> None:
        self.by_length = []
        for length in sorted(set(map(len, phrases)), reverse=True):
            which = np.array([n for n, phrase in enumerate(phrases) if len(phrase) == length])
            wanted = np.array([phrases[n] for n in which])
            keys = sequence_keys(wanted.ravel(), np.arange(len(which)) * length, length)
            order = np.argsort(keys)
            self.by_length.append((length, keys[order], which[order]))
        # Which words start a phrase, and which come second. Larger numbers read the last entry.
        pairs = np.array([phrase[:2] for phrase in phrases], int).reshape(-1, 2)
        self.is_first, self.is_second = np.zeros((2, pairs.max(initial=0) + 2), bool)
        self.is_first[pairs[:, 0]] = self.is_second[pairs[:, 1]] = True

    def __call__(
        self, numbers: np.ndarray, is_joined: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
        """For each length, longest first: where phrases start, which they are, and the length."""
        if not self.by_length:
            return
        likely = np.flatnonzero(self.is_first.take(numbers[:-1], mode="clip"))
        likely = likely[self.is_second.take(numbers[likely + 1], mode="clip")]
        for length, keys, which in self.by_length:
            places = _joined_for(is_joined, likely, length)
            found = sequence_keys(numbers, places, length)
            nearest = np.minimum(np.searchsorted(keys, found), len(keys) - 1)
            is_match = keys[nearest] == found
            yield places[is_match], which[nearest[is_match]], length


def find_phrases(
    sample: Block,
    numbers: np.ndarray,
    is_kept: np.ndarray,
    spellings: Sequence[str],
    forms: Mapping[str, str],
) -> dict[str, str]:
    """Each phrase of two or three words, by its words' forms, with its commonest spelling.

    `numbers` are those of the tokens' forms, and `spellings` go by the sample's own numbers.
    """
    text_of = np.repeat(np.arange(len(sample.edges) - 1), np.diff(sample.edges))
    least = max(LEAST_TEXTS, LEAST_SHARE * (len(sample.edges) - 1))
    totals = np.bincount(numbers)
    # 5G and CO2 are terms by themselves, and would be lost from sight inside a phrase.
    is_plain = np.array([s.isalpha() or not s.isascii() for s in spellings], bool)
    is_part = is_kept & is_plain[sample.numbers] & (totals[numbers] >= least)
    is_link = np.fromiter(map(LINKS.__contains__, spellings), bool)[sample.numbers]
    # A neighbour's number, or −1 for punctuation.
    before = np.where(sample.is_joined, np.roll(numbers, 1), -1)
    after = np.roll(np.where(sample.is_joined, numbers, -1), -1)
    is_word = np.append(np.bincount(numbers, is_kept) > 0, False)

    phrases = {}
    for length in (2, 3):
        places = _joined_for(sample.is_joined, np.flatnonzero(is_part), length)
        places = places[is_part[places + length - 1] & (is_part | is_link)[places + 1]]
        keys = sequence_keys(numbers, places, length)
        order = np.argsort(keys, kind="stable")
        _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        starts = starts[counts >= least]
        counts = counts[counts >= least]
        firsts = places[order[starts]]
        ends = totals[numbers[np.stack([firsts, firsts + length - 1])]]
        npmi = np.log(counts / ends.prod(0) * len(numbers)) / np.log((len(numbers) + 1) / counts)
        is_close = (npmi >= LEAST_NPMI) & (counts >= BOUND * ends.min(0))
        for start, count in zip(starts[is_close], counts[is_close], strict=True):
            found = places[order[start : start + count]]
            found = found[np.diff(text_of[found], prepend=-1) > 0]  # once a text
            left = before[found]
            right = after[found + length - 1]
            if len(found) >= least and _stands_alone(left, right, is_word):
                written = sample.numbers[found[:200, None] + np.arange(length)].tolist()
                spelled = Counter(tuple(spellings[n] for n in some) for some in written)
                words = spelled.most_common(1)[0][0]
                phrases[" ".join(forms.get(word, word) for word in words)] = " ".join(words)
    return phrases


def spaced_compounds(
    sample: Block,
    numbers: np.ndarray,
    is_kept: np.ndarray,
    number_of: Mapping[str, int],
    forms: Mapping[str, str],
) -> dict[str, str]:
    """ "top up" is counted as top-up, where people often write that."""
    totals = np.bincount(numbers, is_kept, len(number_of))
    terms = list(number_of)
    compounds = {}
    for number in np.flatnonzero(totals >= LEAST_TEXTS).tolist():
        parts = tuple(forms.get(part, part) for part in terms[number].split("-"))
        if len(parts) > 1 and all(part in number_of for part in parts):
            compounds[parts] = number
    wanted = [[number_of[part] for part in x] for x in compounds]
    spaced = np.zeros(len(compounds))
    for _, which, _ in SequenceFinder(wanted)(numbers, sample.is_joined):
        spaced += np.bincount(which, minlength=len(spaced))
    pairs = zip(compounds.items(), spaced, strict=True)
    return {
        " ".join(x): terms[number] for (x, number), n in pairs if 0 < n < SPACED * totals[number]
    }


def _stands_alone(left: np.ndarray, right: np.ndarray, is_word: np.ndarray) -> bool:
    def is_fixed(neighbours: np.ndarray) -> bool:
        return np.unique(neighbours, return_counts=True)[1].max(initial=0) > FIXED * len(left)

    both = left.astype(np.int64) << 32 | (right + 1)
    return not any(map(is_fixed, (both, left[is_word[left]], right[is_word[right]])))


def sample_of(blocks: Sequence[Block]) -> Block:
    """The first texts of every block, in proportion."""
    share = min(SAMPLE_TOKENS / max(sum(len(block.numbers) for block in blocks), 1), 1)
    numbers, is_joined = [], []
    lengths = [np.zeros(1, int)]
    for block in blocks:
        end = int(share * len(block.numbers))
        numbers.append(block.numbers[:end])
        is_joined.append(block.is_joined[:end])
        lengths.append(np.diff(block.edges[block.edges < end], append=end))
    return Block(
        np.concatenate(numbers), np.concatenate(is_joined), np.concatenate(lengths).cumsum()
    )
