"""How a file is read. Each setting is needed only where the file itself leaves it open."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from stream_gnm.core.settings import StrictModel

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class FileSettings(StrictModel):
    """The layout of a file. A column is given by its name, or by its number from 1."""

    time_column: tuple[str | int, ...] = ()
    """The time; or a date and a time; or year, month, day, hour, minute and second."""
    series_column: tuple[str | int, ...] = ()
    """The columns that name the series, in a long file."""
    value_column: tuple[str | int, ...] = ()
    """The columns to forecast; by default every column of numbers."""
    time_format: str | None = None
    """A strptime format such as `%d.%m.%Y %H:%M`, or `s`, `ms`, `us`, `ns` or `excel`."""
    day_first: bool | None = None
    """Whether 01/02/2024 is 1 February (true) or 2 January (false)."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    separator: str | None = None
    """What separates fields: one character, `tab`, or `space` for any run of blanks."""
    header_row: int | None = Field(None, ge=0, le=1000)
    """The line that holds the column names, from 1; 0 if there is none."""
    encoding: str | None = None
    """Such as `cp1252`, for text that is not Unicode."""
    sheet: str | None = None
    """The sheet of a workbook, or the path of an array in JSON; by default the largest."""
    keep_sentinels: bool = False
    """Take codes such as -9999 as readings, even where they plainly stand for none."""

    @property
    def describes_table(self) -> bool:
        """Whether they say how a table is laid out, so that the file is not one of messages."""
        return bool(self.time_column or self.series_column or self.value_column or self.time_format)

    @field_validator("time_column", "series_column", "value_column", mode="before")
    @classmethod
    def _allow_one_column(cls, columns: object) -> object:
        return [columns] if isinstance(columns, str | int) else columns

    @field_validator("separator")
    @classmethod
    def _check_separator(cls, separator: str | None) -> str | None:
        if separator is None:
            return None
        separator = SEPARATOR_NAMES.get(separator, separator)
        if len(separator) != 1 or separator in '"\r\n\0':
            raise ValueError("must be one character, `tab` or `space`")
        return separator

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}") from None
        return encoding and codecs.lookup(encoding).name
