"""A model and a person's answers to the next model. docs/revising.md describes the method."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from rltm_jax.clustering.membership import sum_by
from rltm_jax.clustering.neighbours import multiply_rows
from rltm_jax.describe import history
from rltm_jax.describe.recount import describes, recount
from rltm_jax.describe.shares import cross_table
from rltm_jax.errors import InputError
from rltm_jax.fit.ranking import rank_words
from rltm_jax.inference.answers import Answers
from rltm_jax.inference.assignment import Assignment, digest_text
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.kernels import Revision
from rltm_jax.inference.outliers import Centroids
from rltm_jax.inference.scorer import LinearScores, PolicyScorer, Scorer, clear_lead
from rltm_jax.inference.scoring import (
    Texts,
    rescore,
    score_texts,
    scored,
    with_codes,
    with_fits,
    written,
)
from rltm_jax.inference.topic_table import Topic
from rltm_jax.progress import log
from rltm_jax.readers.answer_files import Entries, list_places
from rltm_jax.readers.codebooks import Coded, code_key
from rltm_jax.revise.given_codes import coded_names, match_codes
from rltm_jax.revise.policy_training import Supervision, learn_policy
from rltm_jax.revise.questions import LEAST_EXAMPLES, thin_codes
from rltm_jax.revise.reward_model import (
    Pool,
    estimate_answers,
    fit_code_weights,
    make_pool,
    reach_of,
)
from rltm_jax.runs.padding import pad_rows, padded_size
from rltm_jax.text.weighting import unit_rows

SHARPNESS = 10.0  # nats for a right answer over a wrong one; tuned with the policy's training
LEAST_SEVERAL, LEAST_CODED = 5, 30  # answers with several codes, and in all, to learn them from
SAME_TEXTS = 0.9  # the overlap below which a topic gets new words, and loses its support
UNLIKE = 0.75  # of a centroid's cosine to the next, below which no text is like it; by judgement
MAX_CHARACTERS = 5000  # of a stored text
# All by judgement. Answers are a person's own codebook if there are enough of them, if nearly all
# use names that the person made, and if they come from the topics of most of the texts.
LEAST_ANSWERS, OWN_NAMES, SPREAD = 10, 0.8, 0.6
MOSTLY_HERE = 0.8  # of a codebook's answers, for it to be learned afresh
LEAST_AGAINST, LEAST_KEPT = 3, 0.25  # answers against a topic, and the share that it must keep


def teach_model(
    former: FittedModel,
    texts: Texts,
    answers: Entries,
    embeddings: Any = None,
    encoder: Any = None,
    *,
    keep_topics: bool | None = None,
    new_codes: Collection[str] = (),
    unseen_topics: bool = False,
) -> tuple[FittedModel, Assignment]:
    """The new model, which describes these texts; and the texts as it assigns them.

    With `unseen_topics`, the texts were coded before the fit, so a number is a name, and a name
    that is like a topic's is no misspelling.
    """
    former.require_embeddings("Teaching")
    units = written(former, texts)
    if unseen_topics:
        themes = [topic.name for topic in former.topics if topic.is_renamed]
        new_codes = check_codes(answers, units, themes, new_codes)
    numbers_are_names = unseen_topics or keep_topics is False
    coded = match_codes(answers, units, former.topics, new_codes, numbers_are_names)
    before = scored(former, texts, embeddings, encoder)
    coded = coded.without_blanks(before.is_blank)
    _warn_of_replaced(before, coded)
    names, known = _add_answers(former, units, coded)
    pool = make_pool(before, known.given, _absent_texts(former, known, before, encoder))
    places = pool.places(known.given)
    scores = former.scorer.scores(pool.counts, pool.vectors).astype(np.float32)
    targets = np.zeros((len(places), len(names)), bool)
    for target, place in zip(targets, places.tolist(), strict=True):
        for code in known.given[pool.digests[place]]:
            target[code[scores[place, code].argmax()] if len(code) > 1 else code] = True

    named = sorted({k for codes in known.given.values() for code in codes for k in code})
    topics = scores.argmax(1)
    plan = plan_teaching(former, targets, named, topics, places, len(known.given), keep_topics)
    signal = _supervise(pool, places, targets, scores, plan.is_trusted)
    if keep_topics is None:
        plan.is_kept[emptied_topics(former, named, topics, signal.support.argmax(1), places)] = 0
    kept = np.flatnonzero(plan.is_kept)
    signal = signal._replace(support=signal.support[:, kept], offsets=signal.offsets[:, kept])
    scorer = _learn_scorer(former, pool, signal, kept, is_correction=any(plan.is_trusted))

    mapping = [np.flatnonzero(kept == k).tolist() for k in range(len(names))]
    known = known.renumber(mapping).replace(is_codebook=plan.is_codebook)
    model = former.replace(scorer=scorer, answers=known).without_audit()
    if (targets.sum(1) > 1).sum() >= LEAST_SEVERAL and len(places) >= LEAST_CODED:
        model = model.replace(
            answers=model.answers.replace(weighted=[[k] for k in range(len(kept))]),
            code_weights=fit_code_weights(pool, places, targets[:, kept]),
        )
    model, after = _describe(model, former, before, [names[k] for k in kept], kept)
    _warn_of_thin_codes(model)
    n_given = len({digest_text(units[row]) for row in coded.codes})
    mapping = mapping[: len(former.topics)]
    return history.record_teaching(model, former, before, after, mapping, n_given), after


def check_codes(
    answers: Entries, texts: Sequence[str], themes: Collection[str], new_codes: Collection[str] = ()
) -> set[str]:
    """Refuses before a fit what teaching would refuse after it. It gives the new names."""
    topics = [Topic(name) for name in themes]
    coded = match_codes(answers, texts, topics, new_codes, numbers_are_names=True)
    return set(coded_names(coded.codes))


def _warn_of_replaced(before: Assignment, coded: Coded) -> None:
    earlier = before.answered
    rows = [row for row, x in coded.codes.items() if row in earlier and {*earlier[row]} != {*x}]
    if rows:
        log.warning(f"The new answers replace the earlier ones for {coded.places(rows)}.")


def _warn_of_thin_codes(model: FittedModel) -> None:
    if thin := thin_codes(model):
        listed = list_places(f"{model.topics[k].name[:40]!r} ({n})" for k, n in thin.items())
        log.warning(
            f"Codes with fewer than {LEAST_EXAMPLES} examples are not learned well, so their "
            f"shares may be far off: {listed}. The next questions of `ask` look for more."
        )


def _add_answers(
    former: FittedModel, texts: Sequence[str], coded: Coded
) -> tuple[list[str], Answers]:
    """The names of the former topics and then of the new codes, and the answers of all rounds."""
    names = [coded.spellings.get(k, topic.name) for k, topic in enumerate(former.topics)]
    uses = Counter(coded_names(coded.codes))
    new = sorted(uses, key=lambda name: (-uses[name], code_key(name)))
    numbers = {name: len(names) + k for k, name in enumerate(new)}
    earlier = former.answers
    given = dict(earlier.given)
    quoted = dict(earlier.texts)
    for row, codes in coded.codes.items():
        digest = digest_text(texts[row])
        given[digest] = [[numbers[code] if isinstance(code, str) else code] for code in codes]
        if former.keeps_text and len(texts[row]) <= MAX_CHARACTERS:
            quoted[digest] = texts[row]
    skipped = {*earlier.skipped, *(digest_text(texts[row]) for row in coded.skipped)}
    return names + new, earlier.replace(
        given=dict(sorted(given.items())),
        texts=dict(sorted(quoted.items())),
        skipped=sorted(skipped - given.keys()),
    )


def _absent_texts(
    model: FittedModel, answers: Answers, found: Assignment, encoder: Any
) -> Assignment | None:
    """Those answered in other files, if they can be embedded. Else the scorer stands for them."""
    texts = [text for digest, text in answers.texts.items() if digest not in found.copies]
    if not texts or (encoder is None and model.encoder is None):
        return None
    try:
        whole = model.replace(config=model.config | {"passages": False})  # they are cut already
        return score_texts(whole, texts, None, encoder, judge=False)
    except InputError as error:
        log.warning(f"{len(texts):,} texts that were answered earlier are not read again. {error}")
        return None


def _supervise(
    pool: Pool, places: np.ndarray, targets: np.ndarray, scores: np.ndarray, is_trusted: np.ndarray
) -> Supervision:
    """Where no answer reaches, the reward is the former logits, which leaves the policy be."""
    is_answered = np.isin(np.arange(len(scores)), places)
    if not is_trusted.any():
        estimates = estimate_answers(pool, places, targets)
        estimates[places] = targets
        reach = np.ones(len(scores))
        return Supervision(SHARPNESS * estimates, np.zeros_like(estimates), reach, is_answered)
    prior, offsets = _former_view(scores, targets.shape[1])
    reach = np.where(is_trusted[scores.argmax(1)], reach_of(pool, places), 1)
    reach[places] = 1
    estimates = estimate_answers(pool, places, targets, prior * is_trusted)
    estimates[places] = targets
    support = offsets + reach[:, None] * (estimates - offsets)
    return Supervision(SHARPNESS * support, SHARPNESS * offsets, reach, is_answered)


def _former_view(scores: np.ndarray, n_topics: int) -> tuple[np.ndarray, np.ndarray]:
    """The proportions, and the scores at their level. A new code is a clear lead behind."""
    spare = ((0, 0), (0, n_topics - scores.shape[1]))
    proportions = np.pad(LinearScores.given(scores).evaluate(None, as_proportions=True), spare)
    behind = np.pad(scores - scores.max(1, keepdims=True), spare, constant_values=-1)
    return proportions, behind + proportions.max(1, keepdims=True)


def _score_centroids(model: FittedModel, centroids: Centroids) -> np.ndarray:
    means = unit_rows(centroids.means.astype(np.float32))
    no_words = sparse.csr_array((len(means), len(model.vocabulary)), dtype=np.float32)
    return model.scorer.scores(no_words, means).astype(np.float32)


def _with_stand_ins(
    model: FittedModel, pool: Pool, signal: Supervision, kept: np.ndarray
) -> tuple[Pool, Supervision]:
    """Where these texts have nothing like earlier ones, the centroids stand for those."""
    if model.detector is None or len(model.detector.centroids.sizes) < 2:
        return pool, signal
    means = unit_rows(model.detector.centroids.means.astype(np.float32))
    scores = _score_centroids(model, model.detector.centroids)

    def cosine_to(points: np.ndarray, rank: int) -> np.ndarray:
        cosines = multiply_rows(means, pad_rows(points, padded_size(len(points))))
        return np.partition(cosines, -rank)[:, -rank]

    is_used = cosine_to(unit_rows(pool.vectors), 1) < UNLIKE * cosine_to(means, 2)
    is_used &= np.isin(scores.argmax(1), kept)
    n_topics = max(kept.max() + 1, len(model.topics))
    logits = SHARPNESS * _former_view(scores[is_used], n_topics)[1][:, kept]
    nowhere = np.zeros(len(logits), bool)
    stand_ins = Supervision(logits, logits, reach=nowhere, is_answered=nowhere)
    no_words = sparse.csr_array((len(logits), pool.counts.shape[1]), dtype=np.float32)
    pool = pool._replace(
        counts=sparse.vstack([pool.counts, no_words], format="csr"),
        vectors=np.vstack([pool.vectors, means[is_used]]),
    )
    return pool, Supervision(*map(np.concatenate, zip(signal, stand_ins, strict=True)))


def _learn_scorer(
    model: FittedModel, pool: Pool, signal: Supervision, kept: np.ndarray, is_correction: bool
) -> Scorer:
    """A correction of the former scores, or else a new policy."""
    assert model.scorer.vectors is not None
    units = unit_rows(pool.vectors)
    is_new = kept >= len(model.topics)
    directions = sum_by(signal.support.argmax(1), units, len(kept)) + 1e-6 * units[0]
    directions[~is_new] += 1e-3 * model.scorer.vectors[kept[~is_new]]
    directions = unit_rows(directions).astype(np.float32)
    if not is_correction:
        head = learn_policy(pool, pool.vectors, signal, "both")
        policy = PolicyScorer.from_head(head, pool.counts.shape[1])
        gap = clear_lead(policy.logits(pool.counts, pool.vectors))
        return Scorer(dataclasses.replace(policy, gap=gap, vectors=directions))
    pool, signal = _with_stand_ins(model, pool, signal, kept)
    head = learn_policy(pool, unit_rows(pool.vectors), signal, "embedding")
    rules = np.c_[head["embeddings"], head["bias"] - SHARPNESS * is_new] / SHARPNESS
    parents = (kept[:, None] == np.arange(len(model.topics))) | is_new[:, None]
    revision = Revision(parents, np.zeros(len(kept), np.int32), rules.astype(np.float32))
    return model.scorer.revise(revision, directions)


def _describe(
    model: FittedModel, former: FittedModel, before: Assignment, names: list[str], kept: np.ndarray
) -> tuple[FittedModel, Assignment]:
    """A topic that has much the same texts as before keeps its words and its support."""
    after = rescore(model, before)
    if before.fits is None:
        after = with_fits(model, after)
    else:  # teaching does not change what the model has seen
        fits = before.fits.copy()
        fits[list(after.answered)] = True
        after = after._replace(fits=fits)
    n_old = len(former.topics)
    flows = cross_table(before.main_topics, after.main_topics, n_old, len(kept))
    is_same = [
        old < n_old and flows[old, k] >= SAME_TEXTS * max(flows[old].sum(), flows[:, k].sum())
        for k, old in enumerate(kept.tolist())
    ]
    weights, ranked = rank_words(model, after)
    weights[is_same] = former.word_weights[kept[is_same]]
    model = model.replace(word_weights=weights)
    topics = []
    for k, old in enumerate(kept.tolist()):
        topic = former.topics[old] if old < n_old else Topic()
        if not is_same[k]:
            bare = Topic(topic.name, topic.default_name, parent=topic.parent)
            topic = model.make_topic(k, ranked[k], bare)
        is_named = old >= n_old or model.answers.is_codebook
        topics.append(dataclasses.replace(topic, name=names[k]) if is_named else topic)
    model = model.replace(topics=topics)
    if detector := model.detector:
        labels = _score_centroids(model, detector.centroids).argmax(1).astype(np.int32)
        centroids = detector.centroids._replace(topics=labels)
        model = model.replace(detector=detector._replace(centroids=centroids))
    after = with_codes(model, after)
    model = recount(model, after, is_same=describes(former, before))
    branches = [[old] if same else [] for old, same in zip(kept.tolist(), is_same, strict=True)]
    model = history.carry(model, former, branches, after)
    return model.with_overview(
        doubt=None if model.answers.is_codebook else model.overview.doubt
    ), after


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
