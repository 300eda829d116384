"""New texts as a model reads them: its counts, and its embeddings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rltm_jax.corpus import report_cut_short
from rltm_jax.embedding.identity import encoder_id
from rltm_jax.embedding.scaling import Scaled
from rltm_jax.embedding.vectors import Encoding, check_embeddings, embed
from rltm_jax.errors import InputError, option
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.scorer import first_words
from rltm_jax.text.words import count_terms


def read_texts(
    model: FittedModel, cleaned: Sequence[str], embeddings: Any = None, encoder: Any = None
) -> Scaled:
    """`encoder` stands in for the model's own, and `embeddings` for any."""

    def embed_some(some: Sequence[str]) -> np.ndarray | None:
        return _embed(model, some, embeddings, encoder)

    counts, n_terms = count_terms(cleaned, model.preprocessing, model.vocabulary)
    if (predictor := model.predictor) is None:
        return Scaled(counts, embed_some(cleaned), model.scaling, n_terms)
    if embeddings is not None:
        embed_some(cleaned)  # refuses the wrong ones, even if none of them is needed
    vectors = predictor.complete(cleaned, first_words(counts, len(predictor.rarity)), embed_some)
    return Scaled(counts, vectors, model.scaling, n_terms)


def _embed(
    model: FittedModel, texts: Sequence[str], embeddings: Any, encoder: Any
) -> np.ndarray | None:
    if model.scorer.vectors is None:
        return None
    width = model.scorer.vectors.shape[1]
    fitted_with = f"the encoder {model.encoder}" if model.encoder else "embeddings that were given"
    encoder = encoder if encoder is not None or embeddings is not None else model.encoder
    if isinstance(encoder, str) and model.encoder_id not in (None, encoder_id(encoder)):
        raise InputError(
            f"The model was fitted with {fitted_with}, and {encoder} is "
            + ("missing or has changed since" if encoder == model.encoder else "another encoder")
            + ". Use the model's own, or fit again."
        )
    if embeddings is not None:
        vectors = check_embeddings(embeddings, np.array([bool(text) for text in texts], bool))
    elif encoder is None:
        raise InputError(
            f"The model was fitted with {fitted_with} ({width} wide), so it does not know "
            f"their encoder. Name it with {option('encoder')}, or give {option('embeddings')} "
            "of the same kind."
        )
    else:
        how = Encoding.of(model.config)._replace(
            revision=model.encoder_revision, keeps_default_prompt=model.keeps_default_prompt
        )
        vectors, n_cut = embed(texts, encoder, how)
        report_cut_short(n_cut)
    if vectors.shape[1] != width:
        raise InputError(
            f"The embeddings are {vectors.shape[1]} wide, but the model was fitted with "
            f"{fitted_with}, {width} wide. Use the same encoder."
        )
    return vectors
