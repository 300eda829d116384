"""What an encoder's name stands for: its files, from a folder or the hub, and its prompt."""

import functools
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from rltm_jax.errors import InputError, option

PROMPTS = {  # what their makers ask for, when texts are to be clustered
    r"\be5-(small|base|large)(?!-instruct)": "query: ",
    r"\be5-.*instruct": "Instruct: Identify the topic of the text\nQuery: ",
    r"nomic-embed-text|modernbert-embed": "clustering: ",
    r"embeddinggemma": "task: clustering | query: ",
}
# Where one of these is missing, sentence-transformers builds another model in silence.
OF_ANY_MODEL = (
    "modules.json",
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
)
OF_MODULES = ("sentence_bert_config.json", "config_sentence_transformers.json")
PATTERNS = [f"{folder}{name}" for folder in ("", "[0-9]*_*/") for name in OF_ANY_MODEL + OF_MODULES]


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
        repository, folder = _find_on_hub(name, revision)
    return f"{repository}@{folder.name}"


def encoder_revision(name: str) -> str | None:
    """The revision that is used unless one is given. A folder has none."""
    return encoder_version(name).partition("@")[2] or None


def folder_of(name: str, version: str) -> Path:
    if version.startswith("folder:"):
        return Path(name).expanduser()
    repository, _, revision = version.rpartition("@")
    return _find_on_hub(repository, revision)[1]


def _find_on_hub(name: str, revision: str | None) -> tuple[str, Path]:
    """Its repository and its folder, whose name is the revision. It raises the hub's errors.

    Without a revision it is the one on disk, or else the hub's latest.
    """
    from huggingface_hub.errors import RepositoryNotFoundError

    # The first transformers have no owner, and sentence-transformers' own models need none.
    repositories = [name] if "/" in name else [f"sentence-transformers/{name}", name]
    for repository in repositories:
        with suppress(OSError):
            return repository, _snapshot(repository, revision, local_files_only=True)
    for repository in repositories[:-1]:
        with suppress(RepositoryNotFoundError):
            return repository, _snapshot(repository, revision)
    return name, _snapshot(name, revision)


def _snapshot(repository: str, revision: str | None, local_files_only: bool = False) -> Path:
    from huggingface_hub import snapshot_download

    folder = snapshot_download(
        repository,
        revision=revision,
        allow_patterns=PATTERNS,
        cache_dir=os.environ.get("SENTENCE_TRANSFORMERS_HOME"),
        local_files_only=local_files_only,
    )
    if missing := _missing_files(Path(folder)):
        raise OSError(f"{missing[0]} is not on disk, and the hub cannot be reached")
    return Path(folder)


def _missing_files(folder: Path) -> list[str]:
    """The hub's client checks a snapshot only if it holds the list of the repository's files."""
    root = folder.parents[1]
    revision = folder.name
    # Only a download of everything brings .gitattributes.
    if (root / "trees" / f"{revision}.json").exists() or (folder / ".gitattributes").exists():
        return []
    names = list(OF_ANY_MODEL)
    if (folder / "modules.json").exists():
        modules = json.loads((folder / "modules.json").read_text("utf-8"))
        names += OF_MODULES
        names += [f"{x['path']}/config.json" for x in modules if x["type"].endswith("Pooling")]
    known_absent = root / ".no_exist" / revision
    return [x for x in names if not (folder / x).exists() and not (known_absent / x).exists()]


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
