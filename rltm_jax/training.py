"""`train`: a corpus to many trained seeds, and those to a model."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike
from ml_collections import ConfigDict

from rltm_jax.config import PARTS, SETTINGS, ConfigLike, load_config, refuse_grid, require_read
from rltm_jax.core.batch import Batch
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.optimizer import make_optimizer
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State, init
from rltm_jax.corpus import Corpus
from rltm_jax.errors import InputError, suggest
from rltm_jax.estimator import TopicModel
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.pipeline import model_of_runs
from rltm_jax.fit.plan import explain, make_plan
from rltm_jax.fit.resuming import open_checkpoints
from rltm_jax.fit.seeds import seed_keys, seed_tasks, trace_seeds, train_tasks
from rltm_jax.fit.starts import divide_by_halves
from rltm_jax.progress import log
from rltm_jax.runs.devices import take_run
from rltm_jax.runs.program import Program
from rltm_jax.runs.results import Runs, by_epoch
from rltm_jax.runs.runner import Progress


@dataclasses.dataclass(frozen=True)
class Origin:
    """It never counts in a comparison, so results of any two configs have one tree structure."""

    config: ConfigDict = dataclasses.field(compare=False)
    program: Program = dataclasses.field(compare=False)
    vocabulary: list[str] = dataclasses.field(compare=False)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Result(Runs):
    """What `train` returns: a pytree, which unpacks into its first six fields.

    Args:
        state: After the last epoch. `state.failed` marks a seed that turned NaN.
        best_params: After the epoch with the highest NPMI.
        best_epoch: [seeds], counted from 1.
        history: [seeds, steps] for the loss, KL, perplexity, both NPMIs, diversity, each
            further metric, and each reward as `reward_NAME`.
        held_out: [seeds] for the test rows' `loss`, `kl` and `perplexity`, and their `best_*`.
            It is empty without a test split.
        timing: Seconds and counts. It is empty under a transformation.
        origin: The config, program and vocabulary of the training. It is static.

    Examples:
        >>> state, best_params, best_epoch, history, held_out, timing = result
        >>> history["npmi"].shape
        (2, 40)
    """

    origin: Origin = dataclasses.field(repr=False, metadata={"static": True})

    def by_epoch(self) -> dict[str, np.ndarray]:
        """The history by epoch: means of the loss, KL, perplexity and rewards, the rest at its end.

        Returns:
            [seeds, epochs] for each name in `history`.

        Examples:
            >>> result.by_epoch()["loss"].shape
            (2, 10)
        """
        return by_epoch(self.history, self.origin.program)

    def model(self, corpus: Corpus, seed: int | None = None) -> TopicModel:
        """A fitted `TopicModel`, which names, reports, transforms and saves.

        Args:
            corpus: The corpus that was trained on.
            seed: A seed's number, from 0. By default, the config's `final_model` of all seeds.

        Returns:
            The model, with the corpus's proportions in `proportions_`.

        Examples:
            >>> result.model(corpus, seed=1).topics().shape[0]
            4
        """
        if np.ndim(self.best_epoch) != 1:
            raise InputError(
                "This result has other axes than its seeds. Pick one, as in "
                "jax.tree.map(lambda x: x[0], result)."
            )
        if corpus.vocabulary != self.origin.vocabulary:
            raise InputError(
                "This corpus has another vocabulary. Give the one that was trained on."
            )
        if seed is not None and seed not in range(len(self.best_epoch)):
            raise InputError(
                f"There is no seed {seed!r}. They are 0 to {len(self.best_epoch) - 1}."
            )
        plan = make_plan(self.origin.config, corpus)
        inputs = Inputs(plan.config, corpus)
        halves = divide_by_halves(plan, inputs)
        fit = model_of_runs(plan, inputs, jax.device_get(self), halves, seed)
        return TopicModel._of(fit, plan.config)


def train(
    config: ConfigLike,
    corpus: Corpus,
    seeds: int | None = None,
    *,
    key: Array | None = None,
    optimizer: optax.GradientTransformation | None = None,
    state: State | None = None,
    checkpoints: str | os.PathLike | None = None,
    callback: Callable[[Progress], Any] | None = None,
    **traced: Any,
) -> Result:
    """Trains several seeds of one config.

    `key`, `state` and the traced settings may be tracers, so it runs under `jit`, `vmap` and
    `scan`. It is then one `vmap` around one `scan`, on one device.

    Args:
        config: A name, a file or a mapping.
        corpus: From `make_corpus`.
        seeds: The number of runs. By default that of `state`, or else the config's.
        key: A JAX random key, in place of the config's meta-seed.
        optimizer: Any Optax optimiser, in place of clipped AdamW.
        state: A `State` to go on from, for the config's number of further epochs. It is a
            result's, with seeds on its first axis, or one seed's.
        checkpoints: A folder. Called again with it, `train` repeats no step that was saved, also
            if it is given more seeds or epochs. Fewer epochs leave the longer runs as they are.
        callback: Called on the host with a `Progress`, after each chunk of a seed's steps.
        **traced: Values or schedules for fields of `Hyper`; and the parts `network`, `policy`,
            `rewards`, `estimator` and `metrics`.

    Returns:
        A `Result`, whose arrays have the seeds on their first axis.

    Examples:
        >>> result = train(config, corpus, seeds=2)
        >>> longer = train(config, corpus, state=result.state, kl_weight=1.0)
        >>> longer.state.step.tolist()
        [80, 80]
    """
    parts = (*PARTS, "metrics")
    settings = {name: traced.pop(name) for name in parts if name in traced}
    if unknown := sorted(traced.keys() - Hyper._fields):
        advice = suggest(unknown[0], [*Hyper._fields, *parts])
        raise InputError(f"{unknown[0]!r} is no traced setting, and no part. {advice}")
    if state is not None:
        state = _add_seed_axis(state, seeds)
        seeds = len(state.step)
    if seeds is not None:
        settings["seeds"] = seeds
    if optimizer is not None:
        settings["optimizer"] = optimizer
    config = load_config(config, **settings)
    refuse_grid(config)
    require_read(config, traced)
    plan = make_plan(config, corpus)
    values = {n: x if callable(x) else jnp.asarray(x, jnp.float32) for n, x in traced.items()}
    plan = plan._replace(hyper=plan.hyper._replace(**values))
    keys = seed_keys(config.seed if key is None else key, config.seeds)
    if state is not None:
        state = _adapt_state(state, plan.program.spec)

    if not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((keys, values, state))):
        state = jax.device_get(state)
        tasks = seed_tasks(plan, keys)
        if state is not None:
            tasks = [x.going_on_from(take_run(state, x.seed), plan.program) for x in tasks]
        for line in explain(plan.program):
            log.info(line)
        own_key = None if key is None else keys[0]
        with open_checkpoints(checkpoints, plan, own_key, values, state) as store:
            runs = train_tasks(plan, Inputs(plan.config, corpus), tasks, store, callback)
    elif checkpoints is None and callback is None:
        runs = trace_seeds(plan, keys, state)
    else:
        raise InputError(
            "`checkpoints` and `callback` need the host. Call train outside jit and vmap."
        )
    fixed = {n: x for n, x in traced.items() if n in SETTINGS and SETTINGS[n].rule.accepts(x)}
    origin = Origin(load_config(plan.config, **fixed), plan.program, corpus.vocabulary)
    return Result(**vars(runs), origin=origin)


def _add_seed_axis(state: State, seeds: int | None) -> State:
    if not isinstance(state, State):
        raise InputError(
            f"`state` is a {type(state).__name__}. Give a State, such as result.state."
        )
    if np.ndim(state.step) == 0:
        state = jax.tree.map(lambda x: jnp.asarray(x)[None], state)
    if seeds not in (None, len(state.step)):
        raise InputError(
            f"`state` holds {len(state.step)} seeds, and `seeds` is {seeds}. Drop `seeds`."
        )
    return state


def _adapt_state(state: State, spec: Spec) -> State:
    """Refuses another model's state. Another kind of optimiser starts afresh."""

    def layout(tree: Any, first_axis: int) -> Any:
        return jax.tree.structure(tree), [x.shape[first_axis:] for x in jax.tree.leaves(tree)]

    like = jax.eval_shape(lambda: init(jax.random.key(0), spec))
    if layout(state.params, 1) != layout(like.params, 0):
        raise InputError(
            "`state` has other parameters than this config's model. Keep n_topics, the "
            "vocabulary, the network, the policy and the rewards as they were."
        )
    if layout(state.opt_state, 1) == layout(like.opt_state, 0):
        return state
    log.info("The state is another optimiser's, so this one starts afresh.")
    return state._replace(opt_state=jax.vmap(make_optimizer(Hyper(), spec).init)(state.params))


