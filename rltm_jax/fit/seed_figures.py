"""How each run did, and which did best."""

from typing import Any, NamedTuple

import numpy as np

from rltm_jax.core.interfaces import Params
from rltm_jax.errors import InputError
from rltm_jax.runs.epochs import by_epoch, last_and_best
from rltm_jax.runs.program import Program
from rltm_jax.runs.seeds import Runs, take_run


class Seeds(NamedTuple):
    figures: list[dict[str, Any]]  # of every seed
    params: dict[int, Params]  # of those that finished
    epochs: dict[str, np.ndarray]  # [those seeds, epochs] for each metric
    best: int


def judge_seeds(runs: Runs, program: Program, wanted: int | None = None) -> Seeds:
    """The best is the one that is `wanted`, or else that of the highest quality."""
    finished = np.flatnonzero(~runs.state.failed).tolist()
    if not finished or wanted not in (None, *finished):
        raise InputError(
            f"{f'Seed {wanted}' if finished else 'Every seed'} turned NaN. Lower learning_rate, or "
            "check the embeddings' scale."
        )
    epochs = by_epoch(runs.history, program)
    figures = [_figures(runs, epochs, seed) for seed in range(len(runs.best_epoch))]
    return Seeds(
        figures,
        {seed: take_run(runs.state.params, seed) for seed in finished},
        {name: values[finished] for name, values in epochs.items()},
        max(finished, key=lambda seed: figures[seed]["quality"]) if wanted is None else wanted,
    )


def _figures(runs: Runs, epochs: dict[str, np.ndarray], seed: int) -> dict[str, Any]:
    steps, failed = int(runs.state.step[seed]), bool(runs.state.failed[seed])
    status = f"NaN at step {steps + 1}" if failed else "ok"
    figures = {"seed": seed, "status": status, "steps": steps}
    if failed:
        return figures
    figures |= last_and_best({n: x[seed] for n, x in epochs.items()}, int(runs.best_epoch[seed]))
    return figures | {f"test_{name}": float(x[seed]) for name, x in runs.held_out.items()}
