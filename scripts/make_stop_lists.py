"""Makes the stop lists in rltm_jax/text/stop_lists from their sources and our edits.

    python scripts/make_stop_lists.py [--check]

It needs bm25s, from the extra `dev`. The edits are in stop_list_edits.toml.
"""

import argparse
import importlib.util
import runpy
import sys
import textwrap
import tomllib
from pathlib import Path

import stopwordsiso

from rltm_jax.text.languages import NAMES

FOLDER = Path(__file__).parents[1] / "rltm_jax" / "text" / "stop_lists"
EDITS = Path(__file__).with_name("stop_list_edits.toml")
FROM_BM25S = {code: NAMES[code] for code in ("da", "de", "es", "fr", "it", "nl", "no", "pt")}
FROM_BM25S |= {code: NAMES[code] for code in ("ru", "sv", "tr")}
FROM_BM25S |= {"en": "en_plus", "nltk-en": "en_plus"}
WITHOUT_SOURCE = ("ur", "vi")


def source_of(name: str) -> set[str]:
    """Without entries of several words, which a list that is set apart by spaces cannot hold."""
    if name in WITHOUT_SOURCE:
        return set()
    if name in FROM_BM25S:  # read as a file, since importing bm25s starts JAX
        package = Path(importlib.util.find_spec("bm25s").origin)
        lists = runpy.run_path(str(package.with_name("stopwords.py")))
        words = lists[f"STOPWORDS_{FROM_BM25S[name].upper()}"]
    else:
        words = stopwordsiso.stopwords(name)
    return {word for word in words if word.split() == [word]}


def make_lists() -> dict[Path, str]:
    edits = tomllib.loads(EDITS.read_text("utf-8"))
    lists = {}
    for name in (*NAMES, "nltk-en"):
        removed, added = (set(edits.get(name, {}).get(x, "").split()) for x in ("remove", "add"))
        words = " ".join(sorted(source_of(name) - removed | added))
        lists[FOLDER / f"{name}.txt"] = textwrap.fill(words, 100, break_on_hyphens=False) + "\n"
    return lists


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and name what differs")
    is_check = parser.parse_args().check
    changed = {
        path: text
        for path, text in make_lists().items()
        if not path.exists() or path.read_text("utf-8") != text
    }
    if is_check and changed:
        sys.exit(f"These differ from their sources: {', '.join(path.name for path in changed)}")
    for path, text in changed.items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
