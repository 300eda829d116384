"""A model and a person's answers to the next model. docs/teaching.md describes the method."""

import dataclasses
from collections import Counter
from typing import Any

import numpy as np
from scipy import sparse

from rltm_jax.clustering.blocks import pad_rows, padded_size
from rltm_jax.clustering.membership import sum_by
from rltm_jax.clustering.neighbours import multiply_rows
from rltm_jax.describe import history, trends
from rltm_jax.describe.recount import describes, recount
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.errors import InputError
from rltm_jax.fit.ranking import rank_words
from rltm_jax.inference.answers import Answers, digest_text
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.coverage import Groups
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.kernels import Revision
from rltm_jax.inference.scorer import PolicyScorer, Scorer, Terms, clear_lead
from rltm_jax.inference.scoring import rescore, score_texts, with_codes, with_fits
from rltm_jax.inference.topic_table import Topic
from rltm_jax.progress import log
from rltm_jax.readers.codebooks import Coded, code_key
from rltm_jax.revise.policy_training import Lesson, learn_policy
from rltm_jax.revise.pool import Census, Pool
from rltm_jax.revise.reward_model import estimate_answers, fit_code_weights, reach_of
from rltm_jax.revise.teach_plan import Plan, emptied_topics, plan_teaching

SHARPNESS = 10.0  # nats for a right answer over a wrong one; tuned with the policy's training
LEAST_SEVERAL, LEAST_CODED = 5, 30  # answers with several codes, and in all, to learn them from
SAME_TEXTS = 0.9  # the overlap below which a topic gets new words, and loses its support
UNLIKE = 0.75  # of a group's cosine to the next, below which no text is like it; by judgement
MAX_CHARACTERS = 5000  # of a stored text


def teach_model(
    former: FittedModel,
    before: Assignment,
    coded: Coded,
    keep_topics: bool | None = None,
    census: Census | None = None,
    encoder: Any = None,
) -> tuple[FittedModel, Assignment]:
    """The new model, which describes these texts; and the texts as it assigns them."""
    former.require_embeddings("Teaching")
    census, coded = census or Census(before), coded.without_blanks(before.is_blank)
    names, answers = _add_answers(former, before, coded, census)
    pool = census.pool(answers.given, _absent_texts(former, answers, census, encoder))
    places = pool.places(answers.given)
    scores = former.scorer.scores(pool.counts, pool.vectors).astype(np.float32)
    targets = np.zeros((len(places), len(names)), bool)
    for target, place in zip(targets, places.tolist(), strict=True):
        for code in answers.given[pool.digests[place]]:
            target[code[scores[place, code].argmax()] if code[1:] else code] = True

    named = sorted({k for codes in answers.given.values() for code in codes for k in code})
    topics, n_old = scores.argmax(1), len(former.topics)
    plan = plan_teaching(former, targets, named, topics, places, len(answers.given), keep_topics)
    lesson = _make_lesson(pool, places, targets, scores, plan)
    if keep_topics is None:
        plan.is_kept[emptied_topics(former, named, topics, lesson.support.argmax(1), places)] = 0
    kept = np.flatnonzero(plan.is_kept)
    lesson = lesson._replace(support=lesson.support[:, kept], offsets=lesson.offsets[:, kept])
    scorer = _learn_scorer(former, pool, lesson, kept, plan)

    mapping = [np.flatnonzero(kept == k).tolist() for k in range(len(names))]
    answers = answers.renumber(mapping).replace(is_codebook=plan.is_codebook)
    model = former.replace(scorer=scorer, answers=answers)
    if (targets.sum(1) > 1).sum() >= LEAST_SEVERAL and len(places) >= LEAST_CODED:
        model = model.replace(
            answers=answers.replace(weighted=[[k] for k in range(len(kept))]),
            code_weights=fit_code_weights(pool, places, targets[:, kept]),
        )
    model, after = _describe(model, former, before, [names[k] for k in kept], kept)
    n_given = len({digest_text(census.texts[row]) for row in coded.codes})
    return history.record_teaching(model, former, before, after, mapping[:n_old], n_given), after


