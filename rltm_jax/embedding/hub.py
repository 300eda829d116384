"""A model's files on the hub, all at one revision. Files on disk need no network."""

import json
import os
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

MODULES = "modules.json"
FIRST = ("config.json", MODULES)  # every model has one of them
# Where one of a module's files is missing, sentence-transformers builds another model in silence.
OF_PLAIN_MODEL = ("config.json", "tokenizer.json", "tokenizer_config.json")
OF_MODULE = {
    "Transformer": (*OF_PLAIN_MODEL, "sentence_bert_config.json"),
    "Pooling": ("config.json",),
    "Dense": ("config.json",),
}


def version_of(name: str, revision: str | None = None) -> str:
    """REPOSITORY@REVISION, once every file that defines the model is on disk.

    Without a revision it is the one on disk, or else the hub's latest. It raises the hub's errors,
    if the hub must be asked and cannot answer.
    """
    from huggingface_hub import errors, try_to_load_from_cache

    # The first transformers have no owner, and sentence-transformers' own models need none.
    repositories = [f"sentence-transformers/{name}"] * ("/" not in name) + [name]
    places = [(repository, file) for repository in repositories for file in FIRST]
    on_disk = [x for x in places if isinstance(try_to_load_from_cache(*x, _cache(), revision), str)]
    for repository, file in on_disk or places:
        with suppress(*[errors.RepositoryNotFoundError] * (repository != name)):
            if found := fetch(repository, file, revision):
                _fetch_definition(repository, found.parent.name)
                return f"{repository}@{found.parent.name}"
    raise OSError(f"the hub has no such {'revision' if revision else 'model'}")


def _fetch_definition(repository: str, revision: str) -> None:
    names = list(OF_PLAIN_MODEL)
    if modules := fetch(repository, MODULES, revision):
        names = ["config_sentence_transformers.json"] + [
            f"{module['path']}/{name}".lstrip("/")
            for module in json.loads(modules.read_text(encoding="utf-8"))
            for name in OF_MODULE.get(module["type"].rpartition(".")[2], ())
        ]
    for name in names:
        fetch(repository, name, revision)


def fetch(repository: str, name: str, revision: str | None) -> Path | None:
    """The file, which is downloaded if need be. None if the model has no such file."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    found = try_to_load_from_cache(repository, name, _cache(), revision)
    if found is not None:
        return Path(found) if isinstance(found, str) else None
    try:
        return Path(hf_hub_download(repository, name, revision=revision, cache_dir=_cache()))
    except errors.LocalEntryNotFoundError as error:
        answer = getattr(error.__cause__, "response", None)
        if answer is None or answer.status_code != HTTPStatus.NOT_FOUND:
            raise OSError(f"{name} is not on disk, and the hub cannot be reached") from error
        _record_absence(repository, name, revision)
    except errors.EntryNotFoundError:
        pass  # the hub's client has recorded that
    return None


def _record_absence(repository: str, name: str, revision: str | None) -> None:
    """The hub's client does not for a mirror's plain 404, and the model would need the network."""
    from huggingface_hub import constants

    folder = Path(_cache() or constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    if revision and (folder / "snapshots" / revision).is_dir():
        with suppress(OSError):
            mark = folder / ".no_exist" / revision / name
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()


def _cache() -> str | None:
    return os.environ.get("SENTENCE_TRANSFORMERS_HOME")
