"""Readers for the paper's corpora, in the layouts in which they are published."""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from rltm_jax.disk.spool import Cells
from rltm_jax.errors import InputError
from rltm_jax.readers.columns import as_text, as_texts, matching_columns, read_column
from rltm_jax.readers.files import check_expansion, open_zip, read_lines
from rltm_jax.readers.formats import read_table
from rltm_jax.readers.objects import parse_json


class RawCorpus(NamedTuple):
    """A corpus as it was read."""

    texts: Sequence[str]
    split: Any = None
    embeddings: Any = None
    bags: list[str] | None = None  # the publisher's own preprocessing, counted in their place
    labels: Sequence[str] | None = None  # for ARI and NMI; never trained on
    columns: Any = None  # the user's own arrays, for `batch.columns`


Reader = Callable[[Path], RawCorpus]


def _tar_members(file: IO[bytes], prefix: str = "") -> Iterator[tuple[str, bytes]]:
    """Read in one pass and never unpacked to disk. The Times' archive holds one a month."""
    unpacked = 0
    with tarfile.open(fileobj=file, mode="r|*") as archive:
        for member in archive:
            unpacked += member.size
            check_expansion(Path(getattr(file, "name", prefix)), file.tell(), unpacked)
            if member.isfile() and (content := archive.extractfile(member)):
                if member.name.endswith(".tgz") and not prefix:
                    yield from _tar_members(io.BytesIO(content.read()), f"{member.name}/")
                else:
                    yield prefix + member.name, content.read()


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of every file in a folder, a tar archive or a zip archive."""
    try:
        if path.is_dir():
            for inner in sorted(inner for inner in path.rglob("*") if inner.is_file()):
                if inner.suffix == ".tgz":
                    yield from ((f"{inner}/{name}", content) for name, content in _members(inner))
                else:
                    yield inner.as_posix(), inner.read_bytes()
        elif path.suffix == ".zip":
            with open_zip(path) as archive:
                yield from ((name, archive.read(name)) for name in archive.namelist())
        else:
            with path.open("rb") as file:
                yield from _tar_members(file)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is damaged ({error}). Download it again.") from error


def _by_name(paths: list[Path], pattern: str, read: Callable[[bytes], str]) -> RawCorpus:
    """A document for each file that matches, ordered alike whether packed or not."""
    found = {}
    texts = Cells()
    for path in paths:
        for name, content in _members(path):
            if match := re.search(pattern, name):
                is_test = match.groupdict().get("split") == "test"
                try:
                    texts.append(as_text(read(content)))
                except (ElementTree.ParseError, UnicodeError) as error:
                    raise InputError(f"{path}: {name} cannot be read ({error}).") from error
                found[is_test, match[0]] = len(texts) - 1
    if not found:
        raise InputError(f"{paths[0]} does not have the corpus's published layout.")
    order = sorted(found)
    texts.arrange(found[key] for key in order)
    return RawCorpus(texts.settled(), ["test" if key[0] else "train" for key in order])


def newsgroups(path: Path) -> RawCorpus:
    is_half = path.name.endswith("-train")
    paths = [path, path.with_name("20news-bydate-test")] if is_half else [path]
    pattern = r"20news-bydate-(?P<split>train|test)/[^/]+/\d+$"
    return _by_name(paths, pattern, lambda content: content.decode("latin-1"))


def imdb(path: Path) -> RawCorpus:
    pattern = r"(?P<split>train|test)/(pos|neg)/\d+_\d+\.txt$"
    return _by_name([path], pattern, lambda content: content.decode().replace("<br />", " "))


def new_york_times(path: Path) -> RawCorpus:
    def full_text(content: bytes) -> str:
        paragraphs = ElementTree.fromstring(content).iterfind(".//block[@class='full_text']/p")
        return "\n".join("".join(paragraph.itertext()) for paragraph in paragraphs)

    return _by_name([path], r"(?<=/)\d+\.xml$", full_text)


def wikitext(path: Path) -> RawCorpus:
    # An article starts at ` = Title = ` between empty lines; a section has more signs.
    title = re.compile(r"^ ?\n(?= = [^=\n][^\n]* = \n ?\n)", re.MULTILINE)
    parts = {}
    for name, content in _members(path):
        if match := re.search(r"(?:^|/)wiki\.(train|test)\.(tokens|raw)$", name):
            text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
            text = re.sub(r" @(.)@ ", r"\1", text).replace("<unk>", "")
            parts[match[1]] = [as_text(one) for one in title.split(text) if one.strip()]
    if len(parts) < 2:
        raise InputError(f"{path} should hold wiki.train.tokens and wiki.test.tokens.")
    split = ["train"] * len(parts["train"]) + ["test"] * len(parts["test"])
    return RawCorpus(parts["train"] + parts["test"], split)


def table(path: Path) -> RawCorpus:
    """A document a line, or a table with `text` and perhaps `split` and `label`."""
    rows = read_table(path, ["text"])
    roles = [name for name in ("split", "label") if matching_columns(rows, name)]
    columns = {name: as_texts(read_column(rows, name, path)) for name in roles}
    texts = as_texts(read_column(rows, "text", path))
    return RawCorpus(texts, columns.get("split"), labels=columns.get("label"))


def doan_hoang(path: Path) -> RawCorpus:
    """A JSON object a line, with `sentences` to embed and `bow` to count."""
    texts = []
    bags = []
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            record = parse_json(line.strip(), path, number)
            try:
                texts.append(as_text(" ".join(record["sentences"])))
                bags.append(as_text(record["bow"]))
            except (KeyError, TypeError) as error:
                raise InputError(f"{path}, line {number}: no `sentences` and `bow`.") from error
    return RawCorpus(texts, bags=bags)
