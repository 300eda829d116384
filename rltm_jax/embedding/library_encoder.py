"""Runs, with sentence-transformers, a model that the Flax encoder does not cover."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from rltm_jax.embedding.precision import cpu_has_bfloat16
from rltm_jax.embedding.tokenizer import read_openings
from rltm_jax.progress import log, progress

CPU_BATCH_TOKENS = 768  # keeps a batch's activations in the cache
ACCELERATOR_BATCH_TOKENS = 32_768  # by judgement; a batch that does not fit is halved
MOST_THREADS = 4  # by judgement
USUAL_TOKENS = 64  # of a text, for a model that has no tokenizer to ask


def load_with_library(name: str, version: str, precision: str) -> "LibraryEncoder":
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    load = functools.partial(SentenceTransformer, device="cpu")
    if version.startswith("folder:"):
        model = load(os.path.expanduser(name), local_files_only=True)
    else:
        repository, _, revision = version.rpartition("@")
        try:  # a copy on disk needs no network
            model = load(repository, revision=revision, local_files_only=True)
        except Exception:
            model = load(repository, revision=revision)
    return LibraryEncoder(_on_best_device(model, precision))


def _on_best_device(model: Any, precision: str) -> Any:
    """Half precision is bfloat16 where the device has it: in float16, Gemma and T5 overflow."""
    import torch
    from sentence_transformers.util import get_device_name

    device = get_device_name()
    on_gpu = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
    halved = precision != "float32" and (cpu_has_bfloat16() if device == "cpu" else on_gpu)
    precision = "bfloat16" if halved else "float32"
    for weights in model.parameters():  # and not the buffers, which hold rotary frequencies
        if weights.is_floating_point():
            weights.data = weights.data.to(getattr(torch, precision))
    try:
        model.to(device)
    except RuntimeError as error:  # out of memory, or a driver that does not match
        log.warning(f"The encoder cannot use the GPU ({str(error).splitlines()[0][:200]}).")
        model.to("cpu").float()
    log.info(f"The encoder runs with sentence-transformers on {model.device}, in {precision}")
    return model


class LibraryEncoder:
    """It also counts the tokens of a user's own object, if that has a tokenizer."""

    def __init__(self, model: Any) -> None:
        has_tokens = hasattr(getattr(model, "tokenizer", None), "pad_token")
        self.model = model
        self.limit: int | None = getattr(model, "max_seq_length", None) if has_tokens else None

    def token_starts(self, text: str) -> list[int]:
        tokens = self.model.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        return [start for start, _ in tokens["offset_mapping"]]

    def measure(self, texts: Sequence[str], prompt: str) -> tuple[Sequence[str], np.ndarray, Any]:
        """Each text without a tail that would be dropped, its tokens, and whether it has more."""
        if not (limit := self.limit):
            return texts, np.full(len(texts), USUAL_TOKENS), np.zeros(len(texts), bool)
        default = getattr(self.model, "default_prompt_name", None)
        prompt = prompt or (self.model.prompts[default] if default else "")

        def tokenize(some: list[str]) -> list[range]:
            prompted = [prompt + text for text in some]
            found = self.model.tokenizer(prompted, truncation=True, max_length=limit + 1)
            return [range(len(ids)) for ids in found["input_ids"]]

        openings, tokens = read_openings(tokenize, texts, limit)
        sizes = np.array(list(map(len, tokens)))
        keeps_end = self.model.tokenizer.truncation_side == "left"
        return texts if keeps_end else openings, np.minimum(sizes, limit), sizes > limit

    def batches(
        self, texts: Sequence[str], prompt: str
    ) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Some texts' indices, their vectors, and whether each was cut short.

        A batch depends only on the texts still to do, so an interrupted job forms the same ones.
        """
        openings, sizes, cut = self.measure(texts, prompt)
        batches, start, on_cpu = [], 0, self.model.device.type == "cpu"
        budget = CPU_BATCH_TOKENS if on_cpu else ACCELERATOR_BATCH_TOKENS
        longest_first = np.argsort(-sizes, kind="stable").tolist()
        while start < len(texts):
            longest = sizes[longest_first[start]]
            rows = longest_first[start : start + max(budget // max(longest, 1), 1)]
            # Rounding to bfloat16 would make a vector depend on its padding, and so on its batch.
            batches.append([i for i in rows if sizes[i] == longest] if on_cpu else rows)
            start += len(batches[-1])

        def encode(rows: list[int]) -> np.ndarray:
            return _encode(self.model, [openings[i] for i in rows], prompt)

        with (
            progress("Embedding", sizes.sum()) as advance,
            _mapping(self.model, len(batches)) as map_all,
        ):
            for rows, vectors in zip(batches, map_all(encode, batches), strict=True):
                yield rows, vectors, cut[rows]
                advance(sizes[rows].sum())


@contextmanager
def _mapping(model: Any, n_batches: int) -> Iterator[Callable]:
    """A `map` for batches. On a CPU several run at once, so no core waits for the tokeniser."""
    import torch

    n_threads = torch.get_num_threads()
    if model.device.type != "cpu" or n_batches < 4 * MOST_THREADS:
        try:
            yield map
        finally:
            torch.cuda.empty_cache()  # PyTorch would keep the GPU memory that training needs next
        return
    _encode(model, ["This settles the tokeniser's settings, which threads must not change."], "")
    n_workers = max(n for n in range(1, MOST_THREADS + 1) if n_threads % n == 0)
    pool = ThreadPoolExecutor(n_workers, "", torch.set_num_threads, (n_threads // n_workers,))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(n_threads)


def _encode(model: Any, batch: list[str], prompt: str) -> np.ndarray:
    """JAX may hold most of the GPU already. The batch then shrinks, and at last the CPU serves."""
    import torch

    try:
        vectors = model.encode(
            batch, prompt=prompt or None, batch_size=len(batch), show_progress_bar=False
        )
        return np.asarray(vectors, np.float32)
    except RuntimeError as error:  # CUDA's is a class of its own, and MPS's is not
        is_full = isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
        if model.device.type == "cpu" or not is_full:
            raise
    if len(batch) == 1:
        log.warning("The GPU has no memory left for the encoder, which goes on with the CPU.")
        return _encode(model.to("cpu").float(), batch, prompt)
    half = len(batch) // 2
    return np.concatenate([_encode(model, part, prompt) for part in (batch[:half], batch[half:])])
