"""`rltm fit` and `rltm demo`."""

import itertools
from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.demo import TOPICS, scipy_docstrings
from rltm_jax.cli.distributed import join_processes
from rltm_jax.cli.inputs import read_keywords, require_input_apart
from rltm_jax.cli.setting_flags import settings_from
from rltm_jax.cli.topics import point_to, show_topics
from rltm_jax.runs.processes import is_first
from rltm_jax.topic_model import BaseTopicModel


def fit(arguments: Namespace) -> None:
    join_processes(arguments.distributed)
    require_input_apart(arguments.input, arguments)
    model = BaseTopicModel(
        config=arguments.config,
        settings=settings_from(arguments),
        themes=arguments.themes,
        parents=arguments.parents,
        keep_text=not arguments.no_text,
    )
    model.fit(
        **read_keywords(arguments),
        keep_topics=arguments.keep_topics,
        new_codes=arguments.new_codes,
        out=arguments.out,
        resume=arguments.resume,
        overwrite=arguments.overwrite,
    )
    if is_first():
        show_topics(arguments.out)
        point_to(arguments.out, model.fitted_.keeps_text)


def demo(arguments: Namespace) -> None:
    folders = (Path("rltm-demo" if n == 1 else f"rltm-demo-{n}") for n in itertools.count(1))
    out = arguments.out or next(folder for folder in folders if not folder.exists())
    table = scipy_docstrings()
    BaseTopicModel(TOPICS).fit(
        table["text"],
        label=table["subpackage"],
        source="SciPy's docstrings",
        out=out,
        overwrite=arguments.overwrite,
    )
    show_topics(out)
    point_to(out, keeps_text=True)
