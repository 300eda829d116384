"""A formula of the user's columns, as the matrix that shares are regressed on.

A formula is code. It comes only from the caller, never from a stored file or a column's name.
"""

import ast
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rltm_jax.errors import InputError, suggest
from rltm_jax.readers.cell_kinds import MISSING
from rltm_jax.readers.columns import as_texts
from rltm_jax.readers.dates import parse_times

MAX_TERMS = 200
YEAR = np.timedelta64(31_556_952, "s")


class Design(NamedTuple):
    matrix: np.ndarray  # [kept rows, terms]
    terms: list[str]
    rows: np.ndarray  # the numbers of the kept rows
    missing: dict[str, int]  # the rows that each column left without a value


def design_matrix(formula: str, data: pd.DataFrame, date_order: str | None = None) -> Design:
    """Rows that lack one of the formula's values are left out.

    Args:
        formula: Such as `treatment * party + bs(age, df=4)`, in Formulaic's grammar.
        data: A column of numbers counts as one, however it is stored, and dates count in years
            from the earliest. Any other column is a category, as is one inside `C(...)`.
        date_order: For dates such as 05/03/24.
    """
    import formulaic  # it takes a while, and a fit's own findings do not need it

    try:
        parsed = formulaic.Formula(formula)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise _unreadable(formula, error) from error
    if not isinstance(parsed, formulaic.formula.SimpleFormula):
        raise InputError(
            f"The formula {formula!r} has several parts. Give only the predictors, such as "
            "'treatment + age': the outcome is each topic's share."
        )
    data = data.rename(columns=str)
    factors = [factor for term in parsed for factor in term.factors]
    columns = {}
    for name in sorted({name for factor in factors for name in _columns_in(factor)}):
        if name not in data:
            raise InputError(
                f"The formula names {name!r}, which is no column. {suggest(name, data.columns)} "
                "A name with spaces or signs goes between backticks."
            )
        is_category = any(re.match(rf"C\(`?{re.escape(name)}`?[,)]", x.expr) for x in factors)
        columns[name] = _typed(data[name], is_category, date_order)
    table = pd.DataFrame(columns, index=range(len(data)))
    missing = {name: int(n) for name, n in table.isna().sum().items() if n}
    table = table.dropna()
    if table.empty and (missing or data.empty):
        raise InputError(f"No text has a value in each of the formula's columns: {missing}.")
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
        _check_categories(name, len(table[name].cat.categories))

    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            matrix = parsed.get_model_matrix(table, context={}, na_action="ignore", output="sparse")
    except (formulaic.errors.FormulaicError, TypeError, ValueError) as error:
        raise _unreadable(formula, error) from error
    terms = list(matrix.model_spec.column_names)
    if not 0 < len(terms) <= min(MAX_TERMS, len(table) - 1):
        raise InputError(
            f"The formula has {len(terms):,} terms for {len(table):,} texts. It needs at least "
            f"one, fewer than there are texts, and at most {MAX_TERMS}."
        )
    values = matrix.toarray().astype(np.float64)
    require_full_rank(values, terms)
    return Design(values, terms, table.index.to_numpy(), missing)


def require_full_rank(matrix: np.ndarray, terms: list[str]) -> None:
    """Names the first term that the earlier ones determine, and those terms."""
    is_finite = np.isfinite(matrix).all(0)
    if not is_finite.all():
        raise InputError(
            f"The term {terms[is_finite.argmin()]} is infinite or undefined for some texts, as the "
            "logarithm of 0 is."
        )
    lengths = np.linalg.norm(matrix, axis=0)
    if not lengths.all():
        raise InputError(
            f"The term {terms[lengths.argmin()]} is 0 for every text, so its effect is unknown. "
            "Join rare categories, or leave the term out."
        )
    triangle = np.asarray(np.linalg.qr(matrix / lengths, mode="r"))
    is_determined = np.abs(np.diag(triangle)) < 1e-10
    if is_determined.any():
        last = is_determined.argmax()
        parts = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
        causes = [terms[i] for i in np.flatnonzero(np.abs(parts) > 1e-8)]
        raise InputError(
            f"The terms are collinear: {terms[last]} follows from {', '.join(causes[:8])}, so "
            "their effects cannot be told apart. Leave one of these columns out."
        )


