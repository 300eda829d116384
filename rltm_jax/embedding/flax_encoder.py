"""Runs an `Encoder` over many texts, on all of this process's devices."""

import functools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from rltm_jax.embedding.encoder import Encoder
from rltm_jax.embedding.packing import TOKENS_PER_TEXT, Packed, pack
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
        self.files, self.precision, self.limit = files, precision, files.limit
        self.mesh = Mesh(np.array(devices or jax.local_devices()), ("rows",))
        with ThreadPoolExecutor(1) as pool:
            params = pool.submit(self._placed_params)
            self.tokenizer, self.params = files.tokenizer, params.result()
        kind = self.mesh.devices[0].device_kind
        where = f"{self.mesh.size} × {kind}" if self.mesh.size > 1 else kind
        log.info(f"The encoder runs on {where}")

    def _placed_params(self) -> Any:
        params = self.files.read_params()
        for layer in params["layers"].values():
            if "kernel" in layer:  # rounded once, and not for each batch
                layer["kernel"] = layer["kernel"].astype(self.precision, copy=False)
        return self._place(params, WHOLE)

    def _place(self, tree: Any, layout: PartitionSpec) -> Any:
        return jax.device_put(tree, NamedSharding(self.mesh, layout))

    def token_starts(self, text: str) -> list[int]:
        return self.tokenizer.token_starts(text)

    def batches(
        self, texts: Sequence[str], prompt: str
    ) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Some texts' indices, their vectors, and whether each was cut short."""
        prompt = prompt or self.files.default_prompt
        encoder = Encoder(**self.files.fields(prompt), precision=self.precision)
        ids, cut = self.tokenizer.ids([prompt + text for text in texts], self.limit)
        on_cpu = self.mesh.devices[0].platform == "cpu"
        size = CPU_BATCH_TOKENS if on_cpu else ACCELERATOR_BATCH_TOKENS
        saving = CPU_SAVING if on_cpu else ACCELERATOR_SAVING
        batches = list(pack(ids, size, self.mesh.size, saving))
        leading = {id(batch) for batch in {x.tokens.shape: x for x in batches}.values()}
        batches.sort(key=lambda x: id(x) not in leading)  # so that the shapes compile side by side
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS) if on_cpu else 2)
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
