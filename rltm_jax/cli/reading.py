"""The flags that say how an input is read."""

import os
from argparse import Namespace

from rltm_jax.readers.records import Records, read_records


def read_input(source: str | os.PathLike, arguments: Namespace, **roles: str | None) -> Records:
    """`roles` name further columns to keep, as in `label=arguments.label_column`."""
    return read_records(
        source,
        arguments.text_column,
        arguments.encoding,
        (),
        header=not arguments.no_header,
        sheet=arguments.sheet,
        **roles,
    )
