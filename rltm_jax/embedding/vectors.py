"""Texts to sentence embeddings, from a named encoder through the cache, or from one's own."""

import functools
import itertools
import math
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils

from rltm_jax.disk.spool import Spool, slices
from rltm_jax.embedding.cache import EmbeddingCache
from rltm_jax.embedding.given import check_embeddings
from rltm_jax.embedding.identity import encoder_version, loading
from rltm_jax.embedding.library_encoder import LibraryEncoder, load_with_library
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.embedding.pretrained import NotCovered, Pretrained
from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.text.weighting import unit_rows

if TYPE_CHECKING:
    from rltm_jax.embedding.flax_encoder import FlaxEncoder

WINDOW = 50_000  # texts in memory at once
SHOUTING_SAMPLE = 300  # characters
Embedded = tuple[np.ndarray, np.ndarray]  # the vectors, and which texts were cut short
OwnEncoder = Any  # a function of a list of texts, or an object with such an `encode`


class Encoding(NamedTuple):
    """How an encoder is run. A model stores it, so that new texts are embedded as its own were."""

    in_pieces: bool = False  # gives a long text the mean vector of its pieces
    precision: str | None = "float32"  # None is this device's fastest
    prompt: str = ""  # in place of the encoder's default prompt, if it has one
    revision: str | None = None  # of a hub model; None is the one on disk, or else the latest
    prefix: str = ""  # between the prompt and each text
    lowers_capitals: bool = False  # in which a cased encoder would see a subject of their own
    most_pieces: int | None = None  # that are read of a text, evenly spread over it


PLAIN = Encoding()


def embed(
    texts: Sequence[str], encoder: str | OwnEncoder, how: Encoding = PLAIN, in_shares: bool = False
) -> tuple[np.ndarray, int]:
    """A vector for each text (zero for a blank), and how many texts the encoder cut short.

    With `in_shares`, each process under `jax.distributed` gives the same texts and embeds a share.
    """
    embed_window = _embed_share if in_shares and jax.distributed.is_initialized() else _embed_window
    parts = list(slices(len(texts), WINDOW))
    spool = Spool()
    n_cut = 0
    for number, part in enumerate(parts, 1):
        if len(parts) > 1:
            log.info(f"Embedding part {number} of {len(parts)}")
        vectors, cut = embed_window(texts[part], encoder, how)
        spool.append(vectors)
        n_cut += int(cut.sum())
    return spool.finish(), n_cut


