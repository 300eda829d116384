"""What a job needs of memory, what the machine has, and how much steps at once."""

import contextlib
import math
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import psutil
from ml_collections import ConfigDict

from rltm_jax.core.fast.counts import PIECE
from rltm_jax.core.spec import Spec
from rltm_jax.corpus import Corpus
from rltm_jax.errors import InputError
from rltm_jax.fit.inputs import SAMPLE, graph_size, training_rows
from rltm_jax.runs import devices
from rltm_jax.runs.padding import SMALL_BLOCK
from rltm_jax.runs.program import Program, dense_weights

CACHE_FLOATS = 2**19  # 2 MB: about what one CPU core keeps close
CPU_RESIDENT_BYTES = 1 << 30  # a CPU reads a larger corpus from its files at little cost
PROGRAM_BYTES = 700 << 20  # Python, JAX and the compiler
SIZES = "vocab_size, n_topics or hidden_sizes"
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Need(NamedTuple):
    size: float  # bytes
    what: str
    remedy: str
    on_device: bool = True


def host_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    for path in CGROUP_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def device_bytes(config: ConfigDict) -> int:
    if config.memory_gb:
        return int(config.memory_gb * 1e9)
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit") or host_bytes()


def document_bytes(corpus: Corpus, spec: Spec) -> float:
    """Of a mean document on the device."""
    distinct = corpus.counts.nnz / corpus.counts.shape[0]
    counts = 8 * (distinct + PIECE / 2) if devices.on_cpu() else spec.vocab_size
    vectors = 4 * spec.embedding_size * (2 if spec.reads_neighbours else 1)
    return counts + vectors + sum(x[0].nbytes for x in corpus.columns.values()) + 12


def is_streamed(config: ConfigDict, corpus: Corpus, spec: Spec) -> bool:
    if config.feed is not None:
        return config.feed == "blocks"
    room = min(device_bytes(config) / 4, CPU_RESIDENT_BYTES if devices.on_cpu() else np.inf)
    return len(training_rows(config, corpus)) * document_bytes(corpus, spec) > room


def word_pairs(corpus: Corpus) -> tuple[float, float]:
    """All documents' pairs of words, and a bound on how many of them are distinct."""
    pairs = float(np.square(np.diff(corpus.counts.indptr), dtype=float).sum() / 2)
    return pairs, min(pairs, len(corpus.vocabulary) ** 2 / 2)


def posting_bytes(corpus: Corpus) -> float:
    return corpus.counts.shape[0] * corpus.counts.shape[1] / 8


def weight_bytes(spec: Spec) -> int:
    n_weights = dense_weights(spec)
    if spec.inputs != "embedding":
        first_layer = (*spec.hidden_layers, spec.n_topics)[0]
        n_weights += len(spec.distribution.heads) * spec.vocab_size * first_layer
    return 4 * n_weights


def choose_micro_batch_size(spec: Spec) -> int | None:
    """It bounds the table of documents by words, which a one-hot policy does without."""
    if spec.distribution.one_hot or spec.normalization == "batch":
        return None
    if not devices.on_cpu():
        return 8192
    # Fewer than 128 rows, or than twice the topics, and β's traffic outweighs the cache's gain.
    rows = max(CACHE_FLOATS / spec.vocab_size, 128, 2 * spec.n_topics)
    return min(2 ** round(math.log2(rows / min(spec.estimator_part.actions, 4))), 512)


def _run_needs(program: Program, n_runs: int = 1) -> list[Need]:
    """Of runs while they step."""
    spec = program.spec
    rows = min(spec.micro_batch_size or program.shard_size, program.shard_size)
    activations = 12 * sum(spec.hidden_layers) + 30 * spec.n_topics
    if not spec.distribution.one_hot:
        activations = (activations + 3 * spec.vocab_size) * spec.estimator_part.actions
    row = spec.embedding_size + (spec.vocab_size if program.dense else 0)
    batch = program.shard_size * row + program.batch_size * spec.n_topics
    micro = "micro_batch_size" if spec.micro_batch_size else "batch_size"
    return [
        Need(16 * n_runs * weight_bytes(spec), "weights", f"Lower {SIZES}"),
        Need(4 * n_runs * rows * activations, "activations", f"Lower {micro}"),
        Need(4 * n_runs * batch, "batches", "Lower batch_size"),
    ]