def as_weights(values: pd.Series) -> np.ndarray:
    """Survey weights, with NaN for a blank."""
    cells = _cells(values)
    weights = _numbers(cells)
    is_bad = cells.notna() & ~weights.between(0, np.inf, inclusive="left")
    if is_bad.any():
        row = is_bad.argmax()
        fault = "is negative" if weights[row] < 0 else "is not a number"
        raise InputError(
            f"The weight in row {row}, {cells[row][:60]!r}, {fault}. Give a number, 0 or more."
        )
    if not (weights > 0).any():
        raise InputError("Every weight is 0 or blank. Check the column of weights.")
    return weights.to_numpy(np.float64)


def _columns_in(factor: Any) -> set[str]:
    """Formulaic's own list of variables misses those inside a spline."""
    if factor.eval_method.value != "python":
        return {factor.expr} if factor.eval_method.value == "lookup" else set()
    quoted = re.findall(r"`([^`]*)`", factor.expr)
    nodes = list(ast.walk(ast.parse(re.sub(r"`[^`]*`", "None", factor.expr))))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}
    return set(quoted) | names - {"np", "contr"}


def _typed(column: pd.Series, is_category: bool, date_order: str | None) -> pd.Series:
    """As numbers, years or categories, with a row's number as its index."""
    column = column.reset_index(drop=True)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column  # its first category is the one that the others are compared with
    if pd.api.types.is_datetime64_any_dtype(column) and not is_category:
        return (column - column.min()) / YEAR
    if pd.api.types.is_numeric_dtype(column):
        return column.astype("category" if is_category else np.float64)
    cells = _cells(column)
    numbers = _numbers(cells)
    if is_category:
        return cells.astype("category")
    is_word = cells.notna() & numbers.isna()
    if cells[is_word].str.lower().isin(MISSING).all():
        return numbers
    if cells.str.contains(r"\d{4}|\d[./-]\d+[./-]\d").mean() > 0.5 * cells.notna().mean():
        return _years(cells, date_order)
    if numbers.nunique() > 2 * cells[is_word].nunique():
        row = is_word.argmax()
        raise InputError(
            f"The column {column.name!r} holds numbers, but row {row} has {cells[row][:60]!r}. "
            f"Leave such cells blank, or write C({column.name}) to make each value a category."
        )
    return cells.astype("category")


def _years(cells: pd.Series, date_order: str | None) -> pd.Series:
    try:
        times = parse_times(cells, date_order)
    except InputError as error:
        raise InputError(
            f"The column {cells.name!r} looks like dates. {error} If they are none, write "
            f"C({cells.name})."
        ) from error
    if times.dtype.kind == "f":
        return pd.Series(times)
    return pd.Series((times - np.nanmin(times)) / YEAR)


def _cells(column: pd.Series) -> pd.Series:
    texts = pd.Series(list(as_texts(column, str(column.name))), name=column.name, dtype=object)
    texts = texts.str.strip()
    return texts.where(texts != "")


def _numbers(cells: pd.Series) -> pd.Series:
    """NaN where a cell is no number. A comma is decimal only where it cannot mark thousands."""
    with_comma = cells[cells.str.fullmatch(r"-?\d+,\d+", na=False)]
    if not with_comma.str.fullmatch(r"-?[1-9]\d{,2},\d{3}").all():
        cells = cells.str.replace(",", ".")
    return pd.to_numeric(cells, errors="coerce").astype(np.float64)


def _check_categories(name: str, n_categories: int) -> None:
    if not 1 < n_categories <= MAX_TERMS:
        raise InputError(
            f"The column {name!r} has {n_categories:,} different values among the texts. A "
            f"category needs from 2 to {MAX_TERMS}."
        )


def _unreadable(formula: str, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"The formula {formula!r} cannot be used: {cause}")
