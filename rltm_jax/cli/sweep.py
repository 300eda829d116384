"""`rltm sweep`."""

from argparse import Namespace
from typing import Any

import pandas as pd

import rltm_jax
from rltm_jax.cli.arguments import warn_of_repeat
from rltm_jax.cli.distributed import join_processes
from rltm_jax.cli.input_flags import input_flags, read_input
from rltm_jax.cli.printing import show, show_columns
from rltm_jax.cli.setting_flags import settings_from
from rltm_jax.config import parse_axis
from rltm_jax.errors import InputError
from rltm_jax.runs.compiled import use_compilation_cache
from rltm_jax.runs.processes import on_first


def sweep(arguments: Namespace) -> None:
    join_processes(arguments.distributed)
    axes: dict[str, Any] = {name: [value] for name, value in settings_from(arguments).items()}
    for name, values in dict(map(parse_axis, arguments.grid)).items():
        warn_of_repeat(f"{name} (also with --grid)", axes.get(name, values), values)
        axes[name] = values
    columns: dict[str, Any] = {}
    if arguments.input:
        _, columns = read_input(arguments.input, arguments, input_flags(arguments))
    elif arguments.text_column or arguments.split_column or arguments.label_column:
        raise InputError("The column flags go with --input. Remove them.")
    use_compilation_cache()
    rows = rltm_jax.sweep(
        arguments.config,
        arguments.out,
        data_dir=arguments.data_dir,
        texts=columns.get("texts"),
        embeddings=arguments.embeddings,
        split=columns.get("split"),
        labels=columns.get("label"),
        word_vectors=arguments.word_vectors,
        keep_models=arguments.keep_models,
        baseline_point=arguments.baseline_point,
        overwrite=arguments.overwrite,
        dry_run=arguments.dry_run,
        **axes,
    )
    if arguments.dry_run:
        _show_outline(rows)
        return
    n_failed = sum(row["status"] == "failed" for row in rows)
    if n_failed < len(rows):
        show(on_first(lambda: (arguments.out / "table.md").read_text("utf-8")))
    tally = f"{len(rows) - n_failed} runs finished and {n_failed} failed"
    if n_failed:
        raise InputError(f"{tally}. The causes are in {arguments.out / 'results.csv'}.")
    show(f"{tally}: {arguments.out}")


def _show_outline(rows: list[dict[str, Any]]) -> None:
    header = ["point", "compilation", "seeds", "steps", "settings"]
    table = pd.DataFrame([row for row in rows if "error" not in row])
    show_columns([header, *table[header].to_numpy().tolist()])
    show(
        f"{len(table)} points, {table['seeds'].sum()} runs, {table['compilation'].max()} "
        f"compilations. Estimated memory: {table['memory_gb'].max():.2f} GB."
    )
    lines = [
        f"Point {x['point']} ({x['settings']}) cannot run: {x['error']}"
        for x in rows
        if "error" in x
    ]
    if lines:
        raise InputError("\n".join(lines))
