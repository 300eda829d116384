"""Runs an `Encoder` over many texts, packed into rows, on all of this process's devices."""

import bisect
import functools
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rltm_jax.embedding.encoder import Encoder
from rltm_jax.embedding.pretrained import Pretrained
from rltm_jax.progress import log, progress

# A device's tokens in a batch. On a CPU, 512 and 1,024 measured alike and 2,048 was 7% slower.
# The accelerator's is by judgement.
CPU_BATCH_TOKENS, ACCELERATOR_BATCH_TOKENS = 512, 16_384
# What attention must save, in tokens × row length, to pay for a compilation. The CPU's is measured
# with the default encoder, and the accelerator's is by judgement.
CPU_SAVING, ACCELERATOR_SAVING = 2.5e6, 2.5e9
MOST_THREADS = 16  # batches in flight; one alone leaves cores idle between its products
BY_ROW, WHOLE = PartitionSpec("rows"), PartitionSpec()
SHORTEST_ROW = 64  # below this, attention is too small a share to matter
TOKENS_PER_TEXT = 4  # a row has room for a text in so many tokens; a one-word text takes 3
# Up to this length, rows are made to hold two usual texts. In a simulation of five corpora
# that came within 2% of the best length.
LONGEST_PAIR, ROW_STEP = 256, 32


class Packed(NamedTuple):
    tokens: np.ndarray  # [rows, length], and -1 where there is none
    texts: np.ndarray  # [rows, length]: each token's text, numbered within its row
    sources: np.ndarray  # [rows, length // TOKENS_PER_TEXT]: each text's index, or -1


def pack(
    ids: Sequence[np.ndarray], batch_tokens: int, n_devices: int, least_saving: float
) -> Iterator[Packed]:
    """Fills each row with the longest texts that fit, in batches of `batch_tokens` a device.

    Attention costs a token as much as its row is long, and each length costs a compilation. So rows
    get shorter only when the tokens left, times the fall in length, come to `least_saving`.
    """
    waiting = defaultdict[int, list[int]](list)
    for index in reversed(range(len(ids))):
        waiting[len(ids[index])].append(index)
    sizes = sorted(waiting)
    n_texts = len(ids)
    n_tokens = sum(map(len, ids))
    length = 0
    pair = ROW_STEP * math.ceil(2 * n_tokens / max(n_texts, 1) / ROW_STEP)
    usual = min(max(pair, SHORTEST_ROW), LONGEST_PAIR)
    while n_texts:
        wanted = usual if sizes[-1] <= usual else 1 << (sizes[-1] - 1).bit_length()
        if not length or n_tokens * (length - wanted) >= least_saving:
            length = wanted
        n_rows = max(batch_tokens // length, 1) * n_devices
        widths = length, length, length // TOKENS_PER_TEXT
        batch = Packed(*(np.full((n_rows, width), -1, np.int32) for width in widths))
        for tokens, texts, sources in zip(*batch, strict=True):
            start = 0
            for number in range(len(sources)):
                if (place := bisect.bisect_right(sizes, length - start) - 1) < 0:
                    break
                size = sizes[place]
                sources[number] = index = waiting[size].pop()
                if not waiting[size]:
                    del sizes[place]
                tokens[start : start + size] = ids[index]
                texts[start : start + size] = number
                start += size
                n_texts -= 1
                n_tokens -= size
        yield batch


@functools.partial(jax.jit, static_argnums=(0, 1))
def encode_rows(encoder: Encoder, mesh: Mesh, params: Any, tokens: Array, texts: Array) -> Array:
    def on_device(params: Any, tokens: Array, texts: Array) -> Any:
        n_texts = tokens.shape[1] // TOKENS_PER_TEXT
        return encoder.apply({"params": params}, tokens, texts, n_texts, method="packed")

    if mesh.size == 1:
        return on_device(params, tokens, texts)
    spread = jax.shard_map(on_device, mesh=mesh, in_specs=(WHOLE, BY_ROW, BY_ROW), out_specs=BY_ROW)
    return spread(params, tokens, texts)


class FlaxEncoder:
    """It uses only this process's devices, since each process has texts of its own to embed."""

    def __init__(self, files: Pretrained, precision: str, devices: Sequence | None = None) -> None:
        self.files = files
        self.precision = precision
        self.limit = files.limit
        self.mesh = Mesh(np.array(devices or jax.local_devices()), ("rows",))
        self.on_cpu = self.mesh.devices[0].platform == "cpu"
        with ThreadPoolExecutor(1) as pool:
            params = pool.submit(self._placed_params)
            self.tokenizer = files.tokenizer
            self.params = params.result()
        kind = self.mesh.devices[0].device_kind
        where = f"{self.mesh.size} × {kind}" if self.mesh.size > 1 else kind
        log.info(f"The encoder runs on {where}")

    def _placed_params(self) -> Any:
        params = self.files.read_params()
        # A CPU would widen all layers' weights again for each batch, to pick a layer's out.
        for layer in () if self.on_cpu else params["layers"].values():
            if "kernel" in layer:  # rounded once, and not for each batch
                layer["kernel"] = layer["kernel"].astype(self.precision, copy=False)
        return self._place(params, WHOLE)

    def _place(self, tree: Any, layout: PartitionSpec) -> Any:
        return jax.device_put(tree, NamedSharding(self.mesh, layout))

    def token_starts(self, text: str) -> list[int]:
        return self.tokenizer.token_starts(text)

    def are_too_long(self, texts: Sequence[str], prompt: str) -> np.ndarray:
        prompt = prompt or self.files.default_prompt
        return self.tokenizer.ids([prompt + text for text in texts], self.limit)[1]

    def batches(
        self, texts: Sequence[str], prompt: str
    ) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Some texts' indices, their vectors, and whether each was cut short."""
        prompt = prompt or self.files.default_prompt
        encoder = Encoder(**self.files.fields(prompt), precision=self.precision)
        ids, cut = self.tokenizer.ids([prompt + text for text in texts], self.limit)
        size = CPU_BATCH_TOKENS if self.on_cpu else ACCELERATOR_BATCH_TOKENS
        saving = CPU_SAVING if self.on_cpu else ACCELERATOR_SAVING
        batches = list(pack(ids, size, self.mesh.size, saving))
        leading = {id(batch) for batch in {x.tokens.shape: x for x in batches}.values()}
        batches.sort(key=lambda x: id(x) not in leading)  # so that the shapes compile side by side
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS) if self.on_cpu else 2)
        try:
            with progress("Embedding", sum(map(len, ids))) as advance:
                for rows, vectors in pool.map(functools.partial(self._encode, encoder), batches):
                    yield rows, vectors, cut[rows]
                    advance(sum(len(ids[row]) for row in rows))
        finally:
            pool.shutdown(cancel_futures=True)

    def _encode(self, encoder: Encoder, batch: Packed) -> tuple[list[int], np.ndarray]:
        found = encode_rows(encoder, self.mesh, self.params, *self._place(batch[:2], BY_ROW))
        used = batch.sources >= 0
        return batch.sources[used].tolist(), np.asarray(found)[used]