def configure(config: ConfigLike, corpus: Corpus) -> tuple[Spec, Hyper]:
    """The static and the traced settings with which `train` would run this config.

    Args:
        config: A name, a file or a mapping.
        corpus: From `make_corpus`. It gives the shapes, and the settings that are left to auto.

    Returns:
        A `Spec` and a `Hyper`.

    Examples:
        >>> spec, hyper = configure(load_config("paper", n_topics=4), corpus)
        >>> spec.vocab_size, spec.embedding_size, float(hyper.kl_weight)
        (80, 24, 5.0)
    """
    plan = make_plan(load_config(config), corpus)
    return plan.program.spec, plan.hyper


def make_batch(config: ConfigLike, corpus: Corpus, rows: ArrayLike | None = None) -> Batch:
    """Some documents as `train` would feed them, scaled as the config asks.

    Args:
        config: A name, a file or a mapping.
        corpus: From `make_corpus`.
        rows: [documents], their numbers in the corpus. By default, all training rows.

    Returns:
        A `Batch` with dense counts. For the neighbours reward it has the `neighbourhood`, where a
        document outside the graph has only itself.

    Examples:
        >>> make_batch(config, corpus, range(100)).counts.shape
        (100, 80)
    """
    rows = corpus.train_rows if rows is None else np.asarray(rows)
    inputs = Inputs(load_config(config), corpus)
    documents = inputs.documents(rows)
    around = None
    if documents.neighbourhood is not None:
        place_of = np.full(len(corpus.texts), -1)
        place_of[inputs.train_rows] = np.arange(len(inputs.train_rows))
        places = place_of[rows]
        is_linked = places >= 0
        around = np.where(is_linked[:, None], inputs.neighbourhood[places], documents.embeddings)
    return Batch(documents.embeddings, documents.counts, None, documents.columns, around)
