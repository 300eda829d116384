"""Whether a model from the hub lies whole on disk, and at which revision.

Where one of these files is missing, sentence-transformers builds another model without a word.
"""

import json
import os
from pathlib import Path

MODULES = "modules.json"
OF_TRANSFORMER = ("config.json", "sentence_bert_config.json", "tokenizer.json")


def version_of(name: str) -> str:
    """REPOSITORY@REVISION. It raises the hub's errors, if it must be asked and cannot answer."""
    from huggingface_hub.errors import HfHubHTTPError

    # The first transformers have no owner, and sentence-transformers' own models need none.
    repositories = [f"sentence-transformers/{name}"] * ("/" not in name) + [name]
    if not any(map(local_revision, repositories)):
        try:
            fetch_definition(repositories[0])
        except HfHubHTTPError:
            fetch_definition(repositories[-1])
    for repository in repositories:
        if revision := local_revision(repository):
            return f"{repository}@{revision}"
    raise OSError("the hub has no such model")


def local_revision(repository: str) -> str | None:
    """None unless each file that defines the model is on disk, or known not to exist."""
    from huggingface_hub import try_to_load_from_cache

    found = {x: try_to_load_from_cache(repository, x, _cache()) for x in _defining(repository)}
    paths = [Path(x).parents[name.count("/")] for name, x in found.items() if isinstance(x, str)]
    return paths[0].name if paths and None not in found.values() else None


def fetch_definition(repository: str) -> None:
    from huggingface_hub import errors, hf_hub_download

    def fetch(name: str) -> None:
        try:
            hf_hub_download(repository, name, cache_dir=_cache())
        except errors.LocalEntryNotFoundError as error:
            raise OSError(f"{name} is not on disk, and the hub cannot be reached") from error
        except errors.EntryNotFoundError:
            pass  # the hub's cache now records that

    fetch(MODULES)
    for name in _defining(repository)[1:]:
        fetch(name)


def _cache() -> str | None:
    return os.environ.get("SENTENCE_TRANSFORMERS_HOME")


def _defining(repository: str) -> list[str]:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repository, MODULES, _cache())
    if not isinstance(path, str):
        return [MODULES, "config.json", "tokenizer.json"]
    names = [MODULES]
    for module in json.loads(Path(path).read_text(encoding="utf-8")):
        kind = module["type"].rpartition(".")[2]
        own = {"Transformer": OF_TRANSFORMER, "Pooling": ["config.json"]}.get(kind, [])
        names += [f"{module['path']}/{name}".lstrip("/") for name in own]
    return names
