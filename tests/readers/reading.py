"""What the readers' tests share."""

from types import SimpleNamespace

from rltm_jax.readers.choices import text_column
from rltm_jax.readers.columns import read_column, read_texts
from rltm_jax.readers.formats import read_table


def read_records(path, texts=(), encoding=None, header=True, sheet=None, **roles):
    """A file's texts and the columns that `roles` name, as lists."""
    names = [texts] if isinstance(texts, str) else list(texts)
    expected = [*names, *roles.values()]
    table = read_table(path, expected, encoding=encoding, header=header, sheet=sheet)
    columns = {role: read_column(table, name, path) for role, name in roles.items()}
    names = names or [text_column(table, [x.name for x in columns.values()], path)]
    return SimpleNamespace(
        texts=read_texts(table, names, path).tolist(),
        columns={role: column.tolist() for role, column in columns.items()},
    )


def saved(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name
