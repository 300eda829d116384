"""A scorer and its corpus to the model that is stored, with its words, names and quotes."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from rltm_jax.core.identity import stored_form
from rltm_jax.corpus import Corpus
from rltm_jax.describe.curves import mean_curves
from rltm_jax.describe.history import with_first_file
from rltm_jax.describe.naming import name_topics
from rltm_jax.describe.recount import recount
from rltm_jax.disk.json_files import plain
from rltm_jax.embedding.identity import encoder_id
from rltm_jax.fit.combine_runs import Combined
from rltm_jax.fit.consensus import WEAK
from rltm_jax.fit.known_themes import Seeding
from rltm_jax.fit.learn_coverage import learn_coverage
from rltm_jax.fit.ranking import rank_words, top_ids
from rltm_jax.fit.seed_figures import Seeds
from rltm_jax.inference.assignment import Assignment, digest_texts
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Overview, Removal
from rltm_jax.inference.scoring import score_documents, with_codes, with_fits
from rltm_jax.inference.topic_table import Topic
from rltm_jax.runs.checkpoints import flatten
from rltm_jax.runs.plan import Plan


def build_model(
    plan: Plan, combined: Combined, seeds: Seeds, keep_text: bool
) -> tuple[FittedModel, Assignment]:
    """Also the corpus's texts, as the model assigns them."""
    config, corpus = plan.config, plan.corpus
    encoder = corpus.encoder or config.encoder
    if encoder and Path(encoder).expanduser().is_dir():
        encoder = str(Path(encoder).expanduser().resolve())
    found = score_documents(combined.scorer, corpus.texts, combined.documents, corpus.is_blank)
    model = FittedModel(
        config=plain(stored_form(dict(config.items()))),
        vocabulary=corpus.vocabulary,
        preprocessing=corpus.preprocessing,
        scaling=combined.documents.scaling,
        encoder=encoder,
        encoder_id=encoder and encoder_id(encoder),
        encoding=corpus.encoding,
        scorer=combined.scorer,
        word_weights=combined.params["beta"],
        params=flatten(combined.params),
        topics=[],
        overview=Overview(
            final={"kind": config.final_model, "seed": seeds.best, **combined.instability},
            finished_seeds=len(seeds.params),
            curves=mean_curves(seeds.epochs),
            encoder=encoder and Path(encoder).name,
            doubt=combined.doubt,
            documents=corpus.tally() | _sampled(plan),
            removed=[Removal(kind=kind, example=x, texts=n) for kind, x, n in corpus.removed],
            digest=digest_texts(found),
        ),
        predictor=corpus.predictor,
        keeps_text=keep_text,
    )
    with ThreadPoolExecutor(1) as pool:
        trained_on = np.where(corpus.is_test, -1, found.main_topics)
        coverage = pool.submit(learn_coverage, combined.documents, trained_on)
        model = _with_topics(model, found, combined, corpus)
        model = name_topics(model, found, range(config.n_topics))
    model = model.replace(detector=coverage.result())
    return model, with_codes(model, with_fits(model, found))


def describe_fit(
    model: FittedModel, assignment: Assignment, seeding: Seeding, source: str | None
) -> FittedModel:
    model = recount(model, assignment, is_same=True).with_overview(source=source)
    topics = list(model.topics)
    for k, name in enumerate(seeding.names):
        topics[k] = dataclasses.replace(topics[k], name=name)
    model = model.replace(topics=topics).with_overview(themes=seeding.themes)
    return with_first_file(model, assignment)


def _sampled(plan: Plan) -> dict[str, int]:
    n_trained, n_fit = plan.program.n_documents, len(plan.corpus.train_rows)
    return {"train": n_trained, "beyond_graph": n_fit - n_trained} if n_trained < n_fit else {}


def _with_topics(
    model: FittedModel, found: Assignment, combined: Combined, corpus: Corpus
) -> FittedModel:
    """One seed's words go by its β, as in the paper."""
    weights, ranked, support = (
        model.word_weights,
        list(top_ids(model.word_weights)),
        combined.support,
    )
    if model.config["final_model"] != "best":
        weights, ranked = rank_words(model, found, corpus.train_rows)
    is_weak = (
        (found.sizes == 0) | bool(combined.doubt) | (support is not None and support.share <= WEAK)
    )
    model = model.replace(word_weights=weights)

    def topic(k: int) -> Topic:
        share, closeness = [float(x[k]) for x in support] if support else [None, None]
        return Topic(support=share, closeness=closeness, weak=bool(is_weak[k]))

    return model.replace(topics=[model.make_topic(k, x, topic(k)) for k, x in enumerate(ranked)])
