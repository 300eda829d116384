"""A model's files from the hub, all at one revision. A whole download needs no network."""

import json
import os
from contextlib import suppress
from pathlib import Path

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


def find_model(name: str, revision: str | None) -> tuple[str, Path]:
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
