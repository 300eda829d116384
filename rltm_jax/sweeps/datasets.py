"""The paper's corpora (its Appendix A): where each is from, and how it is read and preprocessed."""

from pathlib import Path
from typing import Any, NamedTuple

from rltm_jax.errors import InputError, option, suggest
from rltm_jax.sweeps import layouts
from rltm_jax.sweeps.layouts import RawCorpus, Reader

OWN_FORMATS = ("jsonl.gz", "jsonl", "csv.gz", "csv")


class MissingCorpus(InputError):
    pass


class Dataset(NamedTuple):
    files: tuple[str, ...]  # as published; any one of them will do
    read: Reader
    origin: str
    licence: str
    settings: dict[str, Any]


def _raw(vocab_size: int, stop_words: str = "auto") -> dict[str, Any]:
    """Bianchi et al.'s preprocessing."""
    shared = {"tokens": "letters", "min_word_length": 2}
    return shared | {"stop_words": stop_words, "vocab_size": vocab_size}


def _tokenised(vocab_size: int) -> dict[str, Any]:
    return _raw(vocab_size, "none") | {"tokens": "alphanumeric"}


def _doan_hoang(name: str, vocab_size: int) -> Dataset:
    origin = "the download that the README of https://github.com/smutahoang/ntm links to"
    files = (f"{name}_preprocessed_data.txt",)
    return Dataset(files, layouts.doan_hoang, origin, _UNSTATED, _tokenised(vocab_size))


def _short_texts(file: str, vocab_size: int, licence: str) -> Dataset:
    origin = "the dataset folder of https://github.com/qiang2100/STTM"
    return Dataset((file,), layouts.table, origin, licence, _tokenised(vocab_size))


_UNSTATED = "none that we know of; the texts belong to their authors"

DATASETS = {
    "20newsgroups": Dataset(
        ("20news-bydate.tar.gz", "20news-bydate", "20news-bydate-train"),
        layouts.newsgroups,
        "http://qwone.com/~jason/20Newsgroups/",
        _UNSTATED,
        _raw(2000),
    ),
    "20newsgroups_bntm": _doan_hoang("20news", 4157),
    "nytimes": Dataset(
        ("nyt_corpus_LDC2008T19.tgz", "nyt_corpus"),
        layouts.new_york_times,
        "https://catalog.ldc.upenn.edu/LDC2008T19",
        "The New York Times Annotated Corpus Agreement",
        _raw(10_283, "none"),
    ),
    "snippets": _doan_hoang("snippets", 4666),
    "w2e_title": _doan_hoang("w2e", 3703),
    "w2e_content": _doan_hoang("w2e_text", 10_508),
    "wiki20k": Dataset(
        ("dbpedia_sample_abstract_20k_unprep.txt",),
        layouts.table,
        "https://github.com/vinid/data",
        "CC BY-SA 3.0, as DBpedia",
        _raw(2000),
    ),
    "stackoverflow": _short_texts("StackOverflow.txt", 2236, "CC BY-SA, as Stack Overflow"),
    "googlenews": _short_texts("GoogleNews.txt", 8099, _UNSTATED),
    "tweets": _short_texts("Tweet.txt", 5097, "the TREC 2011 Microblog Dataset Usage Agreement"),
    "imdb": Dataset(
        ("aclImdb_v1.tar.gz", "aclImdb"),
        layouts.imdb,
        "https://ai.stanford.edu/~amaas/data/sentiment/",
        _UNSTATED,
        _raw(5000),
    ),
    "wikitext103": Dataset(
        ("wikitext-103-v1.zip", "wikitext-103", "wikitext-103-raw-v1.zip", "wikitext-103-raw"),
        layouts.wikitext,
        "Salesforce's WikiText release, https://huggingface.co/datasets/Salesforce/wikitext",
        "CC BY-SA",
        _raw(20_000),
    ),
}


def on_corpus(name: str, **axes: Any) -> dict[str, Any]:
    """A block of a grid: these axes on that corpus, preprocessed as the paper does."""
    return {"corpus": name} | (DATASETS[name].settings if name in DATASETS else {}) | axes


def read_dataset(folder: Path, name: str | None, encoder: str) -> RawCorpus:
    """`NAME.jsonl.gz` or its like, with `text` and maybe `split` and `label`; or as published.

    `NAME.ENCODER.npy` beside them is taken for the embeddings.
    """
    if name is None:
        raise InputError(f"The config names no corpus. Add {option('corpus', 'NAME')}.")
    if not folder.is_dir():
        raise InputError(f"The folder {folder} does not exist. Check {option('data_dir')}.")
    vectors = folder / f"{name}.{Path(encoder).name}.npy"
    embeddings = vectors if vectors.exists() else None
    for path in (folder / f"{name}.{suffix}" for suffix in OWN_FORMATS):
        if path.exists():
            return layouts.table(path)._replace(embeddings=embeddings)
    if name not in DATASETS:
        raise InputError(f"{folder} has no {name}.jsonl or {name}.csv. {suggest(name, DATASETS)}")
    dataset = DATASETS[name]
    for path in (folder / file for file in dataset.files):
        if path.exists():
            return dataset.read(path)._replace(embeddings=embeddings)
    raise MissingCorpus(
        f"The corpus {name} is not in {folder}. Get {dataset.files[0]} from {dataset.origin} "
        f"(licence: {dataset.licence}) and put it there."
    )
