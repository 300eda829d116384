"""A sentence-transformers model: loading it, and feeding it no more than it reads."""

import functools
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax.embedding import hub
from rltm_jax.errors import InputError, option
from rltm_jax.progress import log, progress

BATCH_TOKENS = {"cpu": 768}  # keeps a batch's activations in the cache
ACCELERATOR_BATCH_TOKENS = 32_768
MAX_WORKERS = 4
CHARACTERS_PER_TOKEN = 8  # generous: prose has 4 or 5
PRECISIONS = ("float32", "bfloat16", "float16")
PROMPTS = {  # what their makers ask for, when texts are to be clustered
    r"\be5-(small|base|large)(?!-instruct)": "query: ",
    r"\be5-.*instruct": "Instruct: Identify the topic of the text\nQuery: ",
    r"nomic-embed-text|modernbert-embed": "clustering: ",
    r"embeddinggemma": "task: clustering | query: ",
}


def usual_prompt(name: str) -> str:
    model = Path(name).name.lower()
    return next((prompt for kind, prompt in PROMPTS.items() if re.search(kind, model)), "")


@functools.cache
def fast_precision() -> str:
    """Found without importing PyTorch where it can be, as a cached run needs none."""
    if shutil.which("nvidia-smi"):
        import torch

        if torch.cuda.is_available():
            return "float16"
    processor = Path("/proc/cpuinfo")
    has_it = processor.exists() and re.search(r"\b(avx512|amx)_bf16\b", processor.read_text())
    return "bfloat16" if has_it else "float32"  # emulated, it would be slower


def encoder_id(name: str) -> str:
    """A hub name in full, or a digest of a folder's files: a retrained folder is a new encoder."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return name if "/" in name else f"sentence-transformers/{name}"
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    stamps = tuple((p.relative_to(folder), p.stat().st_size, p.stat().st_mtime_ns) for p in paths)
    return _folder_digest(folder.resolve(), stamps)


@functools.cache
def _folder_digest(folder: Path, stamps: tuple) -> str:
    digest = hashlib.sha256()
    for path, _, _ in stamps:
        if not any(part.startswith(".") for part in path.parts):
            with (folder / path).open("rb") as file:
                digest.update(path.as_posix().encode())
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"folder:{digest.hexdigest()}"


def encoder_version(name: str, revision: str | None = None) -> str:
    """`encoder_id`, and a hub model's revision. It completes a model that is half on disk."""
    identity = encoder_id(name)
    if identity.startswith("folder:"):
        return identity
    if name.startswith(("/", ".", "~")) or name.count("/") > 1:
        raise InputError(f"The encoder folder {name} does not exist. Check {option('encoder')}.")
    with _loading(f"{name}@{revision}" if revision else name):
        return hub.version_of(name, revision)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, the file system and torch each raise their own
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
        raise InputError(
            f"The encoder {name!r} cannot be loaded ({reason}). Check the name and the network, "
            f"give a sentence-transformers folder with {option('encoder')}, or give "
            f"{option('embeddings')}."
        ) from error


@functools.lru_cache(maxsize=1)
def load_encoder(name: str, version: str, precision: str = "float32") -> Any:
    log.info(f"Loading the encoder {name}")
    with _loading(name):
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        logging.disable_progress_bar()
        load = functools.partial(SentenceTransformer, device="cpu")
        if version.startswith("folder:"):
            return _on_best_device(load(os.path.expanduser(name), local_files_only=True), precision)
        repository, _, revision = version.rpartition("@")
        try:  # a copy on disk needs no network
            model = load(repository, revision=revision, local_files_only=True)
        except Exception:
            model = load(repository, revision=revision)
    return _on_best_device(model, precision)


def _on_best_device(model: Any, precision: str) -> Any:
    import torch
    from sentence_transformers.util import get_device_name

    try:
        model.to(get_device_name()).to(getattr(torch, precision))
    except RuntimeError as error:  # out of memory, or a driver that does not match
        log.warning(f"The encoder cannot use the GPU ({str(error).splitlines()[0][:200]}).")
        model.to("cpu").float()
    log.info(f"The encoder runs on {model.device}, in {precision}")
    return model


