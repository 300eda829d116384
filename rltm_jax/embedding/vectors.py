"""Sentence embeddings: from an encoder, through the cache, or from the user's own array."""

import functools
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rltm_jax.disk.spool import Spool, join, slices
from rltm_jax.embedding.cache import EmbeddingCache
from rltm_jax.embedding.identity import encoder_version, loading
from rltm_jax.embedding.library_encoder import LibraryEncoder, load_with_library
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.embedding.pretrained import NotCovered, Pretrained
from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.readers.files import require_file

WINDOW = 50_000  # texts in memory at once
Embedded = tuple[np.ndarray, np.ndarray]  # the vectors, and which texts were cut short


class Encoding(NamedTuple):
    """How an encoder is run."""

    in_pieces: bool = False  # gives a long text the mean vector of its pieces
    precision: str = "float32"
    prompt: str = ""  # in place of the encoder's default prompt, if it has one
    revision: str | None = None  # of a hub model; None is the one on disk, or else the latest
    keeps_default_prompt: bool = False  # before `prompt`, as models of formats 1 and 2 had it

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Encoding":
        """A model of format 1 has neither a precision nor a prompt."""
        precision = config.get("encoder_precision", "float32") or fast_precision()
        return cls(config["embed_in_pieces"], precision, config.get("encoder_prompt") or "")


PLAIN = Encoding()


def encoder_revision(name: str) -> str | None:
    """The revision that `embed` uses unless it is given one. A folder has none."""
    return encoder_version(name).partition("@")[2] or None


def check_embeddings(source: Any, used: np.ndarray) -> np.ndarray:
    """An array, tensor, column of vectors or .npy file as float32, with a row a record.

    Rows not `used` become zero.
    """
    name = "The embeddings"
    if isinstance(source, str | os.PathLike):
        name = f"The embeddings in {source}"
        require_file(Path(source), "embeddings file")
        try:
            source = np.lib.format.open_memmap(source, mode="r")
        except (ValueError, EOFError) as error:
            raise InputError(
                f"{source} is not a whole .npy array of numbers ({error}). Save it with numpy.save."
            ) from error
    try:
        source = _as_array(source)
    except ValueError as error:
        raise InputError(f"{name} have rows of different lengths. Give one array.") from error
    if source.ndim != 2 or not source.shape[1] or source.dtype.kind not in "fiu":
        raise InputError(
            f"{name} have shape {source.shape} and type {source.dtype}. "
            "Give an array of numbers with a row a document."
        )
    if len(source) != len(used):
        raise InputError(
            f"{name} have {len(source)} rows, but there are {len(used)} documents. "
            "Give one row for each, in the same order, blank documents included."
        )

    def converted(rows: slice) -> np.ndarray:
        return np.where(used[rows, None], source[rows], 0).astype(np.float32, order="C")

    bad = np.flatnonzero(join(~np.isfinite(converted(s)).all(1) for s in slices(len(used))))
    if len(bad):
        raise InputError(
            f"{name} hold NaN or infinity in {len(bad)} rows, first in row {bad[0]}. "
            "Embed those documents again, or remove them."
        )
    return join(map(converted, slices(len(used))))


def _as_array(source: Any) -> np.ndarray:
    if hasattr(source, "detach"):  # PyTorch's: maybe with gradients, on a GPU, or in bfloat16
        source = source.detach().cpu().float().numpy()
    if not isinstance(source, list | tuple):
        source = np.asarray(source)
        if source.dtype.name.startswith(("bfloat", "float8")):
            return source.astype(np.float32)
        if source.dtype != object or not source.ndim:
            return source
        source = source[:, 0] if source.shape[1:] == (1,) else source
    # A row without a vector is NaN, which only a blank document may have.
    rows = [_as_array(row) if hasattr(row, "shape") else np.array(row) for row in source]
    blank = np.full(next((row.shape for row in rows if row.ndim), ()), np.nan, np.float32)
    return np.array([row if row.ndim or not blank.ndim else blank for row in rows])


def embed(texts: Sequence[str], encoder: Any, how: Encoding = PLAIN) -> tuple[np.ndarray, int]:
    """A vector for each text (zero for a blank), and how many texts the encoder cut short.

    `encoder` is a name, a folder, or the user's own: a function of a list of texts, or an object
    with such an `encode`.
    """
    with_one = _embed_with_named if isinstance(encoder, str) else _embed_with_own
    parts, spool, n_cut = list(slices(len(texts), WINDOW)), Spool(), 0
    for number, part in enumerate(parts, 1):
        if len(parts) > 1:
            log.info(f"Embedding part {number} of {len(parts)}")
        vectors, cut = with_one(texts[part], encoder, how)
        spool.append(vectors)
        n_cut += 0 if how.in_pieces else int(cut.sum())
    return spool.finish(), n_cut


