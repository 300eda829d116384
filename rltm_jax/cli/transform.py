"""`rltm transform`."""

from argparse import Namespace
from pathlib import Path

from rltm_jax.cli.printing import show
from rltm_jax.cli.reading import read_input
from rltm_jax.disk.folder import require_apart, require_writable
from rltm_jax.errors import InputError
from rltm_jax.topics.document_table import write_documents
from rltm_jax.topics.fitted import Fitted


def transform(arguments: Namespace) -> None:
    out = arguments.out
    require_apart(Path(arguments.input), [out])
    require_writable(out.parent)
    if out.is_dir() or (out.exists() and not arguments.overwrite):
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite.")
    model = Fitted.load(arguments.folder)
    records = read_input(arguments.input, arguments, id=arguments.id_column)
    proportions = model.proportions(records.texts, arguments.embeddings, arguments.encoder)
    write_documents(out, proportions, arguments.id_column, records.columns.get("id"))
    show(f"Wrote {out}: {len(proportions):,} rows, {records.texts.count(''):,} of them blank")
