"""SPSS and Stata files. A coded value is read as its label."""

from pathlib import Path

from rltm_jax.errors import InputError
from rltm_jax.readers.files import import_extra
from rltm_jax.readers.old_table import Request, Table


def read_spss(path: Path, request: Request) -> Table:
    return _read(path, "read_sav", "an SPSS file")


def read_stata(path: Path, request: Request) -> Table:
    return _read(path, "read_dta", "a Stata file")


def _read(path: Path, reader: str, what: str) -> Table:
    pyreadstat = import_extra("pyreadstat", path, what)
    try:
        columns, about = getattr(pyreadstat, reader)(str(path), output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as {what} ({error}). Save it again, or as CSV."
        ) from error
    for name, labels in about.variable_value_labels.items():
        columns[name] = [labels.get(value, value) for value in columns[name]]
    return Table(zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True))
