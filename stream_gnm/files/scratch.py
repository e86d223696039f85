"""A throwaway DuckDB database, which parses and sorts in bounded memory by spilling to disk."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from stream_gnm.core.parallel import usable_cores

MEMORY_MIB = 256
MAX_THREADS = 4  # each holds buffers of its own


def literal(text: object) -> str:
    """Text as an SQL string."""
    return "'" + str(text).replace("'", "''").replace("\0", "") + "'"


def identifier(name: str) -> str:
    """A name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def sql_list(items: Iterable[object]) -> str:
    """SQL expressions as an SQL list."""
    return f"[{', '.join(map(str, items))}]"


def cell(column: int) -> str:
    """The SQL for a column's text in a row of `source`."""
    return f"cells[{column + 1}]"


@dataclass(frozen=True)
class Header:
    """What is known of the table `source`, whose rows are lists of text called `cells`."""

    names: list[str]  # empty text where a column has none
    separator: str = ""  # empty unless the source is delimited text
    typed_by_hand: bool = True  # so that stray spaces in a name mean nothing

    def label(self, column: int) -> str:
        """What a column is called in messages and in series' names."""
        return self.names[column] or f"column_{column + 1}"


class Scratch:
    """The database and the folder beside it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._threads = min(usable_cores(), MAX_THREADS)
        self.db = duckdb.connect(
            config={
                "temp_directory": str(folder / "spill"),
                "threads": self._threads,
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
            }
        )
        self.run("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'")
        self.run("SET enable_progress_bar = false")
        self.make_room(columns=0)

    def make_room(self, columns: int) -> None:
        """Allow the memory that a table so wide needs, as DuckDB works on 2,048 rows at once."""
        self.run(f"SET memory_limit = '{max(MEMORY_MIB, self._threads * (96 + columns))}MiB'")

    def run(self, sql: str, *parameters: object) -> None:
        """Execute a statement."""
        self.db.execute(sql, parameters)

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Every row of a query."""
        return self.db.execute(sql, parameters).fetchall()

    def row(self, sql: str, *parameters: object) -> tuple[Any, ...]:
        """The one row of a query."""
        return self.rows(sql, *parameters)[0]
