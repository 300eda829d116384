"""Made-up customer feedback on four themes, and corpora counted from it."""

import random

from rltm_jax import load_config
from rltm_jax.corpus import count_corpus

THEMES = (
    ("tent", "stove", "lantern", "rope", "hammock", "compass", "kettle", "rucksack"),
    ("violin", "cello", "flute", "oboe", "trumpet", "harp", "piano", "banjo"),
    ("tulip", "fern", "orchid", "cactus", "ivy", "daisy", "maple", "moss"),
    ("ferry", "tram", "taxi", "coach", "barge", "scooter", "glider", "yacht"),
)
FRAMES = ("My {} and the {} sat by a {} or some {}.", "Is a {} with {} above any {} for the {}?")


def remarks(n=200, seed=0):
    """Row i is on theme i % 4."""
    rng = random.Random(seed)
    return [rng.choice(FRAMES).format(*rng.sample(THEMES[i % 4], 4)) for i in range(n)]


def counted(texts, **settings):
    return count_corpus(texts, load_config(**{"n_topics": 4} | settings))


def terms_by_row(corpus):
    return [{corpus.vocabulary[i] for i in row} for row in corpus.counts.tolil().rows]
