"""What training gives, and its figures by epoch."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
from jax import Array

from rltm_jax.core.interfaces import Params
from rltm_jax.core.objective import Totals
from rltm_jax.core.step import State
from rltm_jax.runs.loop import HeldOut, Run
from rltm_jax.runs.program import Program


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Runs:
    """Trained runs, as a pytree. Every array has the seeds on its first axis."""

    state: State
    best_params: Params
    best_epoch: Array
    history: dict[str, Array]  # by step; NaN once a run has failed or stopped
    held_out: dict[str, Array]
    timing: dict[str, float]

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, field.name) for field in dataclasses.fields(Runs))


def result_of(
    run: Run, history: Any, held_out: dict[str, Array], first_step: int, program: Program
) -> Runs:
    """Of one run, without the seeds' axis. `history` is [steps, columns]."""
    return Runs(
        state=run.state,
        best_params=run.best_params,
        best_epoch=run.best_epoch - first_step // program.steps_per_epoch,
        history=dict(zip(program.columns, history.T, strict=True)),
        held_out=held_out,
        timing={},
    )


def held_out_figures(
    run: Run, blocks: Iterable[HeldOut], score: Callable[[Params, HeldOut], Totals]
) -> dict[str, Array]:
    """Of the last parameters and the best. Empty without test documents."""
    totals: dict[str, Totals] = {}
    for block in blocks:
        found = {"": score(run.state.params, block), "best_": score(run.best_params, block)}
        totals = jax.tree.map(operator.add, totals, found) if totals else found
    return {prefix + name: x for prefix in totals for name, x in totals[prefix].means().items()}


def by_epoch(history: Mapping[str, Any], program: Program) -> dict[str, np.ndarray]:
    """[..., steps] to [..., epochs]. Topics are scored at an epoch's end, and the rest averaged.

    Each step counts by its documents, so that the short last batch does not stand for an epoch.
    """
    if not np.shape(history["loss"])[-1]:  # epochs=0
        return {name: np.full((*np.shape(x)[:-1], 1), np.nan) for name, x in history.items()}
    left = program.n_documents - program.batch_size * np.arange(program.steps_per_epoch)
    shares = np.minimum(left, program.batch_size) / program.n_documents
    epochs = {}
    for name, values in history.items():
        steps = np.reshape(values, (*np.shape(values)[:-1], -1, len(shares))).astype(np.float64)
        if name == "perplexity":
            epochs[name] = np.exp(np.log(steps) @ shares)
        elif name in program.spec.rewards_by_column:  # NaN at the steps that did not ask it
            asked = np.isfinite(steps) @ shares
            epochs[name] = np.nan_to_num(steps) @ shares / np.where(asked > 0, asked, np.nan)
        else:
            epochs[name] = steps @ shares if name in ("loss", "kl") else steps[..., -1]
    # A run that stopped early stays at its last figures.
    n_run = np.isfinite(epochs["loss"]).sum(-1, keepdims=True)
    held = np.minimum(np.arange(epochs["loss"].shape[-1]), n_run - 1)
    return {name: np.take_along_axis(values, held, -1) for name, values in epochs.items()}


def last_and_best(epochs: Mapping[str, np.ndarray], best_epoch: int) -> dict[str, float]:
    """One run's figures at its last epoch, and those of its topics at its best."""
    figures = {name: float(values[-1]) for name, values in epochs.items()}
    figures["quality"] = figures["npmi"] * figures["diversity"]
    figures["best_epoch"] = int(best_epoch)
    for name in ("npmi", "npmi_strict", "diversity"):
        figures[f"best_{name}"] = float(epochs[name][best_epoch - 1]) if best_epoch else np.nan
    figures["best_quality"] = figures["best_npmi"] * figures["best_diversity"]
    return figures


def seed_figures(runs: Runs, program: Program) -> list[dict[str, Any]]:
    """How each seed did."""
    epochs = by_epoch(runs.history, program)
    found = []
    for seed, steps in enumerate(runs.state.step.tolist()):
        figures = {"seed": seed, "status": "ok", "steps": steps}
        if runs.state.failed[seed]:
            figures["status"] = f"NaN at step {steps + 1}"
        else:
            own = {name: values[seed] for name, values in epochs.items()}
            figures |= last_and_best(own, int(runs.best_epoch[seed]))
            figures |= {f"test_{name}": float(x[seed]) for name, x in runs.held_out.items()}
        found.append(figures)
    return found
