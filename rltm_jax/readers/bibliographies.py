"""BibTeX, and exports with a tagged field a line: Web of Science's plain text, RIS and PubMed's.

rispy does not serve for those: it cannot read PubMed's, and drops a last record that lacks its end.
"""

import logging
import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from rltm_jax.progress import log
from rltm_jax.readers.files import import_extra
from rltm_jax.readers.tables import from_records
from rltm_jax.readers.text_files import TextFile


class Dialect(NamedTuple):
    field: re.Pattern  # a tag and the start of its value
    first_tag: str  # of a record


_DIALECTS = (
    Dialect(re.compile(r"([A-Z][A-Z\d])  [-–](?: |$)(.*)"), "TY"),
    Dialect(re.compile(r"(?=.{4}[-–])([A-Z]{2,4}) *[-–](?: |$)(.*)"), "PMID"),
    Dialect(re.compile(r"([A-Z][A-Z\d])(?: |$)(.*)"), "PT"),
)
_SYNONYMS = {"N2": "AB", "T1": "TI"}  # in RIS
_ENDS = ("ER", "EF")
# As in Pandoc, a formula has no space inside its dollar signs, and no digit after them.
_FORMULA = re.compile(r"(?<!\\)\$(?=\S)([^$]*[^\s$\\])\$(?!\d)")
_ADDRESS = re.compile(r"\\(href|textcolor)\s*\{[^{}]*\}")  # a first argument that is not shown
_WRAPPER = re.compile(r"\\[A-Za-z]{2,}\*?(?=\{[^{}])")  # accents have names of one letter
_ENTRY = re.compile(r"\s*@[A-Za-z]+ ?\{[^,\s]*,\s*")


def tagged_dialect(text: TextFile) -> Dialect | None:
    lines = [line.rstrip() for line in text.start[:200] if line.strip() and line[0] != " "]
    for dialect in _DIALECTS:
        tags = [match[1] for line in lines if (match := dialect.field.fullmatch(line))]
        has_title = not {"TI", "T1", "AB"}.isdisjoint(tags)
        if dialect.first_tag in tags[:3] and has_title and len(tags) > len(lines) / 2:
            return dialect
    return None


def read_tagged(text: TextFile, dialect: Dialect) -> pd.DataFrame:
    """The columns are named by the tags. A tag that is repeated has its values joined."""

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

    return from_records(records())


def is_bibtex(text: TextFile) -> bool:
    first = next((line for line in text.start if line.strip() and line[0] != "%"), "")
    n_entries = sum(bool(_ENTRY.fullmatch(line)) for line in text.start)
    return n_entries > 1 or bool(_ENTRY.match(first))


def read_bibtex(text: TextFile) -> pd.DataFrame:
    """The columns are the fields, and `key`."""
    bibtexparser = import_extra("bibtexparser", text.path, "BibTeX")
    logging.getLogger("bibtexparser").setLevel(logging.ERROR)  # its failures are counted below
    entries, broken = [], []
    for block in bibtexparser.parse_string(text.whole()).blocks:
        # An entry that only repeats a key or a field is whole, but still has its braces.
        entry = getattr(block, "ignore_error_block", block)
        if hasattr(entry, "fields"):
            fields = {field.key.lower(): str(field.value) for field in entry.fields}
            if entry is not block:
                fields = {name: re.sub(r'(?s)^"(.*)"$', r"\1", x) for name, x in fields.items()}
            entries.append({name: _plain(x) for name, x in fields.items()} | {"key": entry.key})
        elif hasattr(block, "error"):
            broken.append(block.start_line + 1)
    if broken:
        log.warning(
            f"{text.path}: {len(broken):,} entries are not valid BibTeX and are left out, first "
            f"that on line {broken[0]}. Look for a brace that is not closed."
        )
    return from_records(entries)


def _plain(latex: str) -> str:
    """A command gives way to its arguments, unless it is an accent or a symbol."""
    from pylatexenc.latex2text import LatexNodes2Text

    if re.search(r"[\\{}]", latex):
        latex = _FORMULA.sub(r"\1", _ADDRESS.sub("", latex))
        latex = _WRAPPER.sub("", latex)
        # Exports write "50%", "R&D" and "$5" as they are, where LaTeX would drop words.
        latex = re.sub(r"(?<!\\)[%&$]", r"\\\g<0>", latex)
        latex = LatexNodes2Text().latex_to_text(latex)
    return " ".join(latex.split())