@functools.lru_cache(maxsize=1)
def load_encoder(name: str, version: str, precision: str) -> Any:
    """A FlaxEncoder if that covers the model, or else a LibraryEncoder."""
    from rltm_jax.embedding.flax_encoder import FlaxEncoder  # only a text not yet cached needs Flax

    log.info(f"Loading the encoder {name}")
    with loading(name):
        try:
            files = Pretrained(name, version)
        except NotCovered as reason:
            log.debug(reason)
            return load_with_library(name, version, precision)
    return FlaxEncoder(files, precision)


def _embed_with_named(texts: Sequence[str], encoder: str, how: Encoding) -> Embedded:
    version = encoder_version(encoder, how.revision)
    prefix, prompt = (how.prompt, "") if how.keeps_default_prompt else ("", how.prompt)

    def whole(some: Sequence[str]) -> Embedded:
        prefixed = [text and prefix + text for text in some]
        return _embed_whole(prefixed, encoder, version, how.precision, prompt)

    vectors, cut = whole(texts)
    if how.in_pieces and cut.any():
        model = load_encoder(encoder, version, how.precision)
        _redo_in_pieces(vectors, texts, cut, model, lambda some: whole(some)[0])
    return vectors, cut


def _embed_with_own(texts: Sequence[str], encoder: Any, how: Encoding) -> Embedded:
    """Not cached: nothing says when the user's object has changed."""
    encode, prefix, prompt = getattr(encoder, "encode", encoder), how.prompt, ""
    if not callable(encode):
        raise InputError("The encoder must be a name, a folder, a function, or have `encode`.")
    if prefix and hasattr(encoder, "default_prompt_name") and not how.keeps_default_prompt:
        encode, prefix, prompt = functools.partial(encode, prompt=prefix), "", prefix

    def vectors_of(some: Sequence[str]) -> np.ndarray:
        distinct = [text for text in dict.fromkeys(some) if text] or [""]
        found = encode([prefix + text for text in distinct])
        found = check_embeddings(found, np.ones(len(distinct), bool))
        rows = {text: row for row, text in enumerate(distinct)}
        return np.pad(found, ((0, 1), (0, 0)))[[rows[text] if text else -1 for text in some]]

    model = LibraryEncoder(encoder)
    if how.in_pieces and not model.limit:
        raise InputError("embed_in_pieces needs a sentence-transformers encoder. Turn it off.")
    vectors, cut = vectors_of(texts), model.measure([prefix + x for x in texts], prompt)[2]
    if how.in_pieces and cut.any():
        _redo_in_pieces(vectors, texts, cut, model, vectors_of)
    return vectors, cut


def _redo_in_pieces(
    vectors: np.ndarray, texts: Sequence[str], cut: np.ndarray, model: Any, vectors_of: Callable
) -> None:
    room = max(model.limit - 8, 1)  # a piece that starts inside a word takes more tokens
    pieces, counts = [], []
    for row in np.flatnonzero(cut).tolist():
        text = texts[row]
        starts = np.array(model.token_starts(text))
        edges = [0, *(part[0] for part in np.array_split(starts, -(-len(starts) // room))[1:])]
        pieces += [text[start:end] for start, end in itertools.pairwise([*edges, len(text)])]
        counts.append(len(edges))
    found, firsts = vectors_of(pieces), np.cumsum(counts) - counts
    # A mean is shorter than its parts; it is given their mean length.
    lengths = np.add.reduceat(np.linalg.norm(found, axis=1), firsts) / counts
    vectors[cut] = unit_rows(np.add.reduceat(found, firsts)) * lengths[:, None]


def _embed_whole(
    texts: Sequence[str], encoder: str, version: str, precision: str, prompt: str
) -> Embedded:
    # Of what earlier releases cached, only vectors in float32 and without a prompt are sound.
    is_plain = precision == "float32" and not prompt
    key = f"{version} {precision}" + ("" if is_plain else f" {prompt!r}")
    with closing(EmbeddingCache(key)) as cache:
        distinct = [text for text in dict.fromkeys(texts) if text] or [""]
        known = {text: entry for text in distinct if (entry := cache.get(text))}
        if missing := [text for text in distinct if text not in known]:
            model = load_encoder(encoder, version, precision)
            for rows, vectors, cut in model.batches(missing, prompt):
                batch = [missing[row] for row in rows]
                if not np.isfinite(vectors).all():
                    raise InputError(
                        f"The encoder {encoder!r} returns NaN in {precision}. Choose another, or "
                        "another encoder_precision."
                    )
                cache.put(batch, vectors, cut)
                known.update(zip(batch, zip(vectors, cut, strict=True), strict=True))
    blank = (np.zeros_like(known[distinct[0]][0]), False)
    entries = [known[text] if text else blank for text in texts]
    vectors = np.array([vector for vector, _ in entries], np.float32).reshape(-1, len(blank[0]))
    return vectors, np.array([cut for _, cut in entries], bool)