def choose_width(config: ConfigDict, program: Program, n_runs: int) -> int:
    """A chunk's runs. On each device: what fits a core's cache, or half an accelerator's memory."""
    n_groups = program.n_devices // program.n_shards
    per_group = math.ceil(n_runs / n_groups)
    at_once = config.chunk_size
    if at_once is None:
        budget = 4 * CACHE_FLOATS if devices.on_cpu() else device_bytes(config) // 2
        fitting = int(budget // sum(need.size for need in _run_needs(program)))
        at_once = max(min(fitting, per_group // devices.count_workers(program.n_devices)), 1)
    n_chunks = math.ceil(per_group / at_once)
    return n_groups * math.ceil(per_group / n_chunks)


def estimate(
    config: ConfigDict, program: Program, corpus: Corpus, n_runs: int, n_held: int
) -> list[Need]:
    """Memory that no file backs. Several CPU devices count as one."""
    spec = program.spec
    width = choose_width(config, program, n_runs)
    copies = jax.local_device_count() if devices.on_cpu() and program.n_devices > 1 else 1
    at_once = width * program.n_shards // program.n_devices
    n_chunks = min(devices.count_workers(program.n_devices), math.ceil(n_runs / width))
    stepping = copies * at_once * n_chunks
    needs = _run_needs(program, stepping)
    if config.chunk_size and at_once > 1:
        needs = [need._replace(remedy="Lower chunk_size") for need in needs]
    each = document_bytes(corpus, spec)
    if program.streamed:  # one block in use, and the next while it is gathered
        size = 5 * stepping * program.segment_steps * program.shard_size * each
        needs.append(Need(size, "blocks of the corpus", "Lower batch_size"))
    else:
        size = copies * (program.n_documents + len(corpus.test_rows)) * each
        needs.append(Need(size, "the corpus", "Set feed=blocks"))
    if not program.npmi_every:
        size = posting_bytes(corpus) if program.postings else 24 * word_pairs(corpus)[1]
        needs.append(Need(size, "word pairs", "Set npmi_every=10"))
    steps = config.epochs * program.steps_per_epoch
    votes = 16 * n_held * spec.n_topics * min(program.n_documents, SAMPLE)
    on_host = [
        Need(8 * n_held * weight_bytes(spec), "results", f"Lower seeds, {SIZES}"),
        Need(72 * n_held * steps, "the history", "Lower epochs or seeds"),
        Need(votes, "comparing seeds", "Lower seeds or n_topics"),
        Need(PROGRAM_BYTES, "the program itself", "Raise memory_gb"),
    ]
    if spec.reads_neighbours or config.start == "graph":
        linked = min(corpus.counts.shape[0], graph_size(config, corpus))
        size = linked * (16 * SMALL_BLOCK + 20 * spec.embedding_size)
        on_host.append(Need(size, "the neighbour graph", "Lower graph_size"))
    return needs + [need._replace(on_device=False) for need in on_host]


def require_memory(config: ConfigDict, needs: list[Need]) -> None:
    if devices.on_cpu():
        _require(needs, device_bytes(config), "memory")
    else:
        _require([x for x in needs if x.on_device], device_bytes(config), "each device's memory")
        _require([x for x in needs if not x.on_device], host_bytes(), "the host's memory")


def _require(needs: list[Need], room: int, name: str) -> None:
    total = sum(need.size for need in needs)
    if total > room:
        most = max(needs)
        raise InputError(
            f"This job needs about {total / 1e9:,.1f} GB of {name}, and there is "
            f"{room / 1e9:,.1f} GB; {most.size / 1e9:,.1f} GB is for {most.what}. {most.remedy}."
        )
