"""Which texts to ask a person about. docs/revising.md describes the choice."""

import heapq
import zlib
from collections import Counter
from numbers import Integral
from typing import Any

import jax
import numpy as np
from jax import Array
from scipy import special

from rltm_jax.clustering.blocks import dot_rows, normalise
from rltm_jax.errors import InputError
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.scoring import Texts, scored
from rltm_jax.revise.reward_model import MOST_ANSWERS, Pool, estimate_answers, make_pool
from rltm_jax.runs.padding import pad_rows, padded_size

# These were tuned on the corpora of docs/revising.md.
CANDIDATES, FIRST_CANDIDATES = 1024, 4096  # the most uncertain texts; and of any, while all are
LEAST_ANSWERS = 20  # with fewer, every text is equally uncertain
SHARPNESS = 8.0  # logits for the whole range of an estimated answer
POWER = 2  # of the neighbourhoods' cosine in the likeness of two texts
LEAST_EXAMPLES = 5  # answers that a code is learned from; by judgement
# Every fourth question, up to five of them, is for a code with fewer. More cost accuracy.
TURN, MOST_TURNS = 4, 5


def choose_questions(
    model: FittedModel,
    texts: Texts,
    embeddings: Any = None,
    encoder: Any = None,
    *,
    n: int = 100,
    random: bool = False,
) -> tuple[list[int], Assignment]:
    """Rows of distinct texts: n of them, or as many as are left. Also the texts as scored."""
    if not isinstance(n, Integral) or n < 1:
        raise InputError(f"The number of questions cannot be {n!r}. Ask for 1 or more.")
    if not random:
        model.require_embeddings("Choosing questions")
    found = scored(model, texts, embeddings, encoder)
    if random:
        return [found.copies[digest][0] for digest in random_order(model, found)[:n]], found
    return best_questions(model, found, n), found


def random_order(model: FittedModel, found: Assignment) -> list[str]:
    """The distinct texts without an answer, as they first come among rows in random order."""
    copies = found.copies
    digests = [digest for digest in copies if digest not in model.answers.given]
    seed = zlib.crc32("".join([*copies, *model.answers.given]).encode())
    # A text's first copy comes after an exponential wait, which more copies shorten.
    waits = np.random.default_rng(seed).exponential(size=len(digests))
    return [digests[place] for place in np.argsort(waits / [len(copies[x]) for x in digests])]


def thin_codes(model: FittedModel) -> dict[int, int]:
    """The person's own codes that have too few examples, and how many; the fewest first."""
    answers = model.answers
    examples = Counter(k for codes in answers.given.values() for code in codes for k in code)
    return {
        k: n
        for k, n in sorted(examples.items(), key=lambda pair: pair[1])
        if n < LEAST_EXAMPLES and not model.topics[k].is_other
        if answers.is_codebook or not model.topics[k].default_name
    }


def best_questions(model: FittedModel, found: Assignment, n: int) -> list[int]:
    """The rows that best stand for the uncertain texts. Asking for more only adds to the end."""
    asked = {*model.answers.given, *model.answers.skipped}
    unasked = sorted(found.copies.keys() - asked)
    if not unasked:
        return []
    pool = make_pool(found, [*model.answers.given, *unasked[: max(n, CANDIDATES)]])
    copies = [found.copies[digest] for digest in pool.digests]
    rows = np.array([some[0] for some in copies])
    proportions = found.proportions[rows]
    known = pool.places(asked)
    answered = pool.places(model.answers.given)
    is_first = len(answered) < LEAST_ANSWERS
    uncertainty = np.ones(len(rows)) if is_first else _uncertainty(pool, proportions, answered)
    stakes = uncertainty * [len(some) for some in copies] + 1e-9
    stakes[known] = 0
    order = np.argsort(-stakes, kind="stable")[: len(rows) - len(known)]
    candidates = order[: FIRST_CANDIDATES if is_first else CANDIDATES]
    picked = candidates[_cover(pool, candidates, stakes[candidates], known[:MOST_ANSWERS], n)]
    questions = np.r_[picked, order[len(candidates) : n]].tolist()
    for turn, place in enumerate(_for_thin_codes(model, pool, proportions, order)):
        questions.insert(TURN * turn, place)
    return rows[list(dict.fromkeys(questions))[:n]].tolist()


def _for_thin_codes(
    model: FittedModel, pool: Pool, proportions: np.ndarray, unasked: np.ndarray
) -> list[int]:
    """Likely examples of each in turn, as many as it lacks. `unasked` has the least sure first."""
    turns: list[tuple[int, int]] = []
    for k, n_examples in list(thin_codes(model).items())[:MOST_TURNS]:
        assert model.scorer.vectors is not None
        is_own = proportions[unasked].argmax(1) == k
        others = unasked[~is_own]
        nearest = others[np.argsort(-pool.points[others] @ model.scorer.vectors[k])]
        turns += enumerate(np.r_[unasked[is_own], nearest][: LEAST_EXAMPLES - n_examples].tolist())
    return [place for _, place in sorted(turns, key=lambda pair: pair[0])[:MOST_TURNS]]


def _uncertainty(pool: Pool, proportions: np.ndarray, places: np.ndarray) -> np.ndarray:
    """It is high where the policy or the reward model is unsure, or where they disagree."""
    estimates = estimate_answers(pool, places, proportions[places])
    chances = np.sort(special.softmax(SHARPNESS * estimates, axis=1) + proportions) / 2
    return np.square(1 - chances[:, -1] + chances[:, -2])


@jax.jit
def likeness_table(points: Array, around: Array, first: Array, second: Array) -> Array:
    """Two texts are alike if both they and their neighbourhoods are."""
    units = normalise(around)
    by_text = dot_rows(points[first], points[second]).clip(0)
    return by_text * dot_rows(units[first], units[second]).clip(0) ** POWER


def _cover(
    pool: Pool, candidates: np.ndarray, stakes: np.ndarray, known: np.ndarray, n: int
) -> list[int]:
    """Greedy facility location. A pick's gain only ever falls, so few need computing again."""
    size = padded_size(len(pool.points) + 1)  # a last row of zeros pads the two lists
    held = jax.device_put([pad_rows(x, size) for x in (pool.points, pool.around)])

    def likeness(some: np.ndarray) -> np.ndarray:
        pair = (pad_rows(x, max(padded_size(len(x)), 512), size - 1) for x in (some, candidates))
        return np.asarray(likeness_table(*held, *pair))[: len(some), : len(candidates)]

    table = likeness(candidates)
    covered = likeness(known).max(0, initial=0)
    stakes = stakes.astype(np.float32)
    queue = [(-gain, k) for k, gain in enumerate(((table - covered).clip(0) @ stakes).tolist())]
    heapq.heapify(queue)
    picked: list[int] = []
    while queue and len(picked) < n:
        _, k = heapq.heappop(queue)
        gain = float((table[k] - covered).clip(0) @ stakes)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, k))
        else:
            picked.append(k)
            covered = np.maximum(covered, table[k])
    return picked
