"""Bytes to lines of text: gzip, encodings, and limits on what a file may cost."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from rltm_jax.errors import InputError
from rltm_jax.progress import log

MAX_RECORD = 20_000_000  # characters
MAX_EXPANSION = 200  # of an archive, past its first FREE_EXPANSION bytes; prose packs about 3 to 1
FREE_EXPANSION = 64_000_000
CHUNK = 1 << 20

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_LEGACY = ["cp1252", "mac_roman", "cp1250", "cp1251", "koi8_r", "cp1253", "cp1254", "cp1255"]
_LEGACY += ["cp1256", "cp874", "cp932", "gb18030", "big5", "cp949", "euc_jp"]
_CONTROLS = re.compile(rb"[\x00-\x07\x0e-\x19\x1c-\x1f]")


def require_file(path: Path, what: str = "file") -> None:
    if not path.exists():
        raise InputError(f"The {what} {path} does not exist. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the {what} itself.")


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
    with open_bytes(path) as file:
        chunk = file.read(CHUNK)
        if declared := _declared_encoding(chunk):
            while file.read(CHUNK):  # a damaged or oversized archive fails here, at no cost
                pass
            return declared
        if len(_CONTROLS.findall(chunk)) > len(chunk) / 50 or chunk.startswith(b"%PDF-"):
            place = match.start() if (match := _CONTROLS.search(chunk)) else 0
            raise InputError(
                f"{path} is a binary file, not text (see byte {place}). "
                "Save it as CSV, JSON Lines or plain text."
            )
        decoder = codecs.getincrementaldecoder("utf-8")()
        has_utf8 = False
        while chunk:
            try:
                has_utf8 |= not decoder.decode(chunk).isascii()
            except UnicodeDecodeError:
                # Damaged UTF-8 stays UTF-8, so that reading names the line and garbles nothing.
                return "utf-8" if has_utf8 or _is_mostly_utf8(chunk) else _legacy(chunk, path)
            chunk = file.read(CHUNK)
    return "utf-8"


def _declared_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 20 and min(even, odd) <= max(even, odd) / 20:
        encoding = "utf-16-be" if even > odd else "utf-16-le"
        if not re.search(r"[\x00-\x07]", start.decode(encoding, "ignore")):
            return encoding
    return None


def _is_mostly_utf8(chunk: bytes) -> bool:
    text = chunk.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    return len(re.findall(r"[^\x00-\x7f]", text)) - broken >= broken


def _legacy(chunk: bytes, path: Path) -> str:
    """The likeliest of the code pages that spreadsheets save in."""
    import charset_normalizer

    sample = b"\n".join(line for line in chunk.splitlines() if not line.isascii())[:100_000]
    if _reads_as_western(sample):
        encoding = "cp1252"
    else:
        best = charset_normalizer.from_bytes(sample, cp_isolation=_LEGACY).best()
        encoding = best.encoding if best else "utf-8"
    if encoding != "utf-8":
        log.warning(f"{path} is not UTF-8; read as {encoding}. If that is wrong, give --encoding.")
    return encoding


def _reads_as_western(sample: bytes) -> bool:
    """Whether Windows-1252 gives ordinary words. Detectors often mistake it in short files."""
    text = sample.decode("cp1252", "replace")
    n_high = len(re.findall(r"[^\x00-\x7f]", text))
    odd = r"[À-ÿ]{4}|[a-z][À-ÞŽŠŒŸ]|[a-z][‡ˆ‰‹›˜ƒ†¹³¿¾¼¯¥£][a-z]|[øìðþ]"
    is_sparse = n_high < max(len(text) / 3, 8) and "\ufffd" not in text
    return is_sparse and len(re.findall(odd, text)) <= n_high / 20


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Lines that end in \\n, however the file ends them, without byte-order marks."""
    encoding = encoding or detect_encoding(path)
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise InputError(f"No encoding is called {encoding!r}. Try utf-8 or cp1252.") from None
    with open_bytes(path) as file:
        text = io.TextIOWrapper(file, encoding, "surrogateescape")
        number = 0
        try:
            for number, line in enumerate(iter(lambda: text.readline(MAX_RECORD + 1), ""), 1):
                if len(line) > MAX_RECORD:
                    raise InputError(
                        f"{path}, line {number}: longer than the limit of {MAX_RECORD:,} "
                        "characters. Save one document a line."
                    )
                if not line.isascii():
                    line.encode()  # fails on a byte that did not decode
                if line != "\x1a":  # DOS's end-of-file mark
                    yield line.lstrip("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"{path}, line {max(number, 1)}: not valid {encoding}. "
                "Save the file as UTF-8, or name its encoding with --encoding."
            ) from error
