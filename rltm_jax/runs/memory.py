"""What a job needs of memory, what the machine has, and how many runs step at once."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import psutil
from ml_collections import ConfigDict

from rltm_jax.clustering.neighbours import QUERIES
from rltm_jax.core.fast.counts import PIECE
from rltm_jax.core.spec import Spec
from rltm_jax.corpus import Corpus
from rltm_jax.errors import InputError
from rltm_jax.runs.program import SAMPLE, Program, dense_weights
from rltm_jax.runs.starts import training_rows

CACHE_FLOATS = 2**19  # 2 MB: about what one CPU core keeps close
CPU_RESIDENT_BYTES = 1 << 30  # a CPU reads a larger corpus from its files at little cost
PROGRAM_BYTES = 700 << 20  # Python, JAX and the compiler
SIZES = "vocab_size, n_topics or hidden_sizes"
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Need(NamedTuple):
    size: float  # bytes
    on_device: bool
    what: str
    remedy: str


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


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
    counts = 8 * (distinct + PIECE / 2) if on_cpu() else spec.vocab_size
    own = sum(x[0].nbytes for x in corpus.columns.values())
    return 4 * spec.embedding_size * (1 + spec.reads_neighbours) + counts + own + 12


def is_streamed(config: ConfigDict, corpus: Corpus, spec: Spec) -> bool:
    if config.feed is not None:
        return config.feed == "blocks"
    room = min(device_bytes(config) / 4, CPU_RESIDENT_BYTES if on_cpu() else np.inf)
    return len(training_rows(config, corpus)) * document_bytes(corpus, spec) > room


def word_pairs(corpus: Corpus) -> tuple[float, float]:
    """All documents' pairs of words, and a bound on how many of them are distinct."""
    pairs = float(np.square(np.diff(corpus.counts.indptr), dtype=float).sum() / 2)
    return pairs, min(pairs, len(corpus.vocabulary) ** 2 / 2)


def posting_bytes(corpus: Corpus) -> float:
    return corpus.counts.shape[0] * corpus.counts.shape[1] / 8


def weight_bytes(spec: Spec) -> int:
    first = (*spec.hidden_layers, spec.n_topics)[0]
    by_word = (spec.inputs != "embedding") * len(spec.distribution.heads) * spec.vocab_size * first
    return 4 * (dense_weights(spec) + by_word)


def _run_needs(program: Program) -> list[Need]:
    """Of one run while it steps."""
    spec, size = program.spec, program.shard_size
    rows = min(spec.micro_batch_size or size, size)
    activations = rows * (
        3 * spec.vocab_size * (not spec.distribution.one_hot)
        + 12 * sum(spec.hidden_layers)
        + 30 * spec.n_topics
    )
    activations *= 1 if spec.distribution.one_hot else spec.estimator_part.actions
    batch = size * (spec.embedding_size + program.dense * spec.vocab_size)
    batch += program.batch_size * spec.n_topics
    micro = "micro_batch_size" if spec.micro_batch_size else "batch_size"
    return [
        Need(16 * weight_bytes(spec), True, "weights", f"Lower {SIZES}"),
        Need(4 * activations, True, "activations", f"Lower {micro}"),
        Need(4 * batch, True, "batches", "Lower batch_size"),
    ]


def count_workers(n_devices: int = 1) -> int:
    """Chunks in flight at once. On a CPU, a run on each core beats all cores on one run."""
    if not on_cpu() or n_devices > 1:
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def choose_width(config: ConfigDict, program: Program, n_runs: int) -> int:
    """A chunk's runs. On each device: what fits a core's cache, or half an accelerator's memory."""
    n_groups = program.n_devices // program.n_shards
    n_runs, at_once = -(-n_runs // n_groups), config.chunk_size
    if at_once is None:
        budget = 4 * CACHE_FLOATS if on_cpu() else device_bytes(config) // 2
        fitting = int(budget // sum(need.size for need in _run_needs(program)))
        at_once = max(min(fitting, n_runs // count_workers(program.n_devices)), 1)
    n_chunks = -(-n_runs // at_once)
    return n_groups * -(-n_runs // n_chunks)


def estimate(
    config: ConfigDict, program: Program, corpus: Corpus, n_runs: int, n_held: int
) -> list[Need]:
    """Memory that no file backs. Several CPU devices count as one."""
    spec, width = program.spec, choose_width(config, program, n_runs)
    copies = jax.local_device_count() if on_cpu() and program.n_devices > 1 else 1
    at_once = width * program.n_shards // program.n_devices
    stepping = copies * at_once * min(count_workers(program.n_devices), -(-n_runs // width))
    needs = [
        need._replace(
            size=stepping * need.size,
            remedy="Lower chunk_size" if config.chunk_size and at_once > 1 else need.remedy,
        )
        for need in _run_needs(program)
    ]
    each = document_bytes(corpus, spec)
    if program.streamed:  # one block in use, and the next while it is gathered
        size = 5 * stepping * program.segment_steps * program.shard_size * each
        needs.append(Need(size, True, "blocks of the corpus", "Lower batch_size"))
    else:
        size = copies * (program.n_documents + len(corpus.test_rows)) * each
        needs.append(Need(size, True, "the corpus", "Set feed=blocks"))
    if not program.npmi_every:
        size = posting_bytes(corpus) if program.postings else 24 * word_pairs(corpus)[1]
        needs.append(Need(size, True, "word pairs", "Set npmi_every=10"))
    steps, pooled = config.epochs * program.steps_per_epoch, n_held * spec.n_topics
    sampled = min(program.n_documents, SAMPLE)
    merging = 12 * pooled**2 * (config.final_model == "ensemble") + 16 * pooled * sampled
    linked = min(corpus.counts.shape[0], config.graph_size) * (
        spec.reads_neighbours or config.start == "graph"
    )
    graph = linked * (24 * QUERIES + 20 * spec.embedding_size)
    return [
        *needs,
        Need(8 * n_held * weight_bytes(spec), False, "results", f"Lower seeds, {SIZES}"),
        Need(72 * n_held * steps, False, "the history", "Lower epochs or seeds"),
        Need(merging, False, "comparing seeds", "Lower seeds or n_topics"),
        Need(graph, False, "the neighbour graph", "Lower graph_size"),
        Need(PROGRAM_BYTES, False, "the program itself", "Raise memory_gb"),
    ]


def require_memory(config: ConfigDict, needs: list[Need]) -> None:
    pools = [("memory", device_bytes(config), needs)]
    if not on_cpu():
        pools = [
            ("each device's memory", device_bytes(config), [x for x in needs if x.on_device]),
            ("the host's memory", host_bytes(), [x for x in needs if not x.on_device]),
        ]
    for name, room, some in pools:
        if (total := sum(need.size for need in some)) > room:
            most = max(some)
            raise InputError(
                f"This job needs about {total / 1e9:,.1f} GB of {name}, and there is "
                f"{room / 1e9:,.1f} GB; {most.size / 1e9:,.1f} GB is for {most.what}. "
                f"{most.remedy}."
            )