def _embed_share(texts: Sequence[str], encoder: str | OwnEncoder, how: Encoding) -> Embedded:
    """The distinct texts are dealt out in turn, so that copies get the very same vector."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    n_processes = jax.process_count()
    dealt = list(places) + [""] * (-len(places) % n_processes)
    own = None
    try:
        own = _embed_window(dealt[jax.process_index() :: n_processes], encoder, how)
    finally:  # or the others would wait for a process that has failed
        has_failed = multihost_utils.process_allgather(np.bool_(own is None))
    if has_failed.any():
        raise InputError(f"Process {has_failed.argmax()} could not embed its share of the texts.")
    vectors, cut = multihost_utils.process_allgather(own)
    turns, processes = np.divmod(np.array([places[text] for text in texts], int), n_processes)
    return vectors[processes, turns], cut[processes, turns]


def _embed_window(texts: Sequence[str], encoder: str | OwnEncoder, how: Encoding) -> Embedded:
    runner = _Named(encoder, how) if isinstance(encoder, str) else _Own(encoder, how)

    if how.lowers_capitals:
        texts = list(map(_without_shouting, texts))

    def embed_whole(some: Sequence[str]) -> Embedded:
        distinct = [text for text in dict.fromkeys(some) if text] or [""]
        vectors, cut = runner.embed([how.prefix + text for text in distinct])
        places = {text: place for place, text in enumerate(distinct)}
        rows = np.array([places[text] if text else -1 for text in some], int)
        return np.pad(vectors, ((0, 1), (0, 0)))[rows], np.append(cut, False)[rows]

    is_long = how.in_pieces and runner.are_too_long([how.prefix + text for text in texts])
    if not np.any(is_long):
        return embed_whole(texts)
    split = [[text] for text in texts]
    for row in np.flatnonzero(is_long).tolist():
        pieces = _pieces(texts[row], runner.model)
        n_read = min(len(pieces), how.most_pieces or len(pieces))
        split[row] = [pieces[round(x)] for x in np.linspace(0, len(pieces) - 1, n_read).tolist()]
    found, _ = embed_whole(list(itertools.chain.from_iterable(split)))
    sizes = np.array(list(map(len, split)))
    firsts = np.cumsum(sizes) - sizes
    vectors = found[firsts]
    # A mean is shorter than its parts; it is given their mean length.
    lengths = np.add.reduceat(np.linalg.norm(found, axis=1), firsts) / sizes
    vectors[is_long] = (unit_rows(np.add.reduceat(found, firsts)) * lengths[:, None])[is_long]
    return vectors, np.zeros(len(texts), bool)


def _without_shouting(text: str) -> str:
    """A text that is mostly in capitals, as it would usually be written."""
    opening = text[:SHOUTING_SAMPLE]
    is_shouted = sum(map(str.isupper, opening)) > 2 * sum(map(str.islower, opening))
    return text.capitalize() if is_shouted else text


def _pieces(text: str, model: "FlaxEncoder | LibraryEncoder") -> list[str]:
    assert model.limit is not None
    room = max(model.limit - 8, 1)  # a piece that starts inside a word takes more tokens
    starts = np.array(model.token_starts(text))
    parts = np.array_split(starts, math.ceil(len(starts) / room))
    edges = [0, *(part[0] for part in parts[1:]), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(edges)]


class _Named:
    """An encoder on the hub or in a folder. It is loaded only for a text that is not cached."""

    def __init__(self, name: str, how: Encoding) -> None:
        self.name = name
        self.prompt = how.prompt
        self.version = encoder_version(name, how.revision)
        self.precision = how.precision or fast_precision()

    @property
    def model(self) -> "FlaxEncoder | LibraryEncoder":
        return load_encoder(self.name, self.version, self.precision)

    def _cache(self) -> closing[EmbeddingCache]:
        key = f"{self.version} {self.precision}"
        if self.precision != "float32" or self.prompt:
            key += f" {self.prompt!r}"
        return closing(EmbeddingCache(key))

    def are_too_long(self, texts: list[str]) -> np.ndarray:
        with self._cache() as cache:
            known = {text: entry[1] for text in texts if (entry := cache.get(text))} | {"": False}
        if missing := [text for text in texts if text not in known]:
            known.update(zip(missing, self.model.are_too_long(missing, self.prompt), strict=True))
        return np.array([known[text] for text in texts], bool)

    def embed(self, texts: list[str]) -> Embedded:
        with self._cache() as cache:
            known = {text: entry for text in texts if (entry := cache.get(text))}
            if missing := [text for text in texts if text not in known]:
                for rows, vectors, cut in self.model.batches(missing, self.prompt):
                    if not np.isfinite(vectors).all():
                        raise InputError(
                            f"The encoder {self.name!r} returns NaN in {self.precision}. Choose "
                            "another, or another encoder_precision."
                        )
                    batch = [missing[row] for row in rows]
                    cache.put(batch, vectors, cut.tolist())
                    known.update(zip(batch, zip(vectors, cut, strict=True), strict=True))
        vectors = np.array([known[text][0] for text in texts], np.float32)
        return vectors, np.array([known[text][1] for text in texts], bool)


class _Own:
    """The user's own encoder. It is not cached, since nothing says when it has changed."""

    def __init__(self, encoder: OwnEncoder, how: Encoding) -> None:
        self.encode: Any = getattr(encoder, "encode", encoder)
        self.model = LibraryEncoder(encoder)
        self.prompt = how.prompt
        if not callable(self.encode):
            raise InputError("The encoder must be a name, a folder, a function, or have `encode`.")

    def are_too_long(self, texts: list[str]) -> np.ndarray:
        """None is, for a function that has no tokenizer to ask."""
        return self.model.are_too_long(texts, self.prompt)

    def embed(self, texts: list[str]) -> Embedded:
        if self.prompt and hasattr(self.model.model, "default_prompt_name"):
            found = self.encode(texts, prompt=self.prompt)
        else:
            found = self.encode([self.prompt + text for text in texts])
        vectors = check_embeddings(found, np.ones(len(texts), bool))
        return vectors, self.are_too_long(texts)


@functools.lru_cache(maxsize=1)
def load_encoder(name: str, version: str, precision: str) -> "FlaxEncoder | LibraryEncoder":
    """The library runs only what our Flax module does not cover."""
    from rltm_jax.embedding.flax_encoder import FlaxEncoder  # only a text not yet cached needs Flax

    log.info(f"Loading the encoder {name}")
    with loading(name):
        try:
            files = Pretrained(name, version)
        except NotCovered as reason:
            log.debug(reason)
            return load_with_library(name, version, precision)
    return FlaxEncoder(files, precision)
