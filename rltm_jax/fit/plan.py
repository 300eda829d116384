"""From a config and a corpus to a plan: the compiled loop's shapes, rates and steps."""

import dataclasses
import math
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from rltm_jax.clustering.merge_tree import Linkage
from rltm_jax.config import load_config, make_hyper, make_spec, reads_embeddings
from rltm_jax.core.hyper import Hyper
from rltm_jax.corpus import Corpus, check_enough
from rltm_jax.disk.spool import join, row_blocks
from rltm_jax.errors import InputError, option
from rltm_jax.fit import memory
from rltm_jax.fit.inputs import training_rows
from rltm_jax.fit.npmi_method import choose_scoring
from rltm_jax.runs import devices
from rltm_jax.runs.padding import pad_program
from rltm_jax.runs.program import Program, step_flops
from rltm_jax.text.passages import Passages
from rltm_jax.text.text_settings import USUAL_TOPICS

SEGMENT_FLOPS = 3e10  # of one run between returns to the host: under a second on a CPU
CPU_STEPS = 32  # in a segment, at most
ACCELERATOR_STEPS = 100
BLOCK_BYTES = 64 << 20  # of one run's documents for a segment, if they are streamed
USUAL_WIDTH = 384  # of embeddings that are not made yet


class Plan(NamedTuple):
    """All that is decided before training."""

    config: ConfigDict  # with nothing left to the corpus
    corpus: Corpus
    program: Program
    hyper: Hyper
    anchors: np.ndarray | None = None  # for each of the graph's documents: a known theme, or −1
    linkage: Linkage | None = None  # of the start, if the number of topics was chosen by it

    @property
    def n_themes(self) -> int:
        """Known ones, which have the first topics."""
        return 0 if self.anchors is None else int(self.anchors.max()) + 1

    @property
    def total_steps(self) -> int:
        return self.config.epochs * self.program.steps_per_epoch

    def with_embedded(self, corpus: Corpus, runs_held: int | None = None) -> "Plan":
        """For a plan that was made before the embeddings. Only another width changes it."""
        width = self.program.spec.embedding_size
        if corpus.embeddings is None or width in (0, corpus.embeddings.shape[1]):
            return self._replace(corpus=corpus)
        return make_plan(self.config, corpus, runs_held=runs_held)


def resolve(config: ConfigDict, corpus: Corpus) -> ConfigDict:
    """The config with each setting that it leaves to the corpus filled in."""
    config = load_config(config, n_topics=config.n_topics or USUAL_TOPICS)
    rows = training_rows(config, corpus)
    check_enough(len(rows), config.n_topics, "training documents with any word")
    lengths = np.diff(corpus.counts.indptr)
    if config.start != "random" and (lengths[rows] == len(corpus.vocabulary)).all():
        raise InputError(f"All texts have the same words. Check {option('texts')}.")
    if not config.binary_counts and (config.kl_weight is None or "embedding" in config.rewards):
        lengths = join(block.sum(1) for _, block in row_blocks(corpus.counts))
    words = float(lengths[rows].mean())
    batch_size = config.batch_size or int(np.clip(2 ** round(math.log2(len(rows) / 32)), 128, 1024))
    steps = config.graph_steps
    if config.start != "graph":
        steps = np.clip(4 * len(rows) / batch_size, 150, 2000)
    derived = {
        "batch_size": batch_size,
        "epochs": math.ceil(steps / math.ceil(len(rows) / batch_size)),
        "kl_weight": round(float(np.clip(words / 13, 1, 5)), 2),
        "embedding_weight": round(1.75 * words, 1) if "embedding" in config.rewards else None,
        "language": corpus.preprocessing.language,
        "passages": isinstance(corpus.texts, Passages),
        "encoder_prompt": corpus.encoding.prompt,
        "precision": devices.native_precision(jax.local_devices()[0]),
    }
    return load_config(config, **{k: value for k, value in derived.items() if config[k] is None})


def make_plan(
    config: ConfigDict,
    corpus: Corpus,
    embedding_size: int | None = None,
    runs_held: int | None = None,
) -> Plan:
    """Refuses a job that cannot run or fit. `embedding_size` stands in for embeddings to come."""
    if config.parallel == "batch" and config.normalization == "batch":
        raise InputError("normalization=batch needs whole batches. Set parallel=runs.")
    config = resolve(config, corpus)
    if corpus.embeddings is not None:
        embedding_size = corpus.embeddings.shape[1]
    if embedding_size is None and reads_embeddings(config):
        raise InputError("This config reads embeddings. Build the corpus with the same config.")
    n_documents = len(training_rows(config, corpus))
    batch_size = min(config.batch_size, n_documents)
    spec = make_spec(
        config,
        vocab_size=len(corpus.vocabulary),
        embedding_size=embedding_size if reads_embeddings(config) else 0,
        columns=corpus.columns,
    )
    micro_batch_size = config.micro_batch_size or memory.choose_micro_batch_size(spec)
    if micro_batch_size:
        spec = dataclasses.replace(spec, micro_batch_size=min(micro_batch_size, batch_size))
    n_devices = devices.count_devices(config.devices)
    program = Program(
        spec,
        n_documents,
        batch_size,
        segment_steps=1,
        dense=not devices.on_cpu(),
        starts_from_clusters=config.start != "random",
        n_devices=n_devices,
        splits_batch=config.parallel == "batch" and n_devices > 1,
        streamed=memory.is_streamed(config, corpus, spec),
    )
    total_steps = config.epochs * program.steps_per_epoch
    if total_steps >= 2**31 - 1024:
        raise InputError(f"epochs={config.epochs} makes {total_steps:,} steps. Ask for fewer.")
    program = choose_scoring(program, config, corpus)
    program = dataclasses.replace(program, segment_steps=_segment_steps(program, corpus))
    needs = memory.estimate(config, program, corpus, config.seeds, runs_held or config.seeds)
    memory.require_memory(config, needs)
    return Plan(config, corpus, program, make_hyper(config, total_steps))


def _segment_steps(program: Program, corpus: Corpus) -> int:
    steps = ACCELERATOR_STEPS
    if not program.dense:
        flops = step_flops(pad_program(program).spec, program.batch_size)
        steps = int(np.clip(SEGMENT_FLOPS / flops, 1, CPU_STEPS))
    if program.streamed:
        batch_bytes = program.batch_size * memory.document_bytes(corpus, program.spec)
        steps = int(np.clip(BLOCK_BYTES / batch_bytes, 1, steps))
    if program.npmi_every:  # equal segments between two scorings, so that few steps idle
        between = min(program.npmi_every, program.steps_per_epoch)
        steps = math.ceil(between / math.ceil(between / steps))
    return steps


def explain(program: Program) -> list[str]:
    """What a user should know of how the program runs."""
    devices.warn_of_unseen_gpu()
    sharing = ", which share each batch" if program.splits_batch else ""
    where = devices.describe_devices(program.n_devices)
    lines = [f"Using {where}{sharing}, with {program.spec.precision} products"]
    if program.streamed:
        lines.append("The corpus is fed in blocks")
    if program.npmi_every > 1:
        lines.append(
            f"NPMI and diversity are computed every {program.npmi_every:,} steps and after each "
            "epoch; npmi_every changes that"
        )
    return lines
