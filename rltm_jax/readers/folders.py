"""A folder: a document for each file at any depth, or the parts of one Parquet table."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from rltm_jax.errors import InputError
from rltm_jax.readers.files import format_of, read_lines
from rltm_jax.readers.old_table import Request, Table
from rltm_jax.readers.paragraphs import html_page, word_page
from rltm_jax.readers.parquet import PARQUET_SUFFIXES, read_parts
from rltm_jax.readers.text_files import TextFile
from rltm_jax.readers.transcripts import read_subtitles, speakers_in, split_turns

DOCUMENT_SUFFIXES = ("txt", "text", "md", "docx", "html", "htm", "vtt", "srt")


def read_folder(folder: Path, request: Request) -> Table:
    """In the order of the files' paths. Hidden files and Office's lock files do not count."""
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    names = [x for x in found if not any(part.startswith((".", "~$")) for part in x.parts)]
    documents = [name for name in names if format_of(name) in DOCUMENT_SUFFIXES]
    parts = [name for name in names if format_of(name) in PARQUET_SUFFIXES]
    if len(parts) >= max(len(documents), 1):
        names = [name for name in names if not name.name.startswith("_")]  # such as _SUCCESS
        table, read = read_parts(folder, parts), parts
    elif documents:
        table, read = _read_documents(folder, documents, request), documents
    else:
        raise InputError(
            f"The folder {folder} holds no text, Word, HTML, subtitle or Parquet files. "
            "Give a file instead."
        )
    if skipped := sorted(set(names) - set(read)):
        kinds = Counter(f".{x}" if (x := format_of(name)) else "without suffix" for name in skipped)
        counts = ", ".join(f"{n:,} {kind}" for kind, n in kinds.most_common(6))
        table.warn(
            f"{folder}: {len(skipped):,} of {len(skipped) + len(read):,} files are skipped "
            f"({counts}), first {skipped[0].as_posix()}."
        )
    return table


def _read_documents(folder: Path, names: list[Path], request: Request) -> Table:
    def records() -> Iterator[Iterable[tuple[str, str]]]:
        for name in names:
            lines = _lines_of(folder / name, request)
            if speakers := speakers_in(lines):
                transcripts.append(name)
            text = "".join(words for _, words in split_turns(lines, speakers))
            yield {"text": text, "file": name.as_posix(), "folder": name.parent.as_posix()}.items()

    transcripts: list[Path] = []
    table = Table(records())
    if transcripts:
        table.warn(
            f"{folder}: {len(transcripts):,} files seem to be transcripts, first {transcripts[0]}. "
            "The speakers' names are left out of their texts."
        )
    return table


def _lines_of(path: Path, request: Request) -> list[str]:
    match format_of(path):
        case "docx":
            return [f"{x}\n\n" for x in word_page(path).paragraphs]
        case "html" | "htm":
            return [f"{x}\n\n" for x in html_page(TextFile(path, request.encoding)).paragraphs]
        case "vtt" | "srt":
            cues = read_subtitles(TextFile(path, request.encoding), request)
            return [f"{x}\n" for x in cues.cells("text")] if cues.n_rows else []
    return list(read_lines(path, request.encoding))
