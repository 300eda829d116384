"""Tables as Markdown and LaTeX, in which any text stays text."""

import re
from typing import NamedTuple


class Table(NamedTuple):
    caption: str
    header: list[str]
    cells: list[list[str]]


LATEX_PREAMBLE = "% This needs \\usepackage{booktabs}."


# An underscore inside a word is no markup, and is left readable.
_MARKUP = re.compile(r"[\\|<>*`&$~]|\](?=[(\[])|(?<![^\W_])_|_(?![^\W_])")


def markdown_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def to_markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(markdown_text, cells)) + " |\n"

    rule = "|" + "---|" * len(table.header) + "\n"
    body = "".join(map(line, table.cells))
    return f"{markdown_text(table.caption)}\n\n{line(table.header)}{rule}{body}"


_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"±": r"$\pm$", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}", "[": "{[}"}
    | {"|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}", "*": "{*}", "\n": " "}
)


def to_latex(table: Table) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    n_axes = table.header.index("seeds")
    lines = [
        r"\begin{table}\centering\scriptsize",
        rf"\begin{{tabular}}{{{'l' * n_axes}{'r' * (len(table.header) - n_axes)}}}",
        r"\toprule",
        line(table.header),
        r"\midrule",
        *map(line, table.cells),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{table.caption.translate(_LATEX)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
