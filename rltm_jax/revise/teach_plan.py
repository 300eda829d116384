"""Which topics a model keeps when it is taught, and which of them it still trusts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rltm_jax.errors import InputError
from rltm_jax.inference.fitted_model import FittedModel

# All by judgement. Answers are a person's own codebook if there are enough of them, if nearly all
# use names that the person made, and if they come from the topics of most of the texts.
LEAST_ANSWERS, OWN_NAMES, SPREAD = 10, 0.8, 0.6
MOSTLY_HERE = 0.8  # of a codebook's answers, for it to be learned afresh
LEAST_AGAINST, LEAST_KEPT = 3, 0.25  # answers against a topic, and the share that it must keep


class TeachingPlan(NamedTuple):
    """Each array has a place for each former topic, and then for each new code."""

    is_kept: np.ndarray
    is_trusted: np.ndarray  # its former texts stay, unless an answer is near
    is_codebook: bool


def plan_teaching(
    former: FittedModel,
    targets: np.ndarray,
    named: Sequence[int],
    topics: np.ndarray,
    places: np.ndarray,
    n_answers: int,
    keep_topics: bool | None,
) -> TeachingPlan:
    """`targets` are the answers at these `places` of a pool, which had these main `topics`.

    `named` and `n_answers` also count the answers to texts that are not at hand.
    """
    numbers = np.arange(targets.shape[1])
    is_old = numbers < len(former.topics)
    is_named = np.isin(numbers, named)
    is_shown = targets.any(0)
    is_own = ~is_old
    is_own[is_old] = [topic.is_renamed for topic in former.topics]
    if keep_topics is False:
        if is_named.sum() < 2:
            raise InputError("The answers name one code, and a model needs two. Give more.")
        return TeachingPlan(is_named, is_named & ~is_shown, True)
    if former.answers.is_codebook:
        is_whole = len(places) >= MOSTLY_HERE * n_answers
        return TeachingPlan(np.ones_like(is_old), is_old & ~(is_shown & is_whole), True)
    # A person who writes only where the model is wrong has given no codebook.
    is_moved = targets[:, is_old].any(1) & ~targets[np.arange(len(places)), topics[places]]
    is_codebook = (
        keep_topics is None
        and len(places) >= LEAST_ANSWERS
        and is_shown.sum() > 1
        and targets[:, is_own].any(1).mean() >= OWN_NAMES
        and np.isin(topics, topics[places]).mean() >= SPREAD
        and is_moved.mean() < 0.5
    )
    if not is_codebook:
        return TeachingPlan(np.ones_like(is_old), is_old, False)
    # If the answers use some of the names that the person gave, all those names are the codebook's.
    is_kept = is_named | (is_own & (is_own & is_old & is_named).any())
    return TeachingPlan(is_kept, is_kept & ~is_shown, True)


def emptied_topics(
    former: FittedModel,
    named: Sequence[int],
    before: np.ndarray,
    after: np.ndarray,
    places: np.ndarray,
) -> list[int]:
    """Fitted topics that no answer names, and whose texts the answers have nearly all moved."""
    return [
        k
        for k, topic in enumerate(former.topics)
        if len(places) >= LEAST_ANSWERS and k not in named and not topic.is_renamed
        if (before[places] == k).sum() >= LEAST_AGAINST
        if (after == k).sum() < LEAST_KEPT * (before == k).sum()
    ]
