"""A command's input as the keywords of a `TopicModel` method, and guards on its output."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from rltm_jax.cli.input_flags import input_flags, read_input, source_name
from rltm_jax.disk.folder import require_apart, require_writable
from rltm_jax.errors import InputError
from rltm_jax.run_folder.results import outputs_in
from rltm_jax.topic_model import BaseTopicModel


def load(arguments: Namespace) -> BaseTopicModel:
    model = BaseTopicModel.load(arguments.folder, encoder=arguments.encoder)
    if getattr(arguments, "no_text", False):
        model.keep_text = False
    return model


def read_keywords(arguments: Namespace, model: BaseTopicModel | None = None) -> dict[str, Any]:
    """What the flags leave unsaid is as in the command that wrote the model."""
    flags = input_flags(arguments, None if model is None else model.fitted_.overview)
    table, keywords = read_input(arguments.input, arguments, flags)
    keywords |= {"embeddings": arguments.embeddings, "flags": flags}
    keywords["source"] = source_name(arguments.input)
    if getattr(arguments, "details", False) or "formula" in arguments:
        keywords["columns"] = table
    return keywords


def require_input_apart(source: str | Path, arguments: Namespace) -> None:
    """For a command that writes a run's folder. Only --overwrite could replace a passages.csv."""
    names = outputs_in(arguments.out, with_passages=arguments.overwrite)
    require_apart(Path(source), [arguments.out / name for name in names])


def require_free_file(path: Path, arguments: Namespace) -> None:
    require_apart(Path(arguments.input), [path])
    require_writable(path.parent)
    if path.is_dir() or (path.exists() and not arguments.overwrite):
        raise InputError(f"{path} exists. Choose another name, or add --overwrite.")
