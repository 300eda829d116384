"""Bytes to lines of text: gzip, encodings, and limits on what a file may cost."""

import codecs
import gzip
import importlib
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from rltm_jax.errors import InputError, option
from rltm_jax.progress import log

# Limits by judgement, far beyond ordinary files. Prose packs about 3 to 1.
MAX_RECORD = 20_000_000  # characters
MAX_EXPANSION = 200  # of an archive, past its first FREE_EXPANSION bytes
FREE_EXPANSION = 64_000_000
CHUNK = 1 << 20  # bytes read at a time

# What people's programs save text in, likeliest first.
ENCODINGS = (
    *("utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252", "cp1250", "cp1254"),
    *("cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "gb18030", "big5", "cp949", "euc_jp", "mac_roman"),
)
_STRICT = re.compile(rb'="http://purl\.oclc\.org/ooxml/(\w+)/')
_TRANSITIONAL = rb'="http://schemas.openxmlformats.org/\1/2006/'
_SURROGATE = re.compile("[\udc80-\udcff]")


def require_file(path: Path, what: str = "file") -> None:
    if not path.exists():
        raise InputError(f"The {what} {path} does not exist. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the {what} itself.")


def import_extra(module: str, path: Path, what: str) -> Any:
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


class _Unpacked(io.RawIOBase):
    """A gzip stream that names the place where it breaks."""

    def __init__(self, packed: IO[bytes], path: Path) -> None:
        self.packed, self.path, self.size = packed, path, 0
        self.stream = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self.stream.readinto(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"{self.path} is a damaged or cut-off gzip file: it breaks near byte "
                f"{self.packed.tell():,} ({error}). Copy or download it again."
            ) from error
        self.size += size
        check_expansion(self.path, self.packed.tell(), self.size)
        return size


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked if they are gzip, whatever the file is called."""
    require_file(path)
    with path.open("rb") as file:
        is_gzip = file.peek(2)[:2] == b"\x1f\x8b"
        yield io.BufferedReader(_Unpacked(file, path), CHUNK) if is_gzip else file


def detect_encoding(path: Path) -> str:
    """UTF-8 for a file that is, and else the likeliest encoding, which a warning names."""
    sample = _beyond_utf8(path)
    if not sample:
        return "utf-8"
    import charset_normalizer

    # Mac Roman would win on Finnish, so it takes part only where its own letters occur.
    likely = ENCODINGS if re.search(rb"[\x81-\x90\x9a-\x9f]", sample) else ENCODINGS[:-1]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=list(likely), threshold=0.5)
    # Alike code pages tie, and the library then goes by the alphabet, which garbles Spanish.
    ranked = sorted(matches, key=lambda x: min(map(ENCODINGS.index, x.could_be_from_charset)))
    best = min(ranked, default=None)
    if best is None:
        raise InputError(
            f"{path} is a binary file, not text in a usual encoding. Save it as CSV, JSON Lines "
            f"or plain text, or name its encoding with {option('encoding')}."
        )
    encoding = min(best.could_be_from_charset, key=ENCODINGS.index)
    if not encoding.startswith("utf"):
        log.warning(
            f"{path} is not UTF-8; read as {encoding}. If that is wrong, give {option('encoding')}."
        )
    return encoding


def _beyond_utf8(path: Path) -> bytes:
    """The first part of the file that shows it not to be UTF-8, if any does."""
    decoder, n_decoded = codecs.getincrementaldecoder("utf-8")("replace"), 0
    with open_bytes(path) as file:
        start = file.read(CHUNK)
        is_wide = b"\0" in start and (
            start.isascii() or "\ufffd" in start.decode(errors="replace")[:-1]
        )
        if is_wide or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return start  # whole, since its lines do not end in one byte
        for chunk in itertools.chain([start], iter(lambda: file.read(CHUNK), b"")):
            text = decoder.decode(chunk)
            n_broken = text.count("\ufffd") - chunk.count("\ufffd".encode())
            n_decoded += len(text) - len(text.encode("ascii", "ignore")) - n_broken
            # UTF-8 with a damaged byte stays UTF-8, so that reading names the line.
            if n_broken > n_decoded:
                lines = (chunk + file.readline(CHUNK)).splitlines()
                return b"\n".join(line for line in lines if not line.isascii())
    return b""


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
    encoding, size = encoding or detect_encoding(path), MAX_RECORD + 1 if limited else -1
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
