"""How far a model's codes can be trusted, from a person's answers for a random sample."""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import special

from rltm_jax.describe.shares import CodedTexts
from rltm_jax.disk.json_files import plain
from rltm_jax.errors import InputError, option
from rltm_jax.inference.answers import (
    CodedSample,
    digest_population,
    inclusion_chances,
    sampling_chances,
)
from rltm_jax.inference.assignment import Assignment, digest_text, digest_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Audit
from rltm_jax.inference.scoring import Texts, scored, with_codes, written
from rltm_jax.progress import log
from rltm_jax.readers.answer_files import Entries
from rltm_jax.readers.codebooks import Coded
from rltm_jax.revise.given_codes import coded_names, match_codes
from rltm_jax.revise.questions import best_questions, random_order

# The chances that a random sample is refused: for the texts that were taught from, and for either
# sign of having been chosen.
TAUGHT_BY_CHANCE, CHOSEN_BY_CHANCE = 1e-3, 1e-5
TAIL = 0.02  # beyond each end. With 0.025, counts this small would often hold less than 95%.
DRAWS = 8000  # from each rate's distribution; an end's tail is then right to a tenth of itself


def audit_model(
    model: FittedModel,
    texts: Texts,
    answers: Entries,
    embeddings: Any = None,
    encoder: Any = None,
    *,
    new_codes: Collection[str] = (),
    source: str | None = None,
    weights: np.ndarray | None = None,
) -> FittedModel:
    """The same model, with the sample and with the figures that come of it."""
    units = written(model, texts)
    coded = match_codes(answers, units, model.topics, new_codes)
    if model.config["passages"] and len(set(coded.named_as.values())) < len(coded.named_as):
        raise InputError(
            "The model codes passages, and these answers are for whole documents, whose passages "
            f"are no random sample. {_remedy()}"
        )
    found = scored(model, texts, embeddings, encoder)
    coded = coded.without_blanks(found.is_blank)
    rows = _untaught(model, found, coded, {digest_text(units[row]): row for row in coded.codes})
    codes = {digest: coded.codes[row] for digest, row in rows.items()}
    # A table with a line for every text does not say which were sampled.
    if answers.were_asked or len(answers.entries) < len(units):
        listed = {digest_text(units[entry.row]) for entry in answers.entries}
        codes |= {digest: [] for digest in _passed_over(model, found, listed, codes)}

    chances = sampling_chances(model.answers, found, len(codes))
    if coded.by_uncertainty or _is_chosen(model, found, codes, chances):
        raise InputError(
            "These texts were chosen for their uncertainty, to teach from, and are no random "
            f"sample. They would give wrong shares. {_remedy()}"
        )
    sample = CodedSample(digest_population(found), codes, {x: chances[x] for x in codes})
    found = found if found.codes is not None else with_codes(model, found)
    model = model.replace(answers=model.answers.replace(sample=sample))
    return model.with_overview(audit=audit_figures(sample, found, source, weights))


def audited_again(
    model: FittedModel, found: Assignment, weights: np.ndarray | None = None
) -> FittedModel:
    """After texts have moved, or have got other weights. It needs those that were audited."""
    audit, sample = model.overview.audit, model.answers.sample
    if not (sample and found.codes is not None and sample.is_from(found)):
        return model
    source = audit["source"] if audit else None
    return model.with_overview(audit=audit_figures(sample, found, source, weights))


