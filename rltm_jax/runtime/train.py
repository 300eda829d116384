"""`make_corpus` and `train`: from texts to many trained seeds."""

import dataclasses
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from ml_collections import ConfigDict

from rltm_jax.config import ConfigLike, load_config
from rltm_jax.corpus.corpus import Corpus, count_corpus, reads_embeddings, with_embeddings
from rltm_jax.errors import InputError, suggest
from rltm_jax.model.objective import Params
from rltm_jax.model.spec import Hyper
from rltm_jax.progress import log, progress
from rltm_jax.readers.records import as_texts
from rltm_jax.runtime.checkpoints import Checkpoints
from rltm_jax.runtime.compiled import held_out_figures
from rltm_jax.runtime.engine import Engine
from rltm_jax.runtime.inputs import Inputs, stack
from rltm_jax.runtime.memory import choose_width
from rltm_jax.runtime.plan import (
    Recipe,
    check_memory,
    check_switches,
    explain,
    make_recipe,
    resolve,
)
from rltm_jax.runtime.runner import Outcome, Runner, Task
from rltm_jax.training.loop import METRICS, advance, held_out
from rltm_jax.training.start import start_run
from rltm_jax.training.step import State, as_threefry


class Result(NamedTuple):
    """A pytree. Every array has the seeds on its first axis."""

    state: State  # after the last epoch; `state.failed` marks a seed that turned NaN
    best_params: Params  # after the epoch with the highest NPMI
    best_epoch: Array  # from 1
    history: dict[str, Array]  # [seeds, steps] of loss, kl, perplexity, both NPMIs and diversity
    held_out: dict[str, Array]  # loss, kl, perplexity and their best_*; empty without a test split
    timing: dict[str, float]  # empty under a transformation


def make_corpus(
    texts: Iterable[Any],
    config: ConfigLike = "default",
    *,
    embeddings: Any = None,
    split: Iterable[str] | None = None,
) -> Corpus:
    """Counts and embeds texts as `config` asks.

    `embeddings` is an array or a .npy file with a row a text, in place of the encoder. `split`
    marks each text "train" or "test".
    """
    config, texts = load_config(config), as_texts(texts)
    check_switches(config)
    corpus = count_corpus(texts, config, embeddings, split)
    return with_embeddings(corpus, config) if reads_embeddings(config) else corpus


def train(
    config: ConfigLike,
    corpus: Corpus,
    seeds: int | None = None,
    *,
    key: Array | None = None,
    **traced: Any,
) -> Result:
    """Trains `seeds` runs (the config's number by default).

    `key` replaces the config's meta-seed, and `traced` replaces its values for fields of `Hyper`.
    Both may be traced, so this function runs under `jit`, `vmap` and `scan`:

        jax.vmap(lambda weight: train(config, corpus, 4, kl_weight=weight))(jnp.array([1.0, 5.0]))
    """
    config = resolve(load_config(config, **({} if seeds is None else {"seeds": seeds})), corpus)
    check_switches(config)
    check_memory(config, corpus)
    recipe = make_recipe(config, corpus)
    for name in traced.keys() - Hyper._fields:
        raise InputError(f"{name!r} is not a traced setting. {suggest(name, Hyper._fields)}")
    values = {name: jnp.asarray(value, jnp.float32) for name, value in traced.items()}
    recipe = recipe._replace(hyper=recipe.hyper._replace(**values))
    keys = seed_keys(config.seed if key is None else key, config.seeds)
    inputs = Inputs(config, corpus)
    if any(isinstance(x, jax.core.Tracer) for x in (keys, *values.values())):
        return _train_traced(recipe, inputs, keys)
    return train_on_host(config, recipe, inputs, keys)


def seed_keys(meta_seed: int | Array, n_seeds: int) -> Array:
    """Key data for each seed. The i-th does not depend on how many there are."""
    key: Any = meta_seed
    if isinstance(meta_seed, int):
        key = np.array(divmod(meta_seed, 2**32), np.uint32)
    fold = jax.vmap(jax.random.fold_in, (None, 0))
    return jax.random.key_data(fold(as_threefry(key), np.arange(n_seeds, dtype=np.uint32)))


def train_on_host(
    config: ConfigDict,
    recipe: Recipe,
    inputs: Inputs,
    keys: Array,
    checkpoints: Checkpoints | None = None,
) -> Result:
    tasks = [
        Task(f"seed-{seed}", key, recipe.hyper, recipe.total_steps)
        for seed, key in enumerate(np.asarray(keys))
    ]
    total = len(tasks) * recipe.total_steps
    done = sum(checkpoints.positions(task.name for task in tasks)) if checkpoints else 0
    for line in explain(recipe.program):
        log.info(line)
    if done:
        log.info(f"Resuming after {done:,} of {total:,} steps")
    started = time.perf_counter()
    engine = Engine(recipe.program, inputs, choose_width(config, recipe.program, len(tasks)))
    compiled_at = time.perf_counter()
    outcomes: dict[str, Outcome] = {}

    def keep(task: Task, outcome: Outcome) -> None:
        outcomes[task.name] = outcome
        if outcome.run.state.failed:
            name, step = task.name.replace("-", " "), outcome.run.state.step + 1
            log.warning(f"Stopped {name}: it turned NaN at step {step}.")

    with progress("Training", total, done) as on_steps:
        Runner(engine, checkpoints, config.checkpoint_seconds, on_steps).run(tasks, keep)
    timing = {
        "compile_s": compiled_at - started,
        "train_s": time.perf_counter() - compiled_at,
        "steps": recipe.total_steps,
        "resumed_steps": done,
        "chunk_size": engine.width,
        "npmi_every": recipe.program.npmi_every or 1,
    }
    return _result(stack([outcomes[task.name] for task in tasks]), timing)


def _train_traced(recipe: Recipe, inputs: Inputs, keys: Array) -> Result:
    """The same runs as one pure function: a single `vmap` around a single `scan`."""
    plain = {"n_devices": 1, "splits_batch": False, "streamed": False, "npmi_every": 0}
    program = dataclasses.replace(recipe.program, segment_steps=recipe.total_steps, **plain)  # type: ignore[arg-type]
    hyper, documents = recipe.hyper, inputs.resident(program)
    sample = documents if program.start == "kmeans" else None

    def one(key: Array) -> Outcome:
        run = start_run(key, jnp.int32(recipe.total_steps), sample, program)
        run, history = advance(run, hyper, documents, inputs.table(program), program)
        scores = held_out_figures(
            run, inputs.held_out(program), lambda params, x: held_out(params, hyper, x, program)
        )
        return Outcome(run, history, scores)  # type: ignore[arg-type]

    return _result(jax.vmap(one)(keys), {})


def _result(outcomes: Outcome, timing: dict[str, float]) -> Result:
    run = outcomes.run
    history: Any = {name: outcomes.history[..., column] for column, name in enumerate(METRICS)}
    return Result(run.state, run.best_params, run.best_epoch, history, outcomes.held_out, timing)
