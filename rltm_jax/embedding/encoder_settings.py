"""The settings that decide how texts are embedded."""

from typing import Annotated

from rltm_jax.core.settings import NAME, SWITCH, Rule, one_of, or_auto
from rltm_jax.embedding.precision import PRECISIONS


class EmbeddingSettings:
    encoder: Annotated[
        str | None,
        or_auto(NAME),
        "A sentence-transformers name or folder. With embeddings given, it records their source.",
    ] = None
    encoder_precision: Annotated[
        str | None,
        or_auto(one_of(*PRECISIONS)),
        "`auto` is `float16` on a GPU, and `bfloat16` on a TPU or on a CPU that has it.",
    ] = "float32"
    encoder_prompt: Annotated[
        str | None,
        or_auto(Rule(lambda value: isinstance(value, str), "a text")),
        "Goes before each text that is embedded. `auto` is what the encoder needs, as e5 does.",
    ] = ""
    embed_all: Annotated[
        bool,
        SWITCH,
        "If false, whole documents are read by their words, and on a CPU a large corpus's long "
        "texts get vectors predicted from a sample.",
    ] = True
    embed_in_pieces: Annotated[bool, SWITCH, "Gives a long text the mean vector of its pieces."] = (
        False
    )
