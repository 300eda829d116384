"""Taking out of a model whatever would give a text back."""

import dataclasses

import numpy as np

from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.scorer import PolicyScorer
from rltm_jax.inference.topic_table import Topic
from rltm_jax.text.words import count_words

LEAST_TEXTS = 5  # that a word or a topic must rest on, in a model that keeps no text


def without_quotes(model: FittedModel) -> FittedModel:
    """Nor their ids, the answered texts, or the examples of what cleaning removed."""
    topics = [dataclasses.replace(topic, typical=[]) for topic in model.topics]
    model = model.replace(topics=topics, answers=model.answers.replace(texts={}))
    return model.with_overview(removed=None)


def without_single_vectors(model: FittedModel) -> FittedModel:
    """A small topic's direction is all but one text's embedding. The nearest centroid serves."""
    scorer = model.scorer
    is_small = np.array(model.overview.texts_by_topic) < LEAST_TEXTS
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
    model = without_quotes(model).replace(keeps_text=False)
    is_small = np.array(model.overview.texts_by_topic) < LEAST_TEXTS
    topics = [_withheld(model, k, is_small[k]) for k in range(len(model.topics))]
    for k, topic in enumerate(topics):
        if not topic.is_renamed and topic.name in (other.name for other in topics[:k]):
            topics[k] = _with_default_name(topic, f"Topic {k}")
    names = {old.name: new.name for old, new in zip(model.topics, topics, strict=True)}
    for k, topic in enumerate(topics):  # a parent may have the name of a topic
        if topic.parent in names:
            topics[k] = dataclasses.replace(topic, parent=names[topic.parent])
    return model.replace(topics=topics, word_weights=model.word_weights * ~is_small[:, None])


def _withheld(model: FittedModel, k: int, is_small: bool) -> Topic:
    topic = model.topics[k]
    topic = model.make_topic(k, [] if is_small else model.word_ids(topic), topic)
    terms = count_words([topic.default_name], model.preprocessing)[1]
    if not topic.default_name or (topic.words and set(terms) <= model.word_places.keys()):
        return topic
    return _with_default_name(topic, ", ".join(topic.words[:3]) or f"Topic {k}")


def _with_default_name(topic: Topic, name: str) -> Topic:
    shown = topic.name if topic.is_renamed else name
    return dataclasses.replace(topic, name=shown, default_name=name)
