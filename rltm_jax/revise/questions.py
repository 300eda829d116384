"""Which texts to ask a person about. docs/teaching.md describes the choice."""

import heapq
import zlib
from numbers import Integral

import jax
import numpy as np
from jax import Array
from scipy import special

from rltm_jax.clustering.blocks import dot_rows, normalise, pad_rows, padded_size
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.revise.pool import Census, Pool
from rltm_jax.revise.reward_model import MOST_ANSWERS, estimate_answers

# These were tuned on the corpora of docs/teaching.md.
CANDIDATES, FIRST_CANDIDATES = 1024, 4096  # the most doubtful texts; and of any, while all are
LEAST_ANSWERS = 20  # with fewer, every text is equally in doubt
SHARPNESS = 8.0  # logits for the whole range of an estimated answer
POWER = 2  # of the neighbourhoods' cosine in the likeness of two texts


def require_count(n: object) -> None:
    if not isinstance(n, Integral) or int(n) < 1:
        raise InputError(f"The number of questions cannot be {n!r}. Ask for 1 or more.")


def choose_questions(
    model: FittedModel, found: Assignment, census: Census, n: int, is_random: bool
) -> list[int]:
    """Rows of different texts: n of them, or as many as are left."""
    require_count(n)
    if is_random:
        return _random_questions(model, census, n)
    return best_questions(model, found, census, n)


def _random_questions(model: FittedModel, census: Census, n: int) -> list[int]:
    """Rows in random order until there are n different texts, none of which has an answer."""
    texts = [rows for digest, rows in census.rows.items() if digest not in model.answers.given]
    seed = zlib.crc32("".join([*census.rows, *model.answers.given]).encode())
    # A text's first copy comes after an exponential wait, which more copies shorten.
    waits = np.random.default_rng(seed).exponential(size=len(texts)) / list(map(len, texts))
    return [texts[place][0] for place in np.argsort(waits)[:n]]


def best_questions(model: FittedModel, found: Assignment, census: Census, n: int) -> list[int]:
    """The rows that best stand for the doubtful texts. Asking for more only adds to the end."""
    model.require_embeddings("Choosing questions")
    asked = {*model.answers.given, *model.answers.skipped}
    unasked = [digest for digest in census.shuffled if digest not in asked]
    if not unasked:
        return []
    pool = census.pool([*model.answers.given, *unasked[: max(n, CANDIDATES)]])
    copies = [census.rows[digest] for digest in pool.digests]
    rows, known = np.array([some[0] for some in copies]), pool.places(asked)
    answered = pool.places(model.answers.given)
    is_first = len(answered) < LEAST_ANSWERS
    doubt = np.ones(len(rows)) if is_first else _doubt(pool, found.proportions[rows], answered)
    stakes = doubt * list(map(len, copies)) + 1e-9
    stakes[known] = 0
    order = np.argsort(-stakes, kind="stable")[: len(rows) - len(known)]
    candidates = order[: FIRST_CANDIDATES if is_first else CANDIDATES]
    picked = candidates[_cover(pool, candidates, stakes[candidates], known[:MOST_ANSWERS], n)]
    return rows[np.r_[picked, order[len(candidates) : n]]].tolist()


def _doubt(pool: Pool, proportions: np.ndarray, places: np.ndarray) -> np.ndarray:
    """It is high where the policy or the reward model is unsure, or where they disagree."""
    estimates = estimate_answers(pool, places, proportions[places])
    chances = np.sort(special.softmax(SHARPNESS * estimates, axis=1) + proportions) / 2
    return np.square(1 - chances[:, -1] + chances[:, -2])


@jax.jit
def likeness_table(points: Array, around: Array, first: Array, second: Array) -> Array:
    """Two texts are alike if both they and their neighbourhoods are."""
    units = normalise(around)
    by_text, by_neighbours = (dot_rows(x[first], x[second]).clip(0) for x in (points, units))
    return by_text * by_neighbours**POWER


def _cover(
    pool: Pool, candidates: np.ndarray, stakes: np.ndarray, known: np.ndarray, n: int
) -> list[int]:
    """Greedy facility location. A pick's gain only ever falls, so few need computing again."""
    size = padded_size(len(pool.points) + 1)  # a last row of zeros pads the two lists
    held = jax.device_put([pad_rows(x, size) for x in (pool.points, pool.around)])

    def likeness(some: np.ndarray) -> np.ndarray:
        pair = (pad_rows(x, max(padded_size(len(x)), 512), size - 1) for x in (some, candidates))
        return np.asarray(likeness_table(*held, *pair))[: len(some), : len(candidates)]

    table, covered = likeness(candidates), likeness(known).max(0, initial=0)
    stakes, picked = stakes.astype(np.float32), list[int]()
    queue = [(-gain, k) for k, gain in enumerate(((table - covered).clip(0) @ stakes).tolist())]
    heapq.heapify(queue)
    while queue and len(picked) < n:
        _, k = heapq.heappop(queue)
        gain = float((table[k] - covered).clip(0) @ stakes)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, k))
        else:
            picked.append(k)
            covered = np.maximum(covered, table[k])
    return picked
