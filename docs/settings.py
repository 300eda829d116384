"""Writes the tables of configuration.md from the declared settings: python docs/settings.py"""

import re
from pathlib import Path

from rltm_jax.config import GROUPS, load_config, spell, unread_settings
from rltm_jax.core.settings import declared


def updated(page: str) -> str:
    """Each table follows a comment that names its class."""
    paper = load_config("paper")
    default = load_config("default")
    unread = unread_settings(default)
    for group in GROUPS:
        lines = ["| key | paper | default | meaning |", "|---|---|---|---|"]
        for name, setting in declared(group).items():
            ours = "–" if name in unread or name == "corpus" else spell(default[name])
            lines.append(f"| `{name}` | {spell(paper[name])} | {ours} | {setting.meaning} |")
        mark = f"<!-- {group.__name__} -->\n"
        before, after = page.split(mark)
        page = before + mark + "\n".join(lines) + "\n" + re.sub(r"\A(\|.*\n)*", "", after)
    return page


if __name__ == "__main__":
    path = Path(__file__).with_name("configuration.md")
    path.write_text(updated(path.read_text("utf-8")), "utf-8")
