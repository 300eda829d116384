"""Texts to token ids, reading no more of a long text than the encoder does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax.disk.spool import slices
from rltm_jax.errors import InputError

CHARACTERS_PER_TOKEN = 8  # generous: prose has 4 or 5
TEXTS_AT_ONCE = 2048  # bounds the memory of the library's results; by judgement


class Tokenizer:
    """A tokenizer.json, as sentence-transformers sets it up. `limit` counts all of a text's ids."""

    def __init__(self, path: Path, settings: Mapping[str, Any], limit: int, lower: bool) -> None:
        import tokenizers
        from tokenizers import normalizers

        self.limit = limit
        self._library = tokenizers.Tokenizer.from_file(str(path))
        self._library.no_padding()  # the file may hold either, at a length that is not the model's
        self._library.no_truncation()
        normalizer = self._library.normalizer
        takes_file_as_is = settings.get("tokenizer_class", "").startswith(("PreTrained", "Token"))
        if isinstance(normalizer, normalizers.BertNormalizer) and not takes_file_as_is:
            normalizer = normalizers.BertNormalizer(
                handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
                strip_accents=settings.get("strip_accents"),
                lowercase=settings.get("do_lower_case", True),
            )
        steps = [normalizers.Lowercase()] if lower else []
        if normalizer is not None:
            steps.append(normalizer)
        self._library.normalizer = normalizers.Sequence(steps)
        self._n_closing = self._library.encode("a").special_tokens_mask[::-1].index(0)

    def ids(self, texts: Sequence[str], limit: int) -> tuple[list[np.ndarray], np.ndarray]:
        """Each text's ids, and whether it was cut short."""
        found = []
        for part in slices(len(texts), TEXTS_AT_ONCE):
            openings = [_opening(text, limit * CHARACTERS_PER_TOKEN) for text in texts[part]]
            encoded = self._library.encode_batch_fast(openings)
            for text, opening, tokens in zip(texts[part], openings, encoded, strict=True):
                if len(tokens) <= limit and len(opening) < len(text):  # the cut came too early
                    tokens = self._library.encode(text)
                found.append(np.array(tokens.ids, np.int32))
        cut = np.array([len(ids) > limit for ids in found], bool)
        for row in np.flatnonzero(cut):
            end = len(found[row]) - self._n_closing
            found[row] = np.delete(found[row], slice(limit - self._n_closing, end))
        return found, cut

    def padded(
        self, texts: Sequence[str], length: int | None = None, prompt: str = ""
    ) -> np.ndarray:
        """[texts, length], with -1 for padding. By default the longest text sets the length."""
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise InputError("Give the tokenizer a list of strings.")
        if length is not None and length <= self._library.num_special_tokens_to_add(False):
            raise InputError(f"A length of {length} leaves no room for a text's own tokens.")
        found, _ = self.ids([prompt + x for x in texts], min(length or self.limit, self.limit))
        tokens = np.full((len(found), length or max(map(len, found), default=1)), -1, np.int32)
        for row, ids in zip(tokens, found, strict=True):
            row[: len(ids)] = ids
        return tokens

    def count_prompt(self, prompt: str) -> int:
        """With the special tokens before it."""
        return len(self._library.encode(prompt)) - self._n_closing if prompt else 0

    def token_starts(self, text: str) -> list[int]:
        return [start for start, _ in self._library.encode(text, add_special_tokens=False).offsets]


def _opening(text: str, length: int) -> str:
    end = text.find(" ", length)
    return text if end < 0 else text[:end]
