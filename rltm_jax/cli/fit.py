"""`rltm fit` and `rltm demo`."""

import itertools
from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.demo import TOPICS, scipy_docstrings
from rltm_jax.cli.distributed import join_processes
from rltm_jax.cli.input_flags import Input, read_described
from rltm_jax.cli.printing import show
from rltm_jax.cli.run_files import FitJob, Teaching
from rltm_jax.cli.run_folder import run_fit, stored_settings
from rltm_jax.cli.setting_flags import settings_from
from rltm_jax.cli.topics import show_topics
from rltm_jax.config import load_config
from rltm_jax.describe.given_columns import Columns
from rltm_jax.disk.folder import require_apart
from rltm_jax.disk.publishing import outputs_in
from rltm_jax.errors import InputError
from rltm_jax.migrate.configs import resumed_config
from rltm_jax.readers.answer_files import read_answers
from rltm_jax.readers.theme_files import read_themes
from rltm_jax.runs.compiled import use_compilation_cache
from rltm_jax.runs.processes import is_first, on_first
from rltm_jax.text.passages import Passages


def fit(arguments: Namespace) -> None:
    join_processes(arguments.distributed)
    config = arguments.config
    resumes = arguments.resume and not arguments.overwrite
    if resumes and (begun := on_first(lambda: stored_settings(arguments.out))):
        config = resumed_config(config, begun)
    config = load_config(config, **settings_from(arguments))
    outputs = outputs_in(arguments.out, config.passages)
    require_apart(Path(arguments.input), [arguments.out / name for name in outputs])
    themes = arguments.themes and read_themes(arguments.themes)
    given, teaching = read_described(arguments, None, arguments.details), None
    texts = given.records.texts
    if (codes := given.records.columns.get("code")) is not None:
        entries = read_answers(codes, Passages(texts) if config.passages else texts)
        teaching = Teaching(entries, arguments.new_codes, arguments.keep_topics)
    elif arguments.new_codes or arguments.keep_topics is not None:
        raise InputError("--new-code and --keep-topics need codes. Give --code-column as well.")
    job = FitJob(
        config,
        given,
        arguments.out,
        arguments.embeddings,
        themes,
        teaching,
        parents=arguments.parents,
        keep_text=not arguments.no_text,
        resume=arguments.resume,
        overwrite=arguments.overwrite,
    )
    _run(job)


def demo(arguments: Namespace) -> None:
    folders = (Path("rltm-demo" if n == 1 else f"rltm-demo-{n}") for n in itertools.count(1))
    out = arguments.out or next(folder for folder in folders if not folder.exists())
    config, records = load_config(n_topics=TOPICS), scipy_docstrings()
    columns = Columns(labels=records.columns["label"])
    given = Input(records, "SciPy's docstrings", {"label": "subpackage"}, columns)
    _run(FitJob(config, given, out, overwrite=arguments.overwrite))


def _run(job: FitJob) -> None:
    use_compilation_cache()
    run_fit(job)
    if is_first():
        show_topics(job.out)
        show(f"The results are in {job.out}. Start with {job.out / 'report.html'}")
