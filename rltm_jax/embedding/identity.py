"""What an encoder's name stands for: its files' version, and the prompt that it wants."""

import functools
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rltm_jax.embedding import hub
from rltm_jax.errors import InputError, option

PROMPTS = {  # what their makers ask for, when texts are to be clustered
    r"\be5-(small|base|large)(?!-instruct)": "query: ",
    r"\be5-.*instruct": "Instruct: Identify the topic of the text\nQuery: ",
    r"nomic-embed-text|modernbert-embed": "clustering: ",
    r"embeddinggemma": "task: clustering | query: ",
}


def usual_prompt(name: str) -> str:
    model = Path(name).name.lower()
    return next((prompt for kind, prompt in PROMPTS.items() if re.search(kind, model)), "")


def encoder_id(name: str) -> str:
    """A hub name in full, or a digest of a folder's files: a retrained folder is a new encoder."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return name if "/" in name else f"sentence-transformers/{name}"
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    stamps = tuple((p.relative_to(folder), p.stat().st_size, p.stat().st_mtime_ns) for p in paths)
    return _folder_digest(folder.resolve(), stamps)


@functools.cache
def _folder_digest(folder: Path, stamps: tuple) -> str:
    digest = hashlib.sha256()
    for path, _, _ in stamps:
        if not any(part.startswith(".") for part in path.parts):
            with (folder / path).open("rb") as file:
                digest.update(path.as_posix().encode())
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"folder:{digest.hexdigest()}"


def encoder_version(name: str, revision: str | None = None) -> str:
    """`encoder_id`, and a hub model's revision. It completes a model that is half on disk."""
    identity = encoder_id(name)
    if identity.startswith("folder:"):
        return identity
    if name.startswith(("/", ".", "~")) or name.count("/") > 1:
        raise InputError(f"The encoder folder {name} does not exist. Check {option('encoder')}.")
    with loading(f"{name}@{revision}" if revision else name):
        return hub.version_of(name, revision)


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub, the file system and each reader raise their own
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
        raise InputError(
            f"The encoder {name!r} cannot be loaded ({reason}). Check the name and the network, "
            f"give a sentence-transformers folder with {option('encoder')}, or give "
            f"{option('embeddings')}."
        ) from error


def file_of(name: str, version: str, path: str) -> Path | None:
    """One of the encoder's files, or None if it has no such file."""
    if version.startswith("folder:"):
        found = Path(name).expanduser() / path
        return found if found.is_file() else None
    repository, _, revision = version.rpartition("@")
    return hub.fetch(repository, path, revision)
