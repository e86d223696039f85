"""The largest input that is read. Rows have no limit: they are sorted on disk."""

from stream_gnm.core.errors import UserError

MAX_LINE = 2**20  # characters
MAX_COLUMNS = 5_000
MAX_SERIES = 1_000_000
MAX_JSON_ARRAY = 2**26  # characters; a document is parsed whole
MAX_WORKBOOK = 2**28  # bytes once unzipped
MAX_SHEET_CELLS = 20_000_000  # in the rectangle from A1 to the last cell
MOST_ROWS_LOST = 0.1  # past this share, the layout was misjudged or the file is broken

# Real tables shrink by far less than this, so such a file is made to fill the disk.
MAX_COMPRESSION = 250
ANY_COMPRESSION_UP_TO = 2**26  # characters, or cells of Parquet


def check_width(columns: int) -> None:
    """Refuse a table that is too wide."""
    if columns > MAX_COLUMNS:
        raise UserError(
            f"it has more than {MAX_COLUMNS:,} columns, the limit; "
            "save it long, with a row for each reading"
        )


def check_series(count: int) -> None:
    """Refuse too many series."""
    if count > MAX_SERIES:
        raise UserError(f"it has more than {MAX_SERIES:,} series, the limit; split it")


def check_expansion(size: int, stored_bytes: int) -> None:
    """Refuse a file that unpacks to far more than any real table would."""
    if size > max(ANY_COMPRESSION_UP_TO, MAX_COMPRESSION * stored_bytes):
        raise UserError(f"it expands over {MAX_COMPRESSION} times, the limit; save it uncompressed")
