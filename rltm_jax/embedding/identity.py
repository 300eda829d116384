"""What an encoder's name stands for: its files' version, and the prompt that it wants."""

import functools
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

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
    return _folder_id(folder, PurePosixPath)


def is_same_encoder(name: str, stored_id: str) -> bool:
    """A model from Windows may have stored the digest of the files in that system's order."""
    if encoder_id(name) == stored_id:
        return True
    folder = Path(name).expanduser()
    return folder.is_dir() and _folder_id(folder, PureWindowsPath) == stored_id


def _folder_id(folder: Path, order: type[PurePath]) -> str:
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    visible = [x.as_posix() for x in paths if not any(part.startswith(".") for part in x.parts)]
    digest = hashlib.sha256()
    for name in sorted(visible, key=order):
        status = (folder / name).stat()
        digest.update(name.encode())
        digest.update(_file_digest((folder / name).resolve(), status.st_size, status.st_mtime_ns))
    return f"folder:{digest.hexdigest()}"


@functools.cache
def _file_digest(path: Path, size: int, changed_at: int) -> bytes:
    """It is read again once its size or its time is another."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def encoder_version(name: str, revision: str | None = None) -> str:
    """A folder's `encoder_id`, or REPOSITORY@REVISION. It downloads what is not on disk."""
    if Path(name).expanduser().is_dir():
        return encoder_id(name)
    if name.startswith(("/", ".", "~")) or name.count("/") > 1 or "\\" in name:
        raise InputError(f"The encoder folder {name} does not exist. Check {option('encoder')}.")
    with loading(f"{name}@{revision}" if revision else name):
        repository, folder = hub.find_model(name, revision)
    return f"{repository}@{folder.name}"


def encoder_revision(name: str) -> str | None:
    """The revision that is used unless one is given. A folder has none."""
    return encoder_version(name).partition("@")[2] or None


def folder_of(name: str, version: str) -> Path:
    if version.startswith("folder:"):
        return Path(name).expanduser()
    repository, _, revision = version.rpartition("@")
    return hub.find_model(repository, revision)[1]


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub, the file system and each reader raise their own
        from huggingface_hub.errors import GatedRepoError

        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise InputError(
                f"The encoder {name!r} is gated. Accept its terms on its page of the Hugging Face "
                "hub, and then log in with `hf auth login`, or set HF_TOKEN."
            ) from error
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
        raise InputError(
            f"The encoder {name!r} cannot be loaded ({reason}). Check the name and the network, "
            f"give a sentence-transformers folder with {option('encoder')}, or give "
            f"{option('embeddings')}."
        ) from error
