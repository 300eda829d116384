"""BibTeX, and exports with a tagged field a line: Web of Science's plain text, RIS and PubMed's.

rispy does not serve for those: it cannot read PubMed's, and drops a last record that lacks its end.
"""

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

from rltm_jax.readers.files import import_extra
from rltm_jax.readers.old_table import Request, Table
from rltm_jax.readers.text_files import TextFile


class _Dialect(NamedTuple):
    field: re.Pattern  # a tag and the start of its value
    first_tag: str  # of a record


_DIALECTS = (
    _Dialect(re.compile(r"([A-Z][A-Z\d])  [-–](?: |$)(.*)"), "TY"),
    _Dialect(re.compile(r"(?=.{4}[-–])([A-Z]{2,4}) *[-–](?: |$)(.*)"), "PMID"),
    _Dialect(re.compile(r"([A-Z][A-Z\d])(?: |$)(.*)"), "PT"),
)
_SYNONYMS = {"N2": "AB", "T1": "TI"}  # in RIS
_ENDS = ("ER", "EF")
_ENTRY = re.compile(r"\s*@[A-Za-z]+ ?\{[^,\s]*,\s*")


def _dialect(text: TextFile) -> _Dialect | None:
    lines = [line.rstrip() for line in text.start[:200] if line.strip() and line[0] != " "]
    for dialect in _DIALECTS:
        tags = [match[1] for line in lines if (match := dialect.field.fullmatch(line))]
        has_title = not {"TI", "T1", "AB"}.isdisjoint(tags)
        if dialect.first_tag in tags[:3] and has_title and len(tags) > len(lines) / 2:
            return dialect
    return None


def is_bibliography(text: TextFile, request: Request) -> bool:
    return _dialect(text) is not None


def read_bibliography(text: TextFile, request: Request) -> Table:
    """The columns are named by the tags. A tag that is repeated has its values joined."""
    dialect = _dialect(text)
    assert dialect is not None

    def records() -> Iterator[dict[str, str]]:
        record: dict[str, str] = {}
        tag = ""
        for line in map(str.rstrip, text):
            if match := dialect.field.fullmatch(line):
                tag = _SYNONYMS.get(match[1], match[1])
                if record and tag in (dialect.first_tag, *_ENDS):
                    yield record
                    record = {}
                if (record or tag == dialect.first_tag) and record.get(tag) != match[2]:
                    record[tag] = f"{record[tag]}; {match[2]}" if tag in record else match[2]
            elif line and tag in record:
                record[tag] += " " + line.strip()
        if record:
            yield record

    return Table(record.items() for record in records())


def is_bibtex(text: TextFile, request: Request) -> bool:
    first = next((line for line in text.start if line.strip() and line[0] != "%"), "")
    n_entries = sum(bool(_ENTRY.fullmatch(line)) for line in text.start)
    return n_entries > 1 or bool(_ENTRY.match(first))


def read_bibtex(text: TextFile, request: Request) -> Table:
    """The columns are the fields, and `key`."""
    bibtexparser = import_extra("bibtexparser", text.path, "BibTeX")
    latex = import_extra("pylatexenc.latex2text", text.path, "BibTeX").LatexNodes2Text()
    logging.getLogger("bibtexparser").setLevel(logging.ERROR)  # its failures are counted below

    def decoded(value: str) -> str:
        if re.search(r"[\\{}]", value):
            # Exports write "50%" and "R&D" as they are, where LaTeX would drop the rest.
            value = latex.latex_to_text(re.sub(r"(?<!\\)[%&]", r"\\\g<0>", value))
        return " ".join(value.split())

    library, entries, broken = bibtexparser.parse_string(text.whole()), [], []
    for block in library.blocks:
        # An entry that only repeats a key or a field is whole, but still has its braces.
        if hasattr(entry := getattr(block, "ignore_error_block", block), "fields"):
            fields = {field.key.lower(): str(field.value) for field in entry.fields}
            if entry is not block:
                fields = {name: re.sub(r'(?s)^"(.*)"$', r"\1", x) for name, x in fields.items()}
            entries.append({name: decoded(x) for name, x in fields.items()} | {"key": entry.key})
        elif hasattr(block, "error"):
            broken.append(block.start_line + 1)
    table = Table(entry.items() for entry in entries)
    if broken:
        table.warn(
            f"{text.path}: {len(broken):,} entries are not valid BibTeX and are left out, first "
            f"that on line {broken[0]}. Look for a brace that is not closed."
        )
    return table