def token_limit(model: Any) -> int | None:
    has_tokens = hasattr(getattr(model, "tokenizer", None), "pad_token")
    return getattr(model, "max_seq_length", None) if has_tokens else None


def encode_batches(
    model: Any, texts: list[str]
) -> Iterator[tuple[list[str], np.ndarray, list[bool]]]:
    """Batches of about equally many tokens, longest texts first.

    A batch depends only on the texts still to do, so an interrupted job forms the same ones.
    """
    limit = token_limit(model)
    shortened, lengths = shorten(model, texts, limit) if limit else (texts, [64] * len(texts))
    sizes = [min(length, limit or length) for length in lengths]
    budget = BATCH_TOKENS.get(model.device.type, ACCELERATOR_BATCH_TOKENS)
    longest_first = sorted(range(len(texts)), key=lambda i: -sizes[i])
    batches, start, on_cpu = [], 0, model.device.type == "cpu"
    while start < len(texts):
        longest = sizes[longest_first[start]]
        rows = longest_first[start : start + max(budget // max(longest, 1), 1)]
        # Rounding to bfloat16 would make a vector depend on its padding, and so on its batch.
        batches.append([i for i in rows if sizes[i] == longest] if on_cpu else rows)
        start += len(batches[-1])

    def encode(rows: list[int]) -> np.ndarray:
        return _encode(model, [shortened[i] for i in rows])

    with progress("Embedding", sum(sizes)) as advance, _mapping(model, len(batches)) as map_all:
        for rows, vectors in zip(batches, map_all(encode, batches), strict=True):
            yield [texts[i] for i in rows], vectors, [lengths[i] > sizes[i] for i in rows]
            advance(sum(sizes[i] for i in rows))


@contextmanager
def _mapping(model: Any, n_batches: int) -> Iterator[Callable]:
    """A `map` for batches. On a CPU several run at once, so no core waits for the tokeniser."""
    import torch

    n_threads = torch.get_num_threads()
    if model.device.type != "cpu" or n_batches < 4 * MAX_WORKERS:
        try:
            yield map
        finally:
            torch.cuda.empty_cache()  # PyTorch would keep the GPU memory that training needs next
        return
    _encode(model, ["This settles the tokeniser's settings, which threads must not change."])
    n_workers = max(n for n in range(1, MAX_WORKERS + 1) if n_threads % n == 0)
    pool = ThreadPoolExecutor(n_workers, "", torch.set_num_threads, (n_threads // n_workers,))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(n_threads)


def _encode(model: Any, batch: list[str]) -> np.ndarray:
    """JAX may hold most of the GPU already. The batch then shrinks, and at last the CPU serves."""
    import torch

    try:
        vectors = model.encode(batch, batch_size=len(batch), show_progress_bar=False)
        return np.asarray(vectors, np.float32)
    except RuntimeError as error:  # CUDA's is a class of its own, and MPS's is not
        is_full = isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
        if model.device.type == "cpu" or not is_full:
            raise
    if len(batch) == 1:
        log.warning("The GPU has no memory left for the encoder, which goes on with the CPU.")
        return _encode(model.to("cpu").float(), batch)
    half = len(batch) // 2
    return np.concatenate([_encode(model, batch[:half]), _encode(model, batch[half:])])


def shorten(model: Any, texts: list[str], limit: int) -> tuple[list[str], list[int]]:
    """Each text without a tail that the encoder would drop, and its tokens, up to `limit` + 1."""

    def count(some: list[str]) -> list[int]:
        tokens = model.tokenizer(some, truncation=True, max_length=limit + 1)
        return [len(ids) for ids in tokens["input_ids"]]

    def head(text: str) -> str:
        end = text.find(" ", limit * CHARACTERS_PER_TOKEN)
        return text if end < 0 or model.tokenizer.truncation_side == "left" else text[:end]

    heads = list(map(head, texts))
    lengths = [n for start in range(0, len(texts), 512) for n in count(heads[start : start + 512])]
    for i, text in enumerate(texts):
        if lengths[i] <= limit and len(heads[i]) < len(text):  # the cut came too early
            heads[i], lengths[i] = text, count([text])[0]
    return heads, lengths
