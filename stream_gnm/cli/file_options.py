"""The flags of every command that reads files."""

import signal
import sys
from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, TextIO, TypeVar

from typer import Argument, Option

Command = TypeVar("Command", bound=Callable[..., None])

File = Annotated[
    Path,
    Argument(metavar="FILE", help="CSV, gzip, Parquet, Excel, JSON or messages; - for stdin."),
]


def _flag(name: str, kind: Any, metavar: str | None, text: str, *spellings: str) -> Parameter:
    annotation = Annotated[kind | None, Option(*spellings, metavar=metavar, help=text)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


_FLAGS = [
    _flag("time_column", list[str], "A,B", "The time's columns, by name or number from 1."),
    _flag("series_column", list[str], "A,B", "The columns that name the series."),
    _flag("value_column", list[str], "A,B", "The columns to forecast."),
    _flag("time_format", str, "FORMAT", "As for strptime, or s, ms, us, ns or excel."),
    _flag("day_first", bool, None, "How to read 01/02/2024.", "--day-first/--month-first"),
    _flag("decimal", str, ".|,", "The decimal mark."),
    _flag("separator", str, "C", "One character, tab or space."),
    _flag("header_row", int, "N", "The line of column names; 0 for none."),
    _flag("encoding", str, "NAME", "Such as cp1252, for text that is not Unicode."),
    _flag("sheet", str, "NAME", "Of a workbook, or a JSON array's path; else the largest."),
    _flag("missing", str, "A,B", "Values that stand for no reading."),
    _flag(
        "keep_sentinels", bool, None, "Take codes such as -9999 as readings.", "--keep-sentinels"
    ),
]


def with_file_flags(command: Command) -> Command:
    """Give a command the file flags, which reach it as its `**file_flags`."""
    own = [p for p in signature(command).parameters.values() if p.kind != Parameter.VAR_KEYWORD]
    parameters = [*own, *_FLAGS]
    command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def utf8_stdout() -> TextIO:
    """Standard output, as UTF-8 with bare newlines under any locale."""
    sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
    return sys.stdout


def unwind_on_sigterm() -> None:
    """Make SIGTERM an ordinary exit, so that a file's copy leaves the temporary folder."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
