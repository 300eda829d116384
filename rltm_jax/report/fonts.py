"""Installed fonts for the scripts that Matplotlib's own font lacks."""

import unicodedata
from contextlib import suppress

import matplotlib
from matplotlib import font_manager

from rltm_jax.progress import log

# How their characters' Unicode names start.
_EAST_ASIAN = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL")


def families_for(text: str) -> list[str]:
    """The user's own font families, and after them whichever others the text needs."""
    families = list(matplotlib.rcParams["font.family"])
    missing = {x for x in text if x.isprintable() and not x.isascii()}
    for family in families if missing else ():
        missing -= _glyphs(
            font_manager.findfont(font_manager.FontProperties(family=[family])), missing
        )
    if not missing:
        return families
    covered = {name: _glyphs(path, missing) for name, path in _installed().items()}
    while missing:
        best = max(covered, key=lambda name: (len(covered[name] & missing), "Sans" in name))
        if not covered[best] & missing:
            _warn_of(missing)
            break
        families.append(best)
        missing -= covered[best]
    return families


def _warn_of(missing: set[str]) -> None:
    packages = {
        "fonts-noto-cjk" if unicodedata.name(x, "").startswith(_EAST_ASIAN) else "fonts-noto-core"
        for x in missing
    }
    log.warning(
        f"No installed font has {''.join(sorted(missing)[:5])!r}, so the figure shows boxes. "
        f"Install the Noto font for that script: on Debian, Ubuntu and Colab, "
        f"`apt-get install {' '.join(sorted(packages))}`."
    )


def _installed() -> dict[str, str]:
    """A file for each family. Matplotlib's own list lacks the fonts installed after it was made."""
    manager = font_manager.fontManager
    for path in sorted({*font_manager.findSystemFonts()} - {x.fname for x in manager.ttflist}):
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps
            manager.addfont(path)
    # "Last Resort" has a box for every character.
    upright = (x for x in manager.ttflist if x.style == "normal" and "Resort" not in x.name)
    return {x.name: x.fname for x in sorted(upright, key=lambda x: (x.name, x.fname))}


def _glyphs(path: str, wanted: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # it was removed, or is damaged
        return set()
    return {x for x in wanted if font.get_char_index(ord(x))}