def audit_figures(
    sample: CodedSample, found: Assignment, source: str | None, weights: np.ndarray | None = None
) -> Audit:
    """Texts that a person has coded, now or in teaching, count as coded. Others are estimated.

    A sampled text that was left blank may have any code, and each interval allows for that.
    """
    assert found.codes is not None
    n_topics = found.proportions.shape[1]
    new_names = sorted(set(coded_names(sample.codes)))
    columns = [*range(n_topics), *new_names]
    truth = np.array([[x in codes for x in columns] for codes in sample.codes.values()])
    # A person who gives each text one code is compared with its main topic.
    has_several = truth.sum(1).max() > 1
    predicted = found.codes if has_several else found.main_topics[:, None] == np.arange(n_topics)
    predicted = np.pad(predicted, ((0, 0), (0, len(new_names))))
    counted = CodedTexts.of(found, weights)
    masses = np.zeros(len(predicted))
    masses[counted.places] = counted.weights / counted.weights.sum()
    copies = found.copies
    rows = np.array([copies[digest][0] for digest in sample.codes])
    sizes = np.array([masses[copies[digest]].sum() for digest in sample.codes])
    chances = np.array([sample.chances[digest] for digest in sample.codes])
    answered = list(found.answered)
    taught = masses[answered] @ predicted[answered]

    def shares(codes: np.ndarray, is_used: np.ndarray) -> np.ndarray:
        """[3, codes]: the estimate and its two ends, from that part of the sample."""
        guesses = predicted[rows[is_used]]
        own = sizes[is_used]
        unseen = estimate_counts(
            guesses,
            codes[is_used],
            own,
            chances[is_used] * is_used.mean(),
            unseen_predicted=masses @ predicted - taught - own @ guesses,
            n_unseen=1 - masses[answered].sum() - own.sum(),
        )
        return (taught + own @ codes[is_used] + unseen).clip(0, 1)

    is_coded = truth.sum(1) > 0
    share, low, high = shares(truth, is_coded)
    if not is_coded.all():
        everyone = np.ones_like(is_coded)
        low = np.minimum(shares(truth, everyone)[1], share)
        high = np.maximum(shares(truth | ~is_coded[:, None], everyone)[2], share)

    weights = sizes / chances
    n_effective = weights.sum() ** 2 / np.square(weights).sum()
    is_right = truth[np.arange(len(rows)), found.main_topics[rows]]
    bounds = np.average([is_right, is_right | ~is_coded], axis=1, weights=weights)
    ends = binomial_interval(bounds * n_effective, np.full(2, n_effective))
    weights *= is_coded
    hits = weights @ (predicted[rows] & truth)
    return plain(
        {
            "source": source,
            "digest": digest_texts(found),
            "n_texts": (~found.is_blank).sum(),
            "n_coded": is_coded.sum(),
            "n_blank": (~is_coded).sum(),
            "accuracy": [np.average(is_right, weights=weights), *ends.diagonal()],
            "new_names": new_names,
            "counted": masses @ predicted,
            "share": share,
            "low": low,
            "high": high,
            "precision": _ratios(hits, weights @ predicted[rows]),
            "recall": _ratios(hits, weights @ truth),
        }
    )


def _ratios(hits: np.ndarray, totals: np.ndarray) -> list[float | None]:
    return [a / b if b else None for a, b in zip(hits.tolist(), totals.tolist(), strict=True)]


def _remedy() -> str:
    return f"Ask for a new sample with {option('random', True)}, and code that."


def _passed_over(
    model: FittedModel, found: Assignment, listed: Collection[str], coded: Collection[str]
) -> list[str]:
    """The sampled texts without a code.

    The start of our own random order is a random sample too, so a person may stop at any point.
    """
    order = random_order(model, found)
    drawn = [digest for digest in order if digest in listed]
    if drawn == order[: len(drawn)]:
        while drawn[-1] not in coded:
            drawn.pop()
    return [digest for digest in drawn if digest not in coded]


def _untaught(
    model: FittedModel, found: Assignment, coded: Coded, rows: dict[str, int]
) -> dict[str, int]:
    """A sample that was drawn elsewhere may hold a few texts that were taught."""
    given = model.answers.given
    taught = [row for digest, row in rows.items() if digest in given]
    if not taught:
        return rows
    chances = inclusion_chances(np.array([len(x) for x in found.copies.values()]), len(rows))
    expected = chances[[digest in given for digest in found.copies]].sum()
    p = special.bdtrc(len(taught) - 1, len(rows), min(expected / len(rows), 1))
    if len(taught) == len(rows) or p < TAUGHT_BY_CHANCE:
        raise InputError(
            f"The model was taught from {coded.places(taught)}, so they cannot test it. {_remedy()}"
        )
    log.warning(f"The audit leaves out {coded.places(taught)}, which the model was taught from.")
    return {digest: row for digest, row in rows.items() if digest not in given}


