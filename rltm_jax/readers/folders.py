"""A folder: a document for each file at any depth, or the parts of one Parquet table."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePath

import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.readers import chats, pages, transcripts
from rltm_jax.readers.columnar import PARQUET_SUFFIXES, read_parts
from rltm_jax.readers.files import format_of, read_lines
from rltm_jax.readers.subtitles import read_subtitles
from rltm_jax.readers.tables import from_records
from rltm_jax.readers.text_files import TextFile

DOCUMENT_SUFFIXES = ("txt", "text", "md", "docx", "html", "htm", "vtt", "srt")
ID_COLUMN = "id_column"  # in a table's `attrs`: the column that names its records by default


def path_order(path: PurePath) -> list[str]:
    """The same on every system. Windows compares paths without case, and macOS decomposes them."""
    return [unicodedata.normalize("NFC", part) for part in path.parts]


def read_folder(folder: Path, encoding: str | None) -> pd.DataFrame:
    """In the order of the files' paths. Hidden files and Office's lock files do not count."""
    found = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    names = [x for x in sorted(found, key=path_order) if not _is_marked(x, (".", "~$"))]
    documents = [name for name in names if format_of(name) in DOCUMENT_SUFFIXES]
    # Spark and its kin keep drafts and logs under such names as _temporary and _delta_log.
    published = [name for name in names if not _is_marked(name, ("_",))]
    parts = [name for name in published if format_of(name) in PARQUET_SUFFIXES]
    if parts and len(parts) >= len(documents):
        _warn_of_skipped(folder, published, parts)
        return read_parts(folder, parts)
    if not documents:
        raise InputError(
            f"The folder {folder} holds no text, Word, HTML, subtitle or Parquet files. "
            "Give a file instead."
        )
    _warn_of_skipped(folder, names, documents)
    table = from_records(_documents(folder, documents, encoding))
    table.attrs[ID_COLUMN] = "file"
    return table


def _is_marked(name: Path, starts: tuple[str, ...]) -> bool:
    """A partition, such as `_year=2024`, may start with anything."""
    return any(part.startswith(starts) and "=" not in part for part in name.parts)


def _warn_of_skipped(folder: Path, names: list[Path], read: list[Path]) -> None:
    if skipped := sorted(set(names) - set(read), key=path_order):
        kinds = Counter(f".{x}" if (x := format_of(name)) else "without suffix" for name in skipped)
        counts = ", ".join(f"{n:,} {kind}" for kind, n in kinds.most_common(6))
        log.warning(
            f"{folder}: {len(skipped):,} of {len(names):,} files are skipped ({counts}), first "
            f"{skipped[0].as_posix()}."
        )


def _documents(folder: Path, names: list[Path], encoding: str | None) -> Iterator[dict[str, str]]:
    spoken = []
    for name in names:
        lines = _lines_of(folder / name, encoding)
        if chats.is_whatsapp(lines):
            spoken.append(name)
            lines = [f"{x['text']}\n" for x in chats.whatsapp_messages(lines) if x]
        elif speakers := transcripts.speakers_in(lines):
            spoken.append(name)
            lines = [turn["text"] for turn in transcripts.split_turns(lines, speakers)]
        yield {"text": "".join(lines), "file": name.as_posix(), "folder": name.parent.as_posix()}
    if spoken:
        log.warning(
            f"{folder}: {len(spoken):,} files seem to be transcripts, first {spoken[0]}. "
            "The speakers' names are left out of their texts."
        )


def _lines_of(path: Path, encoding: str | None) -> list[str]:
    match format_of(path):
        case "docx":
            return [f"{x}\n\n" for x in pages.word_page(path).paragraphs]
        case "html" | "htm":
            return [f"{x}\n\n" for x in pages.html_page(TextFile(path, encoding)).paragraphs]
        case "vtt" | "srt":
            return [f"{x}\n" for x in read_subtitles(TextFile(path, encoding)).get("text", ())]
    return list(read_lines(path, encoding))
