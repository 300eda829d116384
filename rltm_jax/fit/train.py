"""`train`: a corpus to many trained seeds, and those to a model."""

import dataclasses
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from ml_collections import ConfigDict

from rltm_jax.config import SETTINGS, ConfigLike, load_config, refuse_grid, require_read
from rltm_jax.core.hyper import Hyper
from rltm_jax.core.identity import stored_form
from rltm_jax.core.optimizer import make_optimizer
from rltm_jax.core.spec import Spec
from rltm_jax.core.step import State, init
from rltm_jax.corpus import Corpus
from rltm_jax.disk.folder import claim
from rltm_jax.errors import InputError, suggest
from rltm_jax.progress import log
from rltm_jax.runs.checkpoints import Checkpoints
from rltm_jax.runs.epochs import by_epoch
from rltm_jax.runs.plan import Plan, make_plan
from rltm_jax.runs.processes import enter_on_first, on_first
from rltm_jax.runs.program import Program
from rltm_jax.runs.resuming import open_checkpoints
from rltm_jax.runs.runner import Progress
from rltm_jax.runs.seeds import Runs, run_seeds, run_seeds_traced, seed_keys

if TYPE_CHECKING:
    from rltm_jax.topic_model import TopicModel

PARTS = ("network", "policy", "rewards", "estimator", "optimizer", "metrics")


class Result(Runs):
    """What `train` returns: a pytree, and a tuple of these six fields.

    Args:
        state: After the last epoch. `state.failed` marks a seed that turned NaN.
        best_params: After the epoch with the highest NPMI.
        best_epoch: [seeds], counted from 1.
        history: [seeds, steps] for the loss, KL, perplexity, both NPMIs, diversity, each
            further metric, and each reward as `reward_NAME`.
        held_out: [seeds] for the test rows' `loss`, `kl` and `perplexity`, and their `best_*`.
            It is empty without a test split.
        timing: Seconds and counts. It is empty under a transformation.

    Examples:
        >>> state, best_params, best_epoch, history, held_out, timing = result
        >>> history["npmi"].shape
        (2, 40)
    """

    _origin: "_Origin"

    def _with(self, origin: "_Origin") -> Self:
        self._origin = origin
        return self

    def _replace(self, **fields: Any) -> Self:  # type: ignore[override]
        return super()._replace(**fields)._with(self._origin)

    def by_epoch(self) -> dict[str, np.ndarray]:
        """The history by epoch: means of the loss, KL, perplexity and rewards, the rest at its end.

        Returns:
            [seeds, epochs] for each name in `history`.

        Examples:
            >>> result.by_epoch()["loss"].shape
            (2, 10)
        """
        return by_epoch(self.history, self._origin.program)

    def model(self, corpus: Corpus, seed: int | None = None) -> "TopicModel":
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
        from rltm_jax.fit.pipeline import Options, fit_corpus
        from rltm_jax.topic_model import TopicModel

        config = self._origin.config
        if np.ndim(self.best_epoch) != 1:
            raise InputError(
                "This result has other axes than its seeds. Pick one, as in "
                "jax.tree.map(lambda x: x[0], result)."
            )
        if corpus.vocabulary != self._origin.vocabulary:
            raise InputError(
                "This corpus has another vocabulary. Give the one that was trained on."
            )
        if seed is not None and seed not in range(len(self.best_epoch)):
            raise InputError(
                f"There is no seed {seed!r}. They are 0 to {len(self.best_epoch) - 1}."
            )
        runs = Runs(*jax.device_get(tuple(self)))
        fit = fit_corpus(config, corpus, Options(runs=runs, seed=seed))
        return TopicModel._of(fit, config)


@dataclasses.dataclass(frozen=True)
class _Origin:
    """It never counts in a comparison, so results of any two configs have one tree structure."""

    config: ConfigDict = dataclasses.field(compare=False)
    program: Program = dataclasses.field(compare=False)
    vocabulary: list[str] = dataclasses.field(compare=False, repr=False)


jax.tree_util.register_pytree_with_keys(
    Result,
    lambda x: (
        [(jax.tree_util.GetAttrKey(n), v) for n, v in x._asdict().items()],
        vars(x).get("_origin"),
    ),
    lambda origin, fields: Result(*fields)._with(origin),  # type: ignore[arg-type]
)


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
            if it is given more seeds or epochs.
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
    settings = {name: traced.pop(name) for name in PARTS if name in traced}
    for name in traced.keys() - Hyper._fields:
        known = [*Hyper._fields, *PARTS]
        raise InputError(f"{name!r} is no traced setting, and no part. {suggest(name, known)}")
    if state is not None:
        state = _add_seed_axis(state, seeds)
        seeds = len(state.step)
    settings |= {n: x for n, x in (("seeds", seeds), ("optimizer", optimizer)) if x is not None}
    config = load_config(config, **settings)
    fixed = {n: x for n, x in traced.items() if n in SETTINGS and SETTINGS[n].rule.accepts(x)}
    refuse_grid(config)
    require_read(config, traced)
    plan = make_plan(config, corpus)
    values = {n: x if callable(x) else jnp.asarray(x, jnp.float32) for n, x in traced.items()}
    plan = plan._replace(hyper=plan.hyper._replace(**values))
    keys = seed_keys(plan.config.seed if key is None else key, plan.config.seeds)
    state = state and _adapt_state(state, plan.program.spec)

    given = key, values, state
    if not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((keys, given))):
        store = None if checkpoints is None else Checkpoints(Path(checkpoints), keeps_finished=True)
        with _claim(store, plan, (None if key is None else keys[0], values, state)):
            runs = run_seeds(plan, store, keys=keys, states=state, callback=callback)
    elif checkpoints is None and callback is None:
        runs = run_seeds_traced(plan, keys, state)
    else:
        raise InputError(
            "`checkpoints` and `callback` need the host. Call train outside jit and vmap."
        )
    return Result(*runs)._with(
        _Origin(load_config(plan.config, **fixed), plan.program, corpus.vocabulary)
    )


@contextmanager
def _claim(store: Checkpoints | None, plan: Plan, given: Any) -> Iterator[None]:
    if store is None:
        yield
        return
    origin = [
        stored_form(x) if callable(x) else hashlib.sha256(np.asarray(x).tobytes()).hexdigest()
        for x in jax.tree.leaves(given)
    ]
    with enter_on_first(claim(store.folder)):
        on_first(lambda: open_checkpoints(store.folder, plan, [sorted(given[1]), origin]))
        yield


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
