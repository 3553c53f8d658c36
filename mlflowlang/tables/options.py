"""What goes into a reader, and what comes out."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import polars as pl

from mlflowlang.tables.columns import Array

ColumnType = Literal["number", "text", "boolean", "date"]
"""What `types` can say of a column."""


@dataclass(frozen=True)
class Reading:
    """The options of `dataset` that say how to read. A saved model keeps them."""

    missing: Sequence[str] = ()
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    expected: Mapping[str, ColumnType] = field(default_factory=dict)
    """Like `types`, but these columns need not be there: what a model saw in training. If any
    are given, the other columns are only passing through, and stay text where there is doubt."""
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    sheet: str | int | None = None
    date_format: str | None = None
    fold_case: bool | None = None
    odd_rows: Literal["skip", "keep"] | None = None
    skip_rows: int | None = None
    quotes: bool | None = None
    first_year: int | None = 0
    """With None, a two-digit year that would lie in the future is asked about. 0 takes it as it
    comes, as do the models that were saved without this option."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the file's own reader. It gets them checked, and with their defaults."""
    styles: Mapping[str, str] = field(default_factory=dict)
    """Each column's decimal mark or date order in training, for a file too small to show it."""
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each column's categories in training, to which `fold_case` folds."""


@dataclass
class RawTable:
    """What a reader gives. Columns of text are typed afterwards; others are kept."""

    frame: pl.DataFrame
    notes: list[str] = field(default_factory=list)
    """What was skipped or assumed, for the summary."""
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    """The types that the file itself declares for columns of text, in which `?` is a value."""
    texts: Collection[str] = ()
    """The columns that the source holds as text, so that "1.10" in them is no number."""
    row_numbers: Array | None = None
    """What messages call each row, if not 1, 2, 3 and so on."""
    english_marks: str = "."
    """Which of `1.234` and `1,234` is read as in English, if nothing else in the file tells."""
    has_decimal_point: bool = False
    """Whether the reader itself turned text such as 0.5 into numbers."""
    files: Sequence[tuple[int, str]] = ()
    """If it was read from several: the position of each file's first row, and its name."""

    def row_number(self, position: int) -> int:
        return position + 1 if self.row_numbers is None else int(self.row_numbers[position])

    def place(self, position: int, column: str) -> str:
        file = [f"{name}: " for start, name in self.files if start <= position][-1:]
        return f'{"".join(file)}row {self.row_number(position)}, column "{column}"'


@dataclass(frozen=True)
class Reader:
    read: Callable[[Path, Reading], RawTable]
    suffixes: tuple[str, ...]
    options: Any = None
    """The pydantic model of the options that it alone has."""
    reads_all: bool = True
    """False if it takes only a part of a file, which may then be larger than memory."""