def _add_answers(
    former: FittedModel, before: Assignment, coded: Coded, census: Census
) -> tuple[list[str], Answers]:
    """The names of the former topics and then of the new codes, and the answers of all rounds."""
    names = [coded.spellings.get(k, topic.name) for k, topic in enumerate(former.topics)]
    uses = Counter(x for codes in coded.codes.values() for x in codes if isinstance(x, str))
    new = sorted(uses, key=lambda name: (-uses[name], code_key(name)))
    numbers: dict[Any, int] = {name: len(names) + k for k, name in enumerate(new)}
    given, texts = dict[str, Any](), {}
    for row, codes in coded.codes.items():
        digest = digest_text(census.texts[row])
        given[digest] = [[numbers.get(code, code)] for code in codes]
        texts[digest] = census.texts[row]
    earlier = former.answers
    changed = [
        row
        for row in coded.codes
        if row in before.answered and set(before.answered[row]) != set(coded.codes[row])
    ]
    if changed:
        log.warning(f"The new answers replace the earlier ones for {coded.places(changed)}.")
    texts = {digest: text for digest, text in texts.items() if len(text) <= MAX_CHARACTERS}
    given = dict(sorted((earlier.given | given).items()))
    skipped = {*earlier.skipped, *(digest_text(census.texts[row]) for row in coded.skipped)}
    return names + new, earlier.replace(
        given=given,
        texts=dict(sorted((earlier.texts | texts).items())) if former.keeps_text else {},
        skipped=sorted(skipped - given.keys()),
    )


def _absent_texts(
    model: FittedModel, answers: Answers, census: Census, encoder: Any
) -> Assignment | None:
    """Those answered in other files, if they can be embedded. Else the scorer stands for them."""
    texts = [text for digest, text in answers.texts.items() if digest not in census.rows]
    if not texts or (encoder is None and model.encoder is None):
        return None
    try:
        whole = model.replace(config=model.config | {"passages": False})  # they are cut already
        return score_texts(whole, texts, None, encoder, judge=False)
    except InputError as error:
        log.warning(f"{len(texts):,} texts that were answered earlier are not read again. {error}")
        return None


def _make_lesson(
    pool: Pool, places: np.ndarray, targets: np.ndarray, scores: np.ndarray, plan: Plan
) -> Lesson:
    """Where no answer reaches, the reward is the former logits, which leaves the policy be."""
    is_answered = np.isin(np.arange(len(scores)), places)
    if not plan.is_trusted.any():
        estimates = estimate_answers(pool, places, targets)
        estimates[places] = targets
        return Lesson(SHARPNESS * estimates, 0 * estimates, np.ones(len(scores)), is_answered)
    prior, offsets = _former_view(scores, targets.shape[1])
    reach = np.where(plan.is_trusted[scores.argmax(1)], reach_of(pool, places), 1)
    estimates = estimate_answers(pool, places, targets, prior * plan.is_trusted)
    estimates[places], reach[places] = targets, 1
    support = offsets + reach[:, None] * (estimates - offsets)
    return Lesson(SHARPNESS * support, SHARPNESS * offsets, reach, is_answered)


def _former_view(scores: np.ndarray, n_topics: int) -> tuple[np.ndarray, np.ndarray]:
    """The proportions, and the scores at their level. A new code is a clear lead behind."""
    spare = (0, 0), (0, n_topics - scores.shape[1])
    proportions = np.pad(Terms.given(scores).evaluate(None, as_proportions=True), spare)
    behind = np.pad(scores - scores.max(1, keepdims=True), spare, constant_values=-1)
    return proportions, behind + proportions.max(1, keepdims=True)


def _score_groups(model: FittedModel, groups: Groups) -> tuple[Any, np.ndarray, np.ndarray]:
    """Their counts, which are empty; their directions; and their scores."""
    means = unit_rows(groups.means.astype(np.float32))
    counts = sparse.csr_array((len(means), len(model.vocabulary)), dtype=np.float32)
    return counts, means, model.scorer.scores(counts, means).astype(np.float32)


