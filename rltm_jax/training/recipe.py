"""From a config and a corpus to what the compiled loop needs: shapes, rates and a schedule."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from rltm_jax.config import load_config
from rltm_jax.corpus.corpus import Corpus, check_enough, reads_embeddings
from rltm_jax.errors import InputError
from rltm_jax.model.spec import Hyper, Spec
from rltm_jax.training.loop import Program

CACHE_FLOATS = 2**19  # 2 MB: about what one CPU core keeps close
SEGMENT_FLOPS = 3e10  # of one run between returns to the host: under a second on a CPU


class Recipe(NamedTuple):
    program: Program
    hyper: Hyper
    steps_per_epoch: int
    total_steps: int


def resolve(config: ConfigDict, corpus: Corpus) -> ConfigDict:
    """The config with each setting that it leaves to the corpus filled in."""
    rows = corpus.train_rows
    check_enough(len(rows), config.n_topics, "training documents with any word")
    counts = corpus.counts[rows]
    words = (counts.nnz if config.binary_counts else counts.sum()) / len(rows)
    batch_size = config.batch_size or int(np.clip(2 ** round(math.log2(len(rows) / 16)), 128, 1024))
    steps = np.clip(20 * len(rows) / batch_size, 300, 2000)
    derived = {
        "batch_size": batch_size,
        "epochs": math.ceil(steps / math.ceil(len(rows) / batch_size)),
        "kl_weight": round(float(np.clip(words / 13, 1, 5)), 2),
        "embedding_weight": round(3.5 * words, 1) * config.embedding_reward,
    }
    return load_config(config, **{k: value for k, value in derived.items() if config[k] is None})


def make_spec(config: ConfigDict, **shapes: Any) -> Spec:
    if config.embedding_weight and not config.embedding_reward:
        raise InputError("embedding_weight has no effect. Set embedding_reward=true as well.")
    names = (field.name for field in dataclasses.fields(Spec))
    return Spec(**{name: config[name] for name in names if name in config} | shapes)


def check_switches(config: ConfigDict) -> None:
    """Refuses switches that clash. It needs no corpus, so it can come before any long work."""
    make_spec(config, vocab_size=2)


def make_recipe(config: ConfigDict, corpus: Corpus, embedding_size: int | None = None) -> Recipe:
    """`config` is resolved. `embedding_size` stands in for embeddings that are yet to be made."""
    if corpus.embeddings is not None:
        embedding_size = corpus.embeddings.shape[1]
    if embedding_size is None and reads_embeddings(config):
        raise InputError("This config reads embeddings. Build the corpus with the same config.")
    n_documents, vocab_size = len(corpus.train_rows), len(corpus.vocabulary)
    batch_size = min(config.batch_size, n_documents)
    on_cpu = jax.default_backend() == "cpu"
    micro_batch_size = config.micro_batch_size
    if micro_batch_size is None and config.normalization == "layer":
        # Fewer than 128 rows, or than twice the topics, and β's traffic outweighs the cache's gain.
        rows = max(CACHE_FLOATS / vocab_size, 128, 2 * config.n_topics)
        micro_batch_size = min(2 ** round(math.log2(rows)), 512) if on_cpu else 8192
    spec = make_spec(
        config,
        vocab_size=vocab_size,
        embedding_size=embedding_size if reads_embeddings(config) else 0,
        micro_batch_size=micro_batch_size and min(micro_batch_size, batch_size),
    )
    if spec.estimator == "pathwise":  # it has no baseline, so none should cause a compilation
        spec = dataclasses.replace(spec, baseline="topic")
    steps_per_epoch = math.ceil(n_documents / batch_size)
    total_steps = config.epochs * steps_per_epoch
    if total_steps >= 2**31 - 1024:
        raise InputError(f"epochs={config.epochs} makes {total_steps:,} steps. Ask for fewer.")
    segment_steps = int(np.clip(SEGMENT_FLOPS / step_flops(spec, batch_size), 1, 32))
    program = Program(
        spec, batch_size, segment_steps if on_cpu else 100, dense=not on_cpu, start=config.start
    )
    values = {name: config.get(name, total_steps) for name in Hyper._fields}
    hyper = Hyper(**{name: np.float32(value) for name, value in values.items()})
    return Recipe(program, hyper, steps_per_epoch, total_steps)


def _dense_weights(spec: Spec) -> int:
    widths = (spec.embedding_size * (spec.inputs != "bow"), *spec.hidden_sizes, spec.n_topics)
    policy = (1 + spec.learn_mean) * int(np.dot(widths[:-1], widths[1:]))
    linear = (spec.skip_path + spec.embedding_reward) * spec.embedding_size
    return policy + spec.n_topics * (spec.vocab_size + linear)


def step_flops(spec: Spec, batch_size: int) -> int:
    """Roughly, for pacing and for estimates of the time left."""
    return 6 * batch_size * _dense_weights(spec)


def run_bytes(program: Program) -> int:
    """Roughly the memory that one run takes while it steps."""
    spec = program.spec
    first = (*spec.hidden_sizes, spec.n_topics)[0]
    by_word = (spec.inputs != "embedding") * (1 + spec.learn_mean) * spec.vocab_size * first
    rows = spec.micro_batch_size or program.batch_size
    activations = rows * (3 * spec.vocab_size + 12 * sum(spec.hidden_sizes) + 30 * spec.n_topics)
    batch = program.batch_size * (spec.embedding_size + program.dense * spec.vocab_size)
    return 4 * (10 * (_dense_weights(spec) + by_word) + activations + batch)
