"""A model and a new file to the next model: any new topics, and a correction of the old ones."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.cluster import hierarchy

from rltm_jax.clustering.blocks import AnyArray, dot_rows, map_blocks, namespace
from rltm_jax.clustering.graph import Graph, build_graph
from rltm_jax.clustering.kmeans import find_clusters
from rltm_jax.clustering.membership import sum_by
from rltm_jax.describe import history
from rltm_jax.describe.naming import name_topics
from rltm_jax.describe.recount import recount
from rltm_jax.errors import InputError
from rltm_jax.fit.learn_outliers import (
    Grouper,
    Sample,
    extend_detector,
    sample_texts,
    summarise_groups,
)
from rltm_jax.fit.ranking import TOP_WORDS, rank_words
from rltm_jax.inference.assignment import Assignment
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.kernels import Revision
from rltm_jax.inference.outliers import EXPECTED, OutlierDetector, damp
from rltm_jax.inference.scorer import LinearScores
from rltm_jax.inference.scoring import reread, scored, with_codes, with_fits
from rltm_jax.revise.rules import fit_rules
from rltm_jax.runs.padding import pad_rows, padded_size
from rltm_jax.text.rare_terms import with_new_terms
from rltm_jax.text.vocabulary import commonest_words
from rltm_jax.text.weighting import unit_rows
from rltm_jax.text.words import TokenizedTexts, count_words

NEW_WORDS = 500  # that one update may add
LEAST_USES, MOST_SHARE = 3, 0.5  # of the texts, and of those that fit, for a new word
# These were tuned on Banking77 and CLINC150.
SHARPNESS = 8.0  # logits for a clear document's lead
RIDGE, NEW_RIDGE = 0.05, 0.005  # on the correction of an old topic, and on a new topic
CENTROID_WEIGHT = 2.0  # texts that a centroid counts as
HOPS = 2  # over which neighbours vote
LEAST_KEPT = 0.5  # a topic that would keep less of its own than this keeps all
# These were tuned on Banking77 and CLINC150.
LEAST_TEXTS, LEAST_SHARE = 10, 0.002  # of a new theme
BANDWIDTH = 0.05  # of the densities' kernel, in cosine
CANDIDATE, PLAIN = 0.11, 0.25  # novelties at which a text is a candidate, and a cluster surely new
MOSTLY_KNOWN = 0.75  # the share of a file that must fit, for its fitting texts to set the zero
UNFIT_SHARE, CHANCE = 0.25, 1e-5  # a cluster is new too if so many fit nothing, and not by chance
APART = 0.75  # the mean cosine distance at which candidates are two themes
LEAVES = 300  # which bound the time of clustering


def update_model(
    former: FittedModel,
    texts: Sequence[str],
    embeddings: Any = None,
    encoder: Any = None,
    source: str | None = None,
    *,
    groups: Mapping[str, Sequence[str]] | None = None,
    weights: np.ndarray | None = None,
) -> tuple[FittedModel, Assignment]:
    """The new model describes the new texts, which are also returned as it sees them."""
    if former.detector is None:
        raise InputError(f"This model cannot be updated. {former.why_no_detector()}")
    texts = former.units_of(texts)
    former = former.replace(preprocessing=former.preprocessing.with_boilerplate_of(texts))
    before = with_fits(former, scored(former, texts, embeddings, encoder))
    assert before.fits is not None
    cleaned = former.preprocessing.cleaned(texts)
    model = _with_new_words(_corrected(former, before), cleaned, before.fits)
    after = with_fits(model, reread(model, before, cleaned))
    model = _reword(model, after, former.texts_seen)
    model = name_topics(model, after, range(len(former.topics), len(model.topics)))
    after = with_codes(model, after)
    model = recount(model.without_audit(), after, is_same=False)
    if (cleaning := model.preprocessing.cleaning) and model.keeps_text:
        removed = cleaning.tally(texts).commonest()
        model = model.with_overview(removed=[removal._asdict() for removal in removed])
    model = history.record_update(
        model, former, before, after, source, groups=groups, weights=weights
    )
    return model, after


def _corrected(model: FittedModel, found: Assignment) -> FittedModel:
    """The centroids stand in for the earlier texts, so that no topic is forgotten."""
    scorer, detector = model.scorer, model.detector
    assert detector is not None and scorer.vectors is not None
    assert found.documents is not None and found.fits is not None
    centroids = detector.centroids
    sample = sample_texts(found.documents, found.main_topics)
    counts, vectors = found.take(sample.rows)
    fits = found.fits[sample.rows]
    themes = find_new_themes(detector, sample, counts, fits)
    n_texts = len(sample.rows)
    n_old = len(model.topics)
    n_topics = n_old + themes.max() + 1

    points = np.vstack([sample.points, unit_rows(centroids.means.astype(np.float32))])
    no_words = sparse.csr_array((len(centroids.sizes), counts.shape[1]), dtype=counts.dtype)
    all_counts = sparse.vstack([counts, no_words], format="csr")
    labels = np.r_[np.where(themes < 0, sample.topics, n_old + themes), centroids.topics]
    labels = _by_neighbours(labels, build_graph(damp(points, detector.axes), all_counts), n_topics)
    labels[:n_texts] = np.where(themes < 0, labels[:n_texts], n_old + themes)

    scores = np.vstack([scorer.scores(counts, vectors), scorer.scores(no_words, points[n_texts:])])
    weights = np.where(np.arange(len(points)) < n_texts, 1, CENTROID_WEIGHT)
    revision = _fit_revision(scores, points, np.eye(n_topics)[labels], weights)
    revised = LinearScores.given(scores[:n_texts]).evaluate(sample.points, (revision,))
    sample = sample._replace(topics=revised.argmax(1))
    centroids = centroids._replace(topics=labels[n_texts:].astype(np.int32))

    masses = np.r_[sample.copies, centroids.sizes][:, None] * points
    directions = sum_by(np.r_[sample.topics, centroids.topics], masses, n_topics)
    directions[:n_old] += 1e-3 * scorer.vectors
    is_kept = fits | (sample.topics >= n_old)
    return model.replace(
        scorer=scorer.revise(revision, unit_rows(directions).astype(np.float32)),
        detector=extend_detector(detector._replace(centroids=centroids), sample, is_kept),
    )


def _by_neighbours(labels: np.ndarray, graph: Graph, n_topics: int) -> np.ndarray:
    """Each point's topic by its neighbours' votes, weighted so that topics keep their sizes."""

    def sizes(some: np.ndarray) -> np.ndarray:
        return np.bincount(some, minlength=n_topics) + 1

    votes = graph.walk(np.eye(n_topics, dtype=np.float32)[labels], HOPS) / sizes(labels)
    moved = (votes * np.sqrt(sizes(labels) / sizes(votes.argmax(1)))).argmax(1)
    kept = (sizes(labels[moved == labels]) - 1) / sizes(labels)
    return np.where(kept[labels] < LEAST_KEPT, labels, moved)


def _fit_revision(
    scores: np.ndarray, points: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> Revision:
    """An old topic starts from its own score, and a new one from the best of them."""
    n_old = scores.shape[1]
    n_topics = targets.shape[1]
    parents = np.vstack([np.eye(n_old, dtype=bool), np.ones((n_topics - n_old, n_old), bool)])
    ridge = np.where(np.arange(n_topics) < n_old, RIDGE, NEW_RIDGE).astype(np.float32)[:, None]
    inherited = np.c_[scores, np.repeat(scores.max(1, keepdims=True), n_topics - n_old, axis=1)]
    rules = fit_rules(points, targets, weights, SHARPNESS * inherited, ridge)
    return Revision(parents, np.zeros(n_topics, np.int32), rules / SHARPNESS)


def _with_new_words(model: FittedModel, cleaned: Sequence[str], fits: np.ndarray) -> FittedModel:
    """Old words must be counted as before, so new ones join no phrase and no old word."""
    former = model.preprocessing
    learned = former
    if model.config["merge_inflections"] and not former.stem:
        learned = TokenizedTexts(cleaned, former).learn(inflections=True, phrases=False)
    known = {*model.vocabulary, *former.forms, *former.forms.values()}
    known.update(" ".join(former.phrases).split())
    forms = {a: b for a, b in learned.forms.items() if a not in known and b not in known}
    preprocessing = dataclasses.replace(former, forms={**former.forms, **forms})
    counts, words = count_words(cleaned, preprocessing)
    fitting = counts[np.flatnonzero(fits)].sign()
    is_new = np.array([word not in model.word_places for word in words], bool)
    is_new &= counts.sign().sum(0) >= LEAST_USES
    is_new &= fitting.sum(0) <= MOST_SHARE * max(fitting.shape[0], 2 * LEAST_USES)
    if not is_new.any():
        return model
    new_words = commonest_words(counts.sum(0), words, is_new, NEW_WORDS)
    kept = {a: b for a, b in forms.items() if b in new_words}
    preprocessing = dataclasses.replace(former, forms={**former.forms, **kept})
    preprocessing = with_new_terms(preprocessing, new_words, cleaned)
    return model.replace(vocabulary=model.vocabulary + new_words, preprocessing=preprocessing)


def _reword(model: FittedModel, assignment: Assignment, n_seen: np.ndarray) -> FittedModel:
    """An old topic's words are the mean of its old and new ones, by their numbers of texts."""
    assert assignment.fits is not None
    sizes = assignment.fitting_sizes
    rows = np.flatnonzero(assignment.fits) if sizes.any() else None
    weights, ranked = rank_words(model, assignment, rows)
    for k, old in enumerate(model.word_weights):
        part = sizes[k] / max(sizes[k] + n_seen[k], 1)
        scale = max(old.max(), 0) / max(weights[k].max(), 1e-9)  # β has a scale of its own
        weights[k] *= part * scale
        weights[k, : len(old)] += (1 - part) * old
        ids = set(model.word_ids(model.topics[k]))
        ids |= set(ranked[k].tolist()) if sizes[k] >= LEAST_USES else set()
        ranked[k] = np.array(sorted(ids, key=lambda i: (-weights[k, i], i))[:TOP_WORDS], int)
    model = model.replace(word_weights=weights)
    topics = [
        model.make_topic(k, ids, model.topics[k] if k < len(model.topics) else None)
        for k, ids in enumerate(ranked)
    ]
    return model.replace(topics=topics)


