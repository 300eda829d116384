"""A model's files on the hub, all at one revision. Files on disk need no network."""

import json
import os
from pathlib import Path

MODULES = "modules.json"
# Where one of these is missing, sentence-transformers builds another model without a word.
DEFINING = {
    "Transformer": (
        "config.json",
        "sentence_bert_config.json",
        "tokenizer.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
    ),
    "Pooling": ("config.json",),
    "Dense": ("config.json",),
}


def version_of(name: str, revision: str | None = None) -> str:
    """REPOSITORY@REVISION, once every file that defines the model is on disk.

    Without a revision it is the one on disk, or else the hub's latest. It raises the hub's errors,
    if the hub must be asked and cannot answer.
    """
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HfHubHTTPError

    def is_known(repository: str) -> bool:
        found = (try_to_load_from_cache(repository, x, _cache(), revision) for x in _FIRST)
        return any(isinstance(path, str) for path in found)

    # The first transformers have no owner, and sentence-transformers' own models need none.
    repositories = [f"sentence-transformers/{name}"] * ("/" not in name) + [name]
    first, *others = [x for x in repositories if is_known(x)] or repositories
    try:
        return _completed(first, revision)
    except HfHubHTTPError:
        if not others:
            raise
        return _completed(others[0], revision)


_FIRST = (MODULES, "config.json")  # every model has one of them


def _completed(repository: str, revision: str | None) -> str:
    first = next(filter(None, (fetch(repository, x, revision) for x in _FIRST)), None)
    if first is None:
        raise OSError("the hub has no such model")
    revision, modules = first.parent.name, [{"type": "Transformer", "path": ""}]
    if first.name == MODULES:
        modules = json.loads(first.read_text(encoding="utf-8"))
        fetch(repository, "config_sentence_transformers.json", revision)
    for module in modules:
        for name in DEFINING.get(module["type"].rpartition(".")[2], ()):
            if first.name == MODULES or name != "sentence_bert_config.json":
                fetch(repository, f"{module['path']}/{name}".lstrip("/"), revision)
    return f"{repository}@{revision}"


def fetch(repository: str, name: str, revision: str | None) -> Path | None:
    """The file, which is downloaded if need be. None if the model has no such file."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    found = try_to_load_from_cache(repository, name, _cache(), revision)
    if found is not None:
        return Path(found) if isinstance(found, str) else None
    try:
        return Path(hf_hub_download(repository, name, revision=revision, cache_dir=_cache()))
    except errors.LocalEntryNotFoundError as error:
        raise OSError(f"{name} is not on disk, and the hub did not give it") from error
    except errors.EntryNotFoundError:
        return None  # the hub's cache records that


def _cache() -> str | None:
    return os.environ.get("SENTENCE_TRANSFORMERS_HOME")