def _with_stand_ins(
    model: FittedModel, pool: Pool, lesson: Lesson, kept: np.ndarray
) -> tuple[Pool, Lesson]:
    """Where these texts have nothing like earlier ones, the model's summary stands for those."""
    if model.coverage is None or len(model.coverage.groups.sizes) < 2:
        return pool, lesson
    counts, means, scores = _score_groups(model, model.coverage.groups)
    to_text, to_group = (
        np.partition(multiply_rows(means, pad_rows(x, padded_size(len(x)))), -rank)[:, -rank]
        for x, rank in ((unit_rows(pool.vectors), 1), (means, 2))
    )
    used = np.flatnonzero((to_text < UNLIKE * to_group) & np.isin(scores.argmax(1), kept))
    counts, means, scores = counts[used], means[used], scores[used]
    n_topics = max(kept.max() + 1, len(model.topics))
    logits, nothing = (
        SHARPNESS * _former_view(scores, n_topics)[1][:, kept],
        np.zeros(len(means), bool),
    )
    return pool._replace(
        counts=sparse.vstack([pool.counts, counts], format="csr"),
        vectors=np.vstack([pool.vectors, means]),
    ), Lesson(*map(np.concatenate, zip(lesson, (logits, logits, nothing, nothing), strict=True)))


def _learn_scorer(
    model: FittedModel, pool: Pool, lesson: Lesson, kept: np.ndarray, plan: Plan
) -> Scorer:
    """A new policy if no former topic is trusted, and else a correction of the former scores."""
    former, n_old = model.scorer, len(model.topics)
    units, is_new = unit_rows(pool.vectors), kept >= n_old
    directions = sum_by(lesson.support.argmax(1), units, len(kept)) + 1e-6 * units[0]
    directions[~is_new] += 1e-3 * former.vectors[kept[~is_new]]  # type: ignore[index]
    directions = unit_rows(directions).astype(np.float32)
    if not plan.is_trusted.any():
        head = learn_policy(pool, pool.vectors, lesson, "both")
        policy = PolicyScorer.from_head(head, pool.counts.shape[1])
        gap = clear_lead(policy.logits(pool.counts, pool.vectors))
        return Scorer(dataclasses.replace(policy, gap=gap, vectors=directions))
    pool, lesson = _with_stand_ins(model, pool, lesson, kept)
    head = learn_policy(pool, unit_rows(pool.vectors), lesson, "embedding")
    rules = np.c_[head["embeddings"], head["bias"] - SHARPNESS * is_new] / SHARPNESS
    parents = (kept[:, None] == np.arange(n_old)) | is_new[:, None]
    revision = Revision(parents, np.zeros(len(kept), np.int32), rules.astype(np.float32))
    return former.revise(revision, directions)


def _describe(
    model: FittedModel, former: FittedModel, before: Assignment, names: list[str], kept: np.ndarray
) -> tuple[FittedModel, Assignment]:
    """A topic that has much the same texts as before keeps its words and its support."""
    after, n_old = rescore(model, before), len(former.topics)
    if before.fits is None:
        after = with_fits(model, after)
    else:  # teaching does not change what the model has seen
        after = after._replace(fits=before.fits.copy())
        after.fits[list(after.answered)] = True  # type: ignore[index]
    flows = trends.tally(before.main_topics, after.main_topics, n_old, len(kept))
    weights, ranked = rank_words(model, after)
    is_same = [
        old < n_old and flows[old, k] >= SAME_TEXTS * max(flows[old].sum(), flows[:, k].sum())
        for k, old in enumerate(kept.tolist())
    ]
    weights[is_same] = former.word_weights[kept[is_same]]
    model, topics = model.replace(word_weights=weights), []
    for k, old in enumerate(kept.tolist()):
        topic = former.topics[old] if old < n_old else Topic()
        parent = topic.parent
        if not is_same[k]:
            topic = model.make_topic(k, ranked[k], Topic(topic.name, topic.default_name))
            topic = dataclasses.replace(topic, parent=parent)
        is_named = old >= n_old or model.answers.is_codebook
        topics.append(dataclasses.replace(topic, name=names[k]) if is_named else topic)
    model = model.replace(topics=topics)
    if coverage := model.coverage:
        labels = _score_groups(model, coverage.groups)[2].argmax(1).astype(np.int32)
        model = model.replace(
            coverage=coverage._replace(groups=coverage.groups._replace(topics=labels))
        )
    after = with_codes(model, after)
    model = recount(model, after, is_same=describes(former, before))
    branches = [[old] if same else [] for old, same in zip(kept.tolist(), is_same, strict=True)]
    is_steady = all(is_same) and len(kept) == n_old
    return model.with_overview(
        files=history.carry_files(history.files_of(former, before), branches, after, recounts=True),
        update=model.overview.update if is_steady else None,
        doubt=None if model.answers.is_codebook else model.overview.doubt,
    ), after
