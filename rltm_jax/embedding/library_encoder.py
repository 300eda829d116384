"""Runs, with sentence-transformers, a model that the Flax encoder does not cover."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rltm_jax.disk.spool import slices
from rltm_jax.embedding.identity import folder_of
from rltm_jax.embedding.precision import cpu_has_bfloat16
from rltm_jax.progress import log, progress

TEXTS_AT_ONCE = 512  # which are then cached, so that an interrupted job loses no more


def load_with_library(name: str, version: str, precision: str) -> "LibraryEncoder":
    """Half precision is bfloat16 where the device has it: in float16, Gemma and T5 overflow."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.util import get_device_name
    from transformers.utils import logging

    logging.disable_progress_bar()
    if version.startswith("folder:"):
        model = SentenceTransformer(str(folder_of(name, version)), device="cpu")
    else:
        repository, _, revision = version.rpartition("@")
        load = functools.partial(SentenceTransformer, repository, revision=revision, device="cpu")
        try:  # a copy on disk needs no network
            model = load(local_files_only=True)
        except Exception:
            model = load()
    device = get_device_name()
    if device.startswith("cuda"):
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bfloat16 = device == "cpu" and cpu_has_bfloat16()
    kind = torch.bfloat16 if has_bfloat16 and precision != "float32" else torch.float32
    for weights in model.parameters():  # and not the buffers, which hold rotary frequencies
        if weights.is_floating_point():
            weights.data = weights.data.to(kind)
    log.info(f"The encoder runs with sentence-transformers on {device}, in {kind}")
    return LibraryEncoder(model, device)


class LibraryEncoder:
    """It also counts the tokens of a user's own object, if that has a tokenizer."""

    def __init__(self, model: Any, device: str = "cpu") -> None:
        has_tokens = hasattr(getattr(model, "tokenizer", None), "pad_token")
        self.model = model
        self.device = device
        self.limit: int | None = getattr(model, "max_seq_length", None) if has_tokens else None

    def token_starts(self, text: str) -> list[int]:
        tokens = self.model.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        return [start for start, _ in tokens["offset_mapping"]]

    def are_too_long(self, texts: Sequence[str], prompt: str) -> np.ndarray:
        if not (limit := self.limit):
            return np.zeros(len(texts), bool)
        if not prompt and (default := getattr(self.model, "default_prompt_name", None)):
            prompt = self.model.prompts[default]
        tokenize = functools.partial(self.model.tokenizer, truncation=True, max_length=limit + 1)
        return np.array([len(tokenize(prompt + text)["input_ids"]) > limit for text in texts], bool)

    def batches(
        self, texts: Sequence[str], prompt: str
    ) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Some texts' indices, their vectors, and whether each was cut short."""
        import torch

        longest_first = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
        with progress("Embedding", len(texts)) as advance:
            for part in slices(len(texts), TEXTS_AT_ONCE):
                rows = longest_first[part]
                some = [texts[row] for row in rows]
                yield rows, self._encode(some, prompt), self.are_too_long(some, prompt)
                advance(len(some))
        torch.cuda.empty_cache()  # PyTorch would keep the GPU memory that training needs next

    def _encode(self, texts: list[str], prompt: str) -> np.ndarray:
        try:
            vectors = self.model.encode(
                texts, prompt=prompt or None, device=self.device, show_progress_bar=False
            )
        except RuntimeError as error:  # JAX may hold the GPU's memory, or the driver may not match
            if self.device == "cpu":
                raise
            reason = str(error).splitlines()[0][:200]
            log.warning(f"The encoder cannot use the GPU ({reason}), and goes on with the CPU.")
            self.device = "cpu"
            self.model.to("cpu").float()
            return self._encode(texts, prompt)
        return np.asarray(vectors, np.float32)
