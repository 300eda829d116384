"""A scorer and its corpus to the model that is stored, with its words, names and quotes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax.clustering.support import WEAK
from rltm_jax.core.identity import stored_form
from rltm_jax.corpus import Corpus
from rltm_jax.describe.history import with_first_file
from rltm_jax.describe.naming import name_topics
from rltm_jax.describe.recount import recount
from rltm_jax.disk.json_files import plain
from rltm_jax.disk.spool import Picked, pick_counts, pick_rows
from rltm_jax.embedding.identity import encoder_id
from rltm_jax.fit.combine_runs import Combined
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.learn_outliers import learn_detector
from rltm_jax.fit.plan import Plan
from rltm_jax.fit.ranking import rank_words, top_ids
from rltm_jax.inference.assignment import Assignment, digest_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.outliers import OutlierDetector
from rltm_jax.inference.overview import Overview, Removal
from rltm_jax.inference.scoring import score_documents, with_codes, with_fits
from rltm_jax.inference.topic_table import Topic
from rltm_jax.runs.checkpoints import flatten


def build_model(
    plan: Plan, inputs: Inputs, combined: Combined, **of_training: Any
) -> tuple[FittedModel, Assignment]:
    """Also the corpus's texts, as the model assigns them. `of_training` go in its overview."""
    config = plan.config
    corpus = plan.corpus
    n_topics = len(combined.beta)
    encoder = corpus.encoder or config.encoder
    if encoder and Path(encoder).expanduser().is_dir():
        encoder = str(Path(encoder).expanduser().resolve())
    found = score_documents(combined.scorer, corpus.texts, inputs.scaled, corpus.is_blank)
    documents = corpus.tally()
    if beyond_graph := len(corpus.train_rows) - len(inputs.train_rows):
        documents |= {"train": len(inputs.train_rows), "beyond_graph": beyond_graph}
    model = FittedModel(
        config=plain(stored_form(dict(config.items()) | {"n_topics": n_topics})),
        vocabulary=corpus.vocabulary,
        preprocessing=corpus.preprocessing,
        scaling=inputs.scaled.scaling,
        encoder=encoder,
        encoder_id=encoder and encoder_id(encoder),
        encoding=corpus.encoding,
        scorer=combined.scorer,
        word_weights=combined.beta,
        params=flatten(combined.params),
        topics=[],
        overview=Overview(
            encoder=encoder and Path(encoder).name,
            doubt=combined.no_structure,
            documents=documents,
            removed=[Removal(kind=kind, example=x, texts=n) for kind, x, n in corpus.removed],
            digest=digest_texts(found),
            **of_training,
        ),
        predictor=corpus.predictor,
    )
    learned = learned_from(found, corpus)
    model = _with_topics(model, learned, combined, plan)
    with ThreadPoolExecutor(1) as pool:
        judging = pool.submit(_judged, model, learned, found)
        model = name_topics(model, learned, range(n_topics))
    detector, found = judging.result()
    model = model.replace(detector=detector)
    return with_first_file(recount(model, found, is_same=True), found), found


def _judged(
    model: FittedModel, learned: Assignment, found: Assignment
) -> tuple[OutlierDetector | None, Assignment]:
    """The detector, and the texts with their `fits` and codes."""
    model = model.replace(detector=learn_detector(learned.documents, learned.main_topics))
    return model.detector, with_codes(model, with_fits(model, found))


def learned_from(found: Assignment, corpus: Corpus) -> Assignment:
    """The texts that may shape a model's words, names, parents and outliers, in their own order."""
    assert found.documents is not None
    rows = corpus.in_order(np.flatnonzero(~corpus.is_held_out))
    documents = found.documents._replace(
        counts=pick_counts(corpus.counts, rows),
        embeddings=None if corpus.embeddings is None else pick_rows(corpus.embeddings, rows),
        n_terms=corpus.n_terms[rows],
    )
    return Assignment(pick_rows(found.proportions, rows), Picked(corpus.texts, rows), documents)


def _with_topics(
    model: FittedModel, learned: Assignment, combined: Combined, plan: Plan
) -> FittedModel:
    """Words go by β for one seed, as in the paper, and wherever a reward has ordered them."""
    corpus = plan.corpus
    ranked = list(top_ids(combined.beta))
    if plan.config.final_model == "consensus" and not plan.program.spec.topic_rewards:
        own = corpus.in_order(np.flatnonzero(~corpus.is_held_out))
        rows = np.flatnonzero(np.isin(own, corpus.train_rows))
        weights, ranked = rank_words(model, learned, rows)
        model = model.replace(word_weights=weights)
    topics = []
    for k, size in enumerate(learned.sizes.tolist()):
        is_weak = size == 0 or combined.no_structure is not None
        topic = Topic(weak=is_weak)
        if combined.support is not None:
            share = float(combined.support.chance[k])
            closeness = float(combined.support.closeness[k])
            topic = Topic(support=share, closeness=closeness, weak=is_weak or share <= WEAK)
        topics.append(model.make_topic(k, ranked[k], topic))
    return model.replace(topics=topics)