def _is_chosen(
    model: FittedModel, found: Assignment, sample: Collection[str], chance_of: dict[str, float]
) -> bool:
    """Whether a sample leans towards uncertain texts, or towards what `ask` would ask."""
    rows = [found.copies[digest][0] for digest in chance_of]
    chances = np.array(list(chance_of.values()))
    is_drawn = np.array([digest in sample for digest in chance_of])
    top_two = np.sort(found.proportions[rows])[:, -2:]
    ranks = np.argsort(np.argsort(top_two[:, 1] - top_two[:, 0], kind="stable")) / len(rows)
    variances = chances * (1 - chances)
    ranks -= ranks @ variances / max(variances.sum(), 1e-9)
    p = special.ndtr(ranks @ (is_drawn - chances) / np.sqrt(max(ranks**2 @ variances, 1e-9)))
    if model.scorer.vectors is not None:
        sizes = (len(sample), min(max(4 * len(sample), 200), len(rows) // 4 + 1))
        questions = best_questions(model, found, max(sizes))
        for n in sizes:
            is_asked = np.isin(rows, questions[:n])
            rate = min(chances[is_asked].sum() / len(sample), 1)
            p = min(p, special.bdtrc((is_asked & is_drawn).sum() - 1, len(sample), rate))
    return p < CHOSEN_BY_CHANCE


def _draw_rates(hits: np.ndarray, n: np.ndarray, seed: int) -> np.ndarray:
    """[codes, DRAWS], whose quantiles are the ends of Lancaster's mid-p interval.

    That holds with few or no hits, and neither number need be whole.
    """
    is_upper = np.random.default_rng(seed).permutation(DRAWS) % 2

    def draw(hits: float, misses: float) -> np.ndarray:
        return np.random.default_rng(seed).beta(hits + is_upper, misses + 1 - is_upper)

    return np.array(list(map(draw, hits + 1e-12, np.maximum(n - hits, 0) + 1e-12)))


def binomial_interval(hits: np.ndarray, n: np.ndarray) -> np.ndarray:
    """[2, codes]."""
    return np.quantile(_draw_rates(hits, n, 0), [TAIL, 1 - TAIL], axis=1)


def estimate_counts(
    predicted: np.ndarray,
    truth: np.ndarray,
    copies: np.ndarray,
    chances: np.ndarray,
    unseen_predicted: np.ndarray,
    n_unseen: float,
) -> np.ndarray:
    """How many of the `n_unseen` rows have each code: [3, codes], the estimate and its two ends.

    The texts with and without the model's code are two strata, in each of which the sample measures
    how often it is right: prediction-powered inference (Angelopoulos et al. 2023).

    `copies` has the rows that each text of the sample has, or their weight.
    The first two are the sample's, as [texts, codes] of bool. A stratum that the sample missed is
    taken as the model says, and may be all wrong.
    """
    value = np.zeros(truth.shape[1])
    draws = np.zeros((truth.shape[1], DRAWS))
    for side, size in enumerate((n_unseen - unseen_predicted, unseen_predicted)):
        # The rows left out that each text of the sample stands for.
        weights = (predicted == side) * (copies * (1 - chances) / chances)[:, None]
        total = weights.sum(0)
        hits = (weights * truth).sum(0)
        value += size * np.where(total > 0, hits / np.maximum(total, 1e-300), side)
        # To Kish's effective size, less what the rows that were left out vary by themselves.
        scale = total / np.maximum((copies / chances) @ weights, 1e-300)
        draws += size[:, None] * _draw_rates(scale * hits, scale * total, side)
    low, high = np.quantile(draws, [TAIL, 1 - TAIL], axis=1)
    return np.array([value, np.minimum(low, value), np.maximum(high, value)])