def find_new_themes(
    detector: OutlierDetector, sample: Sample, counts: sparse.csr_array, fits: np.ndarray
) -> np.ndarray:
    """Each text's new theme, the largest first, or −1. `counts` and `fits` are the sample's."""
    themes = np.full(len(fits), -1)
    least = max(LEAST_TEXTS, LEAST_SHARE * len(fits))
    if len(fits) < least:
        return themes
    graph = build_graph(damp(sample.points, detector.axes), counts)
    novelty = graph.walk(_novelty(detector, sample, fits), 2)
    rows = np.flatnonzero(novelty > CANDIDATE)
    if len(rows) < least:
        return themes
    clusters = _clusters(unit_rows(graph.walk(sample.points, 2)[rows]))
    for cluster in np.argsort(-np.bincount(clusters), kind="stable"):
        some = rows[clusters == cluster]
        n_unfit = int((~fits[some]).sum())
        is_unfit = (
            n_unfit >= UNFIT_SHARE * len(some)
            and special.bdtrc(n_unfit - 1, len(some), EXPECTED) < CHANCE
        )
        if len(some) >= least and (is_unfit or np.median(novelty[some]) > PLAIN):
            themes[some] = themes.max() + 1
    return themes


def _novelty(detector: OutlierDetector, sample: Sample, fits: np.ndarray) -> np.ndarray:
    """How much closer a text lies to the other new texts than to the old ones.

    A theme whose texts are all unlike each other often fits no topic, but is not novel by this.
    """
    members = Grouper(sample.points, sample.topics).members()
    points = damp(sample.points, detector.axes)
    new = damp(summarise_groups(sample, members, detector.axes).means, detector.axes)
    old = damp(detector.centroids.means, detector.axes)
    nobody = np.full(len(points), -1)
    among_new = _density(points, new, members if len(new) > 1 else nobody)
    novelty = BANDWIDTH * np.log(among_new / _density(points, old, nobody))
    return novelty - (np.median(novelty[fits]) if fits.mean() > MOSTLY_KNOWN else 0)


def _density_block(held: tuple[AnyArray, AnyArray], points: AnyArray, own: AnyArray) -> AnyArray:
    means, n_means = held
    xp = namespace(points)
    numbers = xp.arange(len(means))
    counts = (numbers < n_means) & (numbers != own[:, None])
    return (counts * xp.exp(dot_rows(points, means) / BANDWIDTH)).sum(1) / n_means


def _density(points: np.ndarray, means: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Of the means around each point, without the one that is its `own`."""
    held = pad_rows(means, padded_size(len(means))), len(means)
    return map_blocks(_density_block, held, points, own)


def _clusters(points: np.ndarray) -> np.ndarray:
    leaves = np.arange(len(points))
    if len(points) > LEAVES:
        leaves = find_clusters(points, LEAVES, np.random.default_rng(0))
    if not leaves.any():
        return leaves
    tree = hierarchy.linkage(unit_rows(sum_by(leaves, points)), "average", "cosine")
    return hierarchy.fcluster(tree, APART, "distance")[leaves] - 1
