"""How far a model's codes can be trusted, from a person's answers for a random sample."""

from typing import Any

import numpy as np
from scipy import special

from rltm_jax.disk.json_files import plain
from rltm_jax.errors import InputError, option
from rltm_jax.inference.answers import digest_text
from rltm_jax.inference.assignment import Assignment, digest_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Audit
from rltm_jax.progress import log
from rltm_jax.readers.codebooks import Coded
from rltm_jax.revise.pool import Census
from rltm_jax.revise.questions import best_questions
from rltm_jax.revise.share_intervals import binomial_interval, estimate_counts, inclusion_chances

# The chances that a random sample is refused: for the texts that were taught from, and for either
# sign of having been chosen.
TAUGHT_BY_CHANCE, CHOSEN_BY_CHANCE = 1e-3, 1e-5


def audit_model(
    model: FittedModel,
    found: Assignment,
    coded: Coded,
    census: Census | None = None,
    source: str | None = None,
) -> Audit:
    """Texts that a person has coded, now or in teaching, count as coded. Others are estimated."""
    census, coded = census or Census(found), coded.without_blanks(found.is_blank)
    if len(set(coded.named_as.values())) < len(coded.named_as) and model.config.get("passages"):
        raise InputError(
            "The model codes passages, and these answers are for whole documents, whose passages "
            f"are no random sample. {_remedy()}"
        )
    sample = _untaught(model, coded, census)
    _require_random(model, found, coded, census, sample)
    if coded.skipped:
        log.warning(
            f"{len(coded.skipped):,} texts of the sample have no code. The intervals hold only if "
            'they are like the rest, so give "Other" to a text that fits no code.'
        )
    new = sorted({x for row in sample.values() for x in coded.codes[row] if isinstance(x, str)})
    n_topics, rows = len(model.topics), list(sample.values())
    numbers: dict[Any, int] = {name: n_topics + k for k, name in enumerate(new)}
    truth = np.zeros((len(rows), n_topics + len(new)), bool)
    for codes, row in zip(truth, rows, strict=True):
        codes[[int(numbers.get(code, code)) for code in coded.codes[row]]] = True
    assert found.codes is not None
    # A person who gives each text one code is compared with its main topic.
    has_several = truth.sum(1).max() > 1
    predicted = found.codes if has_several else found.main_topics[:, None] == np.arange(n_topics)
    predicted = np.pad(predicted, ((0, 0), (0, len(new))))

    free = [digest for digest in census.rows if digest not in model.answers.given]
    sizes = np.array([len(census.rows[digest]) for digest in free])
    chance_of = dict(zip(free, inclusion_chances(sizes, len(rows)), strict=True))
    copies = np.array([len(census.rows[digest]) for digest in sample])
    chances = np.array([chance_of[digest] for digest in sample])
    unseen = [row for digest in free if digest not in sample for row in census.rows[digest]]
    given = predicted[rows], truth, copies, chances, predicted[unseen].sum(0), len(unseen)
    known = copies @ truth + predicted[list(found.answered)].sum(0)
    n_texts = int((~found.is_blank).sum())
    share, low, high = ((known + x) / n_texts for x in estimate_counts(*given))

    weights, hits = copies / chances, predicted[rows] & truth
    is_right = truth[np.arange(len(rows)), found.main_topics[rows]]
    accuracy = weights @ is_right / weights.sum()
    n_effective = weights.sum() ** 2 / np.square(weights).sum()
    ends = binomial_interval(np.array([accuracy * n_effective]), np.array([n_effective]))
    return plain(
        {
            "source": source,
            "digest": digest_texts(found),
            "n_texts": n_texts,
            "n_coded": len(rows),
            "accuracy": [accuracy, *ends[:, 0]],
            "new_names": new,
            "counted": predicted.sum(0) / n_texts,
            "share": share,
            "low": low,
            "high": high,
            "precision": _ratios(weights @ hits, weights @ predicted[rows]),
            "recall": _ratios(weights @ hits, weights @ truth),
        }
    )


def _ratios(hits: np.ndarray, totals: np.ndarray) -> list[float | None]:
    return [a / b if b else None for a, b in zip(hits.tolist(), totals.tolist(), strict=True)]


def _remedy() -> str:
    return f"Ask for a new sample with {option('random', True)}, and code that."


def _untaught(model: FittedModel, coded: Coded, census: Census) -> dict[str, int]:
    """A row for each different text. A sample drawn elsewhere may hold a few taught ones."""
    sample = {digest_text(census.texts[row]): row for row in coded.codes}
    taught = [row for digest, row in sample.items() if digest in model.answers.given]
    if not taught:
        return sample
    chances = inclusion_chances(np.array(list(map(len, census.rows.values()))), len(sample))
    expected = chances[[digest in model.answers.given for digest in census.rows]].sum()
    is_likely = special.bdtrc(len(taught) - 1, len(sample), min(expected / len(sample), 1))
    if len(taught) == len(sample) or is_likely < TAUGHT_BY_CHANCE:
        raise InputError(
            f"The model was taught from {coded.places(taught)}, so they cannot test it. {_remedy()}"
        )
    log.warning(f"The audit leaves out {coded.places(taught)}, which the model was taught from.")
    return {digest: row for digest, row in sample.items() if digest not in model.answers.given}


def _require_random(
    model: FittedModel, found: Assignment, coded: Coded, census: Census, sample: dict[str, int]
) -> None:
    """A file may say how it was chosen. Any sample may resemble questions, or doubtful texts."""
    free = [rows for digest, rows in census.rows.items() if digest not in model.answers.given]
    rows, chances = (
        [x[0] for x in free],
        inclusion_chances(np.array([*map(len, free)]), len(sample)),
    )
    is_drawn = np.isin(rows, [census.rows[digest][0] for digest in sample])

    top_two = np.sort(found.proportions[rows])[:, -2:]
    ranks = np.argsort(np.argsort(top_two[:, 1] - top_two[:, 0], kind="stable")) / len(rows)
    variances = chances * (1 - chances)
    ranks -= ranks @ variances / max(variances.sum(), 1e-9)
    z = ranks @ (is_drawn - chances) / np.sqrt(max(np.square(ranks) @ variances, 1e-9))
    p = special.ndtr(z)
    if model.scorer.vectors is not None:
        for n in {len(sample), min(max(4 * len(sample), 200), len(rows) // 4 + 1)}:
            is_asked = np.isin(rows, best_questions(model, found, census, n))
            overlap, rate = (is_asked & is_drawn).sum(), chances[is_asked].sum() / len(sample)
            p = min(p, special.bdtrc(overlap - 1, len(sample), min(rate, 1)))
    if coded.by_doubt or p < CHOSEN_BY_CHANCE:
        raise InputError(
            "These texts were chosen by doubt, to teach from, and are no random sample. They would "
            f"give wrong shares. {_remedy()}"
        )
