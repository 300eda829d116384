"""Bytes to lines of text: gzip, encodings, and limits on what a file may cost."""

import functools
import gzip
import importlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import IO

import chardet

from rltm_jax.errors import InputError, option
from rltm_jax.progress import log

# Limits by judgement, far beyond ordinary files. Prose packs about 3 to 1.
MAX_RECORD = 20_000_000  # characters
MAX_EXPANSION = 200  # of an archive, past its first FREE_EXPANSION bytes
FREE_EXPANSION = 64_000_000
CHUNK = 1 << 20  # bytes read at a time
DETECTED_BYTES = 4 << 20  # from which the encoding is detected

_STRICT = re.compile(rb'="http://purl\.oclc\.org/ooxml/(\w+)/')
_TRANSITIONAL = rb'="http://schemas.openxmlformats.org/\1/2006/'
_SURROGATE = re.compile("[\udc80-\udcff]")


def require_file(path: Path, what: str = "file") -> None:
    if not path.exists():
        raise InputError(f"The {what} {path} does not exist. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the {what} itself.")


def import_extra(module: str, path: Path, what: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{path}: reading {what} needs the extra `formats` ({error}). In the project's folder, "
            "run `pip install '.[formats]'`."
        ) from error


def format_of(path: Path) -> str:
    """The file's suffix in lower case, without its dot and without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")


def check_expansion(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > FREE_EXPANSION + MAX_EXPANSION * packed:
        raise InputError(
            f"{path} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If it is what you expect, save it uncompressed."
        )


def open_zip(path: Path) -> zipfile.ZipFile:
    """The archive, unless it would unpack past the limit."""
    archive = zipfile.ZipFile(path)
    try:
        check_expansion(path, path.stat().st_size, sum(x.file_size for x in archive.infolist()))
    except InputError:
        archive.close()
        raise
    return archive


def open_office(path: Path) -> IO[bytes]:
    """An Office file. Strict Open XML gets the usual namespaces, the only ones libraries know."""
    with open_zip(path) as archive:
        relations = (archive.read(name) for name in archive.namelist() if name.endswith(".rels"))
        if not any(map(_STRICT.search, relations)):
            return path.open("rb")
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as usual:
            for name in archive.namelist():
                usual.writestr(name, _STRICT.sub(_TRANSITIONAL, archive.read(name)))
    return copy


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """The file's bytes, unpacked if they are gzip, whatever the file is called."""
    require_file(path)
    with path.open("rb") as file:
        if file.peek(2)[:2] == b"\x1f\x8b":
            _check_gzip(path, path.stat().st_mtime_ns, path.stat().st_size)
            yield io.BufferedReader(gzip.GzipFile(fileobj=file), CHUNK)
        else:
            yield file


@functools.lru_cache
def _check_gzip(path: Path, modified: int, size: int) -> None:
    """Once for each state of a file, so that a bad one is refused before it is parsed."""
    with path.open("rb") as packed, gzip.GzipFile(fileobj=packed) as file:
        try:
            while file.read(CHUNK):
                check_expansion(path, packed.tell(), file.tell())
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"{path} is a damaged or cut-off gzip file: it breaks near byte "
                f"{packed.tell():,} ({error}). Copy or download it again."
            ) from error


def detect_encoding(path: Path) -> str:
    with open_bytes(path) as file:
        start = file.read(DETECTED_BYTES) + file.readline(CHUNK).removesuffix(b"\n")
    # In that rare code page, the apostrophe of Windows is a letter, and "can’t" a likely word.
    found = chardet.detect(start, max_bytes=len(start) + 1, exclude_encodings=["mac-latin2"])
    encoding = found["encoding"]
    if encoding is None:
        raise InputError(
            f"{path} is a binary file. Save it as CSV, JSON Lines or plain text, or name its "
            f"encoding with {option('encoding')}."
        )
    if encoding == "ascii":
        return "utf-8"
    if not encoding.lower().startswith("utf"):
        advice = f"If that is wrong, give {option('encoding')}."
        log.warning(f"{path} is not UTF-8; read as {encoding}. {advice}")
    return encoding


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """A byte that does not decode comes as a surrogate."""
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"No encoding is called {encoding!r}. Try utf-8 or cp1252.") from None
    with open_bytes(path) as file:
        try:
            yield io.TextIOWrapper(file, encoding, "surrogateescape")
        except UnicodeError as error:
            raise _undecodable(str(path), encoding) from error


def _undecodable(place: str, encoding: str) -> InputError:
    return InputError(
        f"{place}: not valid {encoding}. "
        f"Save the file as UTF-8, or name its encoding with {option('encoding')}."
    )


def read_lines(path: Path, encoding: str | None = None, limited: bool = True) -> Iterator[str]:
    """Lines that end in \\n, however the file ends them, without byte-order marks."""
    encoding = encoding or detect_encoding(path)
    size = MAX_RECORD + 1 if limited else -1
    with open_text(path, encoding) as text:
        for number, line in enumerate(iter(lambda: text.readline(size), ""), 1):
            if len(line) == size:
                raise InputError(
                    f"{path}, line {number}: longer than the limit of {MAX_RECORD:,} "
                    "characters. Save one document a line."
                )
            if not line.isascii() and _SURROGATE.search(line):
                raise _undecodable(f"{path}, line {number}", encoding)
            if line != "\x1a":  # DOS's end-of-file mark
                yield line.lstrip("\ufeff")
