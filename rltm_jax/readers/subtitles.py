"""WebVTT and SubRip, with a document for each cue."""

import html
import io
import itertools
import re

import pandas as pd

from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.readers.files import import_extra
from rltm_jax.readers.tables import from_records
from rltm_jax.readers.text_files import TextFile
from rltm_jax.readers.transcripts import speakers_in, split_turns

_CUE_TIMES = re.compile(r"\s*[\d:]+[.,]\d+ *--> *[\d:]+[.,]\d+")
_STYLE = re.compile(r"\{\\[^{}]*\}")


def is_subtitles(text: TextFile) -> bool:
    lines = [line for line in text.start[:20] if line.strip()]
    return text.first_line().startswith("WEBVTT") or any(map(_CUE_TIMES.match, lines[:2]))


def read_subtitles(text: TextFile) -> pd.DataFrame:
    webvtt = import_extra("webvtt", text.path, "subtitles")
    # YouTube opens a cue with a line of one space, which the library would take for its end.
    content = re.sub(r"(-->.*\n) +\n(?=.*\S)(?!.*-->|\d+\n)", r"\1", text.whole())
    lines = [line.strip() for line in content.strip().split("\n")]
    kind = "vtt" if text.first_line().startswith("WEBVTT") else "srt"
    try:
        cues = webvtt.from_buffer(io.StringIO("\n".join(lines)), format=kind).captions
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
        raise InputError(
            f"{text.path} cannot be read as subtitles ({error}). Save it again as WebVTT or SubRip."
        ) from error
    if (n_lost := sum("-->" in line for line in lines) - len(cues)) > 0:
        log.warning(f"{text.path}: {n_lost:,} cues are empty or malformed, and are left out.")
    shown = [html.unescape(_STYLE.sub("", cue.text)).split("\n") for cue in cues]
    said = [" ".join(" ".join(new).split()) for new in _without_rolling(shown)]
    turns = split_turns(said, speakers_in(said, must_alternate=False))
    return from_records(
        {
            "text": x["text"],
            "speaker": cue.voice or x["speaker"],
            "start": cue.start,
            "end": cue.end,
        }
        for cue, x in zip(cues, turns, strict=True)
        if x["text"]
    )


def _without_rolling(cues: list[list[str]]) -> list[list[str]]:
    """Live captions scroll, so that most cues start with the last lines of the cue before."""
    new_lines = cues[:1]
    for before, lines in itertools.pairwise(cues):
        overlaps = [n for n in range(1, len(lines) + 1) if lines[:n] == before[-n:]]
        new_lines.append(lines[max(overlaps, default=0) :])
    n_rolled = sum(new != lines for new, lines in zip(new_lines, cues, strict=True))
    return new_lines if 2 * n_rolled >= len(cues) else cues
