"""Delimited text, as people and spreadsheets save it."""

import csv
import re
from collections.abc import Callable
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from eeg2video_core.errors import InputError, NotEEGError, reading
from eeg2video_core.io.files import checked_file

_PREAMBLE_LINES = 40


def column_key(name: str) -> str:
    """' Trial Type ' is trial_type."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def first_lines(path: Path) -> list[str]:
    try:
        with checked_file(path).open(encoding="utf-8-sig") as text:
            return list(islice(iter(lambda: text.readline(1 << 20), ""), _PREAMBLE_LINES))
    except UnicodeDecodeError:
        error = NotEEGError if path.suffix.lower() == ".txt" else InputError  # notes often lie beside recordings
        raise error(f"{path.name} is not UTF-8 text. In a spreadsheet, save it as “CSV UTF-8”.") from None


def split_line(line: str, delimiter: str) -> list[str]:
    with reading("A line", "delimited text"):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def find_row(path: Path, wanted: Callable[[list[str]], bool], delimiters: str = "\t;,|") -> tuple[int, str] | None:
    """The number of lines before the first whose cells are `wanted`, and the delimiter that splits it so."""
    for number, line in enumerate(first_lines(path)):
        for delimiter in delimiters:
            cells = split_line(line, delimiter)
            if len(cells) > 1 and wanted(cells):
                return number, delimiter
    return None


def _is_comment(row: list[str], header: list[str], key_columns: set[str]) -> bool:
    """A row that starts with # is data if that cell can be a label, such as #ff0000, and the row is complete."""
    keys = [cell for name, cell in zip_longest(header, row) if name in key_columns]
    return row[0].startswith("#") and (header[0] in key_columns or not all(keys))


def read_table(path: Path, key_columns: set[str]) -> pd.DataFrame:
    """Every cell as trimmed text, indexed by line number. The header is the first row that has a key column.

    `attrs["comments"]` counts the rows below the header that were commented out.
    """
    found = find_row(path, lambda cells: bool(key_columns & set(map(column_key, cells))))
    if found is None:
        raise InputError(f"{path.name} has no header row with the columns {', '.join(sorted(key_columns))}.")
    skipped, delimiter = found
    with reading(path.name, "a table in UTF-8"), path.open(encoding="utf-8-sig", newline="") as text:
        rows = csv.reader(islice(text, skipped, None), delimiter=delimiter, skipinitialspace=True, strict=True)
        header = [column_key(name) for name in next(rows)]
        cells = dict((skipped + rows.line_num, [cell.replace("\xa0", " ").strip() for cell in row]) for row in rows)  # noqa: C402
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path.name} has two columns called {twice[0]}.")
    filled = {line: row for line, row in cells.items() if any(row) and list(map(column_key, row)) != header}
    kept = {line: row for line, row in filled.items() if not _is_comment(row, header, key_columns)}
    for line, row in kept.items():
        if any(row[len(header) :]):
            raise InputError(
                f"{path.name}, line {line}: more cells than columns. Quote a cell that holds “{delimiter}”."
            )
    padded = [[*row, *[""] * len(header)][: len(header)] for row in kept.values()]
    table = pd.DataFrame(padded, index=list(kept), columns=header, dtype=str).replace("n/a", "")
    table.attrs = {"delimiter": delimiter, "comments": len(filled) - len(kept)}
    return table.drop(columns="", errors="ignore")


def as_text(values: pd.Series) -> pd.Series:
    """Labels as text. 1.0 is 1, a missing value is empty, and an accent has one encoding."""
    text = values.astype(object).where(values.notna(), "").astype(str).str.strip().str.normalize("NFC")
    return text.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)


def lines_of(table: pd.DataFrame, name: str) -> pd.Series:
    """Where each row stands in the file of this name, for messages."""
    return pd.Series([f"{name}, line {line}" for line in table.index], table.index)


def numbers(table: pd.DataFrame, column: str, where: pd.Series, default: float | None = None) -> pd.Series:
    """A column as floats. A decimal comma is read as one, unless it could as well group thousands.

    `where` names each row. `default` fills empty cells, and stands for a column that is absent.
    """
    if column not in table:
        return pd.Series(default, table.index, dtype=float)
    cells = table[column].str.replace("−", "-").str.replace(r"(?i)^(nan|n/?a)$", "", regex=True)
    grouped = cells.str.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}")
    points, commas = cells.str.contains(".", regex=False), cells.str.contains(",", regex=False)
    sure_commas = (commas & ~grouped).any() or (table.attrs.get("delimiter") == ";" and commas.any())
    ambiguous = grouped & (points if sure_commas else commas)
    values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    if default is not None:
        values[cells == ""] = default
    for wrong, problem in (
        (ambiguous, "could be a fraction or thousands; write it without a thousands separator"),
        (~np.isfinite(values) & ((cells != "") | (default is None)), "is not a plain number of seconds"),
    ):
        if wrong.any():
            row = wrong.idxmax()
            raise InputError(f"{where[row]}: {column} “{table[column][row]}” {problem}.")
    return values


def write_table(table: pd.DataFrame, path: Path) -> None:
    """As CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell).to_csv(
        path, index=False
    )
