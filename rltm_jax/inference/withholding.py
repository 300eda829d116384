"""Taking out of a model whatever would give a text back."""

import dataclasses
import itertools
import re

import numpy as np

from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.scorer import PolicyScorer
from rltm_jax.inference.topic_table import Topic, parents_of
from rltm_jax.progress import log
from rltm_jax.text.rare_terms import LEAST_TEXTS, without_rare_terms
from rltm_jax.text.weighting import unit_rows
from rltm_jax.text.words import count_words


def without_quotes(model: FittedModel) -> FittedModel:
    """Nor their ids, the answered texts, or the examples of what cleaning removed."""
    topics = [dataclasses.replace(topic, typical=[]) for topic in model.topics]
    model = model.replace(topics=topics, answers=model.answers.replace(texts={}))
    return model.with_overview(removed=None)


def without_single_vectors(model: FittedModel) -> FittedModel:
    """A small topic's direction is all but one text's embedding. The nearest centroid serves."""
    scorer = model.scorer
    is_small = _is_small(model)
    if scorer.vectors is None or not is_small.any():
        return model
    vectors = np.where(is_small[:, None], 0, scorer.vectors)
    if model.detector:
        means = unit_rows(model.detector.centroids.means.astype(np.float32))
        vectors[is_small] = means[(scorer.vectors[is_small] @ means.T).argmax(1)]
    if scorer.revisions:
        scorer = scorer._replace(revised_vectors=vectors)
    elif isinstance(scorer.fitted, PolicyScorer):  # the other kind scores by its directions
        scorer = scorer._replace(fitted=dataclasses.replace(scorer.fitted, vectors=vectors))
    return model.replace(scorer=scorer)


def without_rare_words(model: FittedModel) -> FittedModel:
    """A model that keeps no text, and no word or topic's name that rests on a few texts.

    Such words are dropped, since a list of surnames would undo a hash of one. Their columns stay,
    so counts that were made before still match the vocabulary.
    """
    former = model
    model = without_quotes(model).replace(keeps_text=False)
    if model.preprocessing.rare_terms is None:
        rare = _rare_in_quotes(former)
        log.warning(
            "The model does not record which of its words are rare, so its vocabulary keeps them. "
            "`rltm edit DIR --input TRAINING_TEXTS --no-text --out DIR2` takes them out."
        )
    else:
        rare = set(model.preprocessing.rare_terms)
        preprocessing, vocabulary = without_rare_terms(model.preprocessing, model.vocabulary)
        model = model.replace(preprocessing=preprocessing, vocabulary=vocabulary)

    def is_rare(name: str) -> bool:
        if not rare:
            return False
        spellings = former.preprocessing.tokens_of([name])[0]
        return not rare.isdisjoint([*spellings, *count_words([name], former.preprocessing)[1]])

    is_small = _is_small(model)
    topics: list[Topic] = []
    for k, topic in enumerate(model.topics):
        ids = [i for i in model.word_ids(topic) if model.vocabulary[i] not in rare]
        topic = model.make_topic(k, [] if is_small[k] else ids, topic)
        if topic.default_name and (is_small[k] or is_rare(topic.default_name)):
            default = ", ".join(topic.words[:3])
            if not default or default in (other.name for other in topics):
                default = f"Topic {k}"
            name = topic.name if topic.is_renamed else default
            topic = dataclasses.replace(topic, name=name, default_name=default)
        if topic.is_renamed and any(x["kind"] == "edit" for x in model.overview.changes):
            # A merge or a split joins default names to the one that a person gave.
            parts = re.split("( / |: )", topic.name)
            name = "".join("…" if len(parts) > 1 and is_rare(part) else part for part in parts)
            topic = dataclasses.replace(topic, name=name)
        topics.append(topic)
    for parent in parents_of(former.topics):
        first = parent.topics[0]
        is_its_topics = parent.name == former.topics[first].name
        if former.topics[first].parent and (is_its_topics or is_rare(parent.name)):
            for k in parent.topics:
                topics[k] = dataclasses.replace(topics[k], parent=topics[first].name)
    return model.replace(topics=topics, word_weights=model.word_weights * ~is_small[:, None])


def _rare_in_quotes(model: FittedModel) -> set[str]:
    """The words that its quotes, if it has any, do not show to be common."""
    quotes = {x["text"] for topic in model.topics for x in topic.typical if x["text"]}
    if not quotes:
        return set()
    cleaned = model.preprocessing.cleaned(list(quotes))
    uses = count_words(cleaned, model.preprocessing, model.vocabulary)[0].sign().sum(0)
    return set(itertools.compress(model.vocabulary, uses < LEAST_TEXTS))


def common_words(model: FittedModel) -> set[str]:
    """Those that a model without text may show, anywhere."""
    if model.preprocessing.rare_terms is None:
        return {word for topic in model.topics for word in topic.words}
    return set(model.shown_vocabulary)


def _is_small(model: FittedModel) -> np.ndarray:
    return np.array(model.overview.texts_by_topic) < LEAST_TEXTS
