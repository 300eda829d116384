"""`rltm evaluate`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from rltm_jax import metrics
from rltm_jax.cli.input_flags import read_input
from rltm_jax.cli.printing import show, show_columns
from rltm_jax.errors import InputError
from rltm_jax.inference.manifest import model_folder, read_manifest
from rltm_jax.progress import log
from rltm_jax.readers.document_files import read_documents
from rltm_jax.readers.topic_files import read_topic_sets
from rltm_jax.scores.evaluation import evaluate_sets

SPELLING = ("language", "tokens", "strip_accents", "stem")


def evaluate(arguments: Namespace) -> None:
    sets = {name: s for path in arguments.topics for name, s in _topic_sets(path).items()}
    records = read_input(arguments.corpus, arguments, label=arguments.label_column)
    documents = [read_documents(path, len(records.texts)) for path in _document_files(arguments)]
    if documents and len(documents) != len(sets):
        raise InputError(f"Give --documents once for each of the {len(sets)} sets of topics.")
    options = (arguments.top, arguments.window, arguments.word_vectors, _settings(arguments))
    scores = evaluate_sets(list(sets.values()), records.texts, *options)
    if "label" in records.columns:
        for one, (topics, _) in zip(scores, documents, strict=True):
            one |= metrics.alignment(topics, records.columns["label"])
    between = {}
    if len(sets) > 1 and arguments.instability:
        between["instability"] = metrics.instability(list(sets.values()))
        proportions = [shares for _, shares in documents if shares is not None]
        if len(proportions) == len(sets):
            between["document_instability"] = metrics.document_instability(proportions)
    elif arguments.instability:
        raise InputError("--instability compares runs. Give two or more sets of topics.")

    for name, one in zip(sets, scores, strict=True):
        if missing := one["missing_words"]:
            log.warning(f"{name}: not in the corpus, so never meeting: {', '.join(missing)}")
        if n_short := sum(len(topic["words"]) < 2 for topic in one["topics"]):
            log.warning(f"{name}: {n_short} topics have no pair of words, and score an NPMI of 0.")
        if missing := one.get("words_without_vectors"):
            log.warning(f"{name}: without a vector, and left out: {', '.join(missing)}")
    if arguments.json:
        named = [{"name": name} | one for name, one in zip(sets, scores, strict=True)]
        print(json.dumps({"sets": named} | between, indent=1))
        return
    names = [name for name, value in scores[0].items() if not isinstance(value, list)]
    rows = [[name, *map(one.get, names)] for name, one in zip(sets, scores, strict=True)]
    rows.insert(0, ["", *names])
    show_columns(rows if len(sets) > 3 else [list(column) for column in zip(*rows, strict=True)])
    for name, value in between.items():
        show(f"{name}  {value:.4f}")


def _topic_sets(path: Path) -> dict[str, Any]:
    if path.is_dir():
        return {str(path): [topic.words for topic in read_manifest(model_folder(path)).topics]}
    return read_topic_sets(path)


def _document_files(arguments: Namespace) -> list[Path]:
    if arguments.documents:
        return list(arguments.documents)
    beside = [path / "documents.csv" for path in arguments.topics]
    if all(path.is_file() for path in beside) and (arguments.label_column or arguments.instability):
        return beside
    if arguments.label_column:
        raise InputError("Labels are compared with each document's topic. Give --documents FILE.")
    return []


def _settings(arguments: Namespace) -> dict[str, Any]:
    """A run's words are spelled as its own preprocessing made them."""
    stored = [read_manifest(model_folder(p)).fixed for p in arguments.topics if p.is_dir()]
    spellings = [{name: fixed["preprocessing"][name] for name in SPELLING} for fixed in stored]
    settings = spellings[0] if spellings else {}
    if any(spelling != settings for spelling in spellings):
        log.warning(
            f"The runs spell words differently. The texts are read as the first: {settings}"
        )
    if arguments.set:
        from rltm_jax.config import parse_setting

        settings |= dict(map(parse_setting, arguments.set))
    return settings
