"""`rltm sweep`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from rltm_jax.cli.arguments import warn_of_repeat
from rltm_jax.cli.distributed import join_processes
from rltm_jax.cli.input_flags import read_input
from rltm_jax.cli.printing import show, show_columns
from rltm_jax.cli.setting_flags import settings_from
from rltm_jax.config import parse_axis
from rltm_jax.errors import InputError
from rltm_jax.runs.compiled import use_compilation_cache
from rltm_jax.sweeps.grid import describe
from rltm_jax.sweeps.layouts import Source
from rltm_jax.sweeps.plan import SweepPlan, memory_bytes
from rltm_jax.sweeps.store import RunStore
from rltm_jax.sweeps.sweep import plan_sweep, run_plan


def sweep(arguments: Namespace) -> None:
    if arguments.out is None and not arguments.dry_run:
        raise InputError("Name a folder for the results with --out.")
    join_processes(arguments.distributed)
    axes: dict[str, Any] = {name: [value] for name, value in settings_from(arguments).items()}
    for name, values in dict(map(parse_axis, arguments.grid)).items():
        warn_of_repeat(f"{name} (also with --grid)", axes.get(name, values), values)
        axes[name] = values
    source = None
    if arguments.input:
        records = read_input(
            arguments.input,
            arguments,
            split=arguments.split_column,
            label=arguments.label_column,
        )
        split, labels = map(records.columns.get, ("split", "label"))
        source = Source(records.texts, split, arguments.embeddings, labels=labels)
    elif (
        arguments.embeddings
        or arguments.text_column
        or arguments.split_column
        or arguments.label_column
    ):
        raise InputError("--embeddings and the column flags go with --input. Remove them.")
    store = RunStore(arguments.out or Path(), arguments.keep_models)
    resumed = store if arguments.out and not arguments.overwrite else None
    plan = plan_sweep(arguments.config, arguments.data_dir, source, axes, resumed)
    if arguments.dry_run:
        _show_plan(plan)
        return
    use_compilation_cache()
    results = run_plan(
        plan, store, arguments.word_vectors, arguments.overwrite, arguments.baseline_point
    )
    show(results.markdown)
    n_failed = sum(row["status"] == "failed" for row in results.rows)
    if n_failed == len(results.rows):
        raise InputError(f"Every run failed. See the causes in {arguments.out / 'results.csv'}.")
    show(f"{len(results.rows) - n_failed} runs finished and {n_failed} failed: {arguments.out}")


def _show_plan(plan: SweepPlan) -> None:
    group_of = {one.number: i for i, group in enumerate(plan.groups, 1) for one in group}
    rows = [
        (number, group_of[number], one.config.seeds, one.total_steps, describe(point.axes))
        for number, point, one, _ in plan.planned
    ]
    show_columns([("point", "compilation", "seeds", "steps", "settings"), *rows])
    for number, reason in plan.failures.items():
        show(f"Point {number} ({describe(plan.points[number].axes)}) cannot run: {reason}")
    show(
        f"{len(rows)} points, {sum(row[2] for row in rows)} runs, {len(plan.groups)} compilations. "
        f"Estimated memory: {max(map(memory_bytes, plan.groups)) / 1e9:.2f} GB."
    )
