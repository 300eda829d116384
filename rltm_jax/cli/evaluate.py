"""`rltm evaluate`."""

import json
from argparse import Namespace
from typing import Any

import pandas as pd

from rltm_jax import metrics
from rltm_jax.cli.input_flags import input_flags, read_input
from rltm_jax.cli.printing import show
from rltm_jax.config import parse_setting
from rltm_jax.progress import log


def evaluate(arguments: Namespace) -> None:
    _, columns = read_input(arguments.corpus, arguments, input_flags(arguments))
    scores = metrics.evaluate(
        arguments.topics,
        columns["texts"],
        top=arguments.top,
        window=arguments.window,
        word_vectors=arguments.word_vectors,
        labels=columns.get("label"),
        documents=arguments.documents or (),
        instability=arguments.instability,
        **dict(map(parse_setting, arguments.set)),
    )
    for one in scores["sets"]:
        _warn(one["name"], one)
    if arguments.json:
        print(json.dumps(scores, indent=1))
        return
    for rows in scores.values():
        if isinstance(rows, list):
            table = pd.DataFrame(rows).set_index("name").rename_axis(None).select_dtypes("number")
            table = table.map(lambda x: f"{x:.4f}" if isinstance(x, float) else str(x))
            for line in (table if len(table) > 3 else table.T).to_string().splitlines():
                show(line)
    for name in ("instability", "document_instability"):
        if name in scores:
            show(f"{name}  {scores[name]:.4f}")


def _warn(name: str, scores: dict[str, Any]) -> None:
    if missing := scores["missing_words"]:
        log.warning(f"{name}: not in the corpus, so never meeting: {', '.join(missing)}")
    if n_short := sum(len(topic["words"]) < 2 for topic in scores["topics"]):
        log.warning(f"{name}: {n_short} topics have no pair of words, and score an NPMI of 0.")
    if missing := scores.get("words_without_vectors"):
        log.warning(f"{name}: without a vector, and left out: {', '.join(missing)}")
