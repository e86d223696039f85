"""From the rows of `source` to readings, saying what was decided and what was left out."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

from stream_gnm.core.errors import UserError
from stream_gnm.core.limits import MAX_NAME_LENGTH
from stream_gnm.core.types import SeriesInfo
from stream_gnm.files import columns as roles
from stream_gnm.files.columns import Column, listed
from stream_gnm.files.keys import find_series_columns
from stream_gnm.files.limits import MAX_SERIES
from stream_gnm.files.naming import name_series, tidy_name
from stream_gnm.files.numbers import read_numbers
from stream_gnm.files.scratch import Header, Scratch, cell, sql_list
from stream_gnm.files.sentinels import drop_sentinels
from stream_gnm.files.settings import FileSettings
from stream_gnm.files.times import Clock, find_clock
from stream_gnm.files.zones import convert_local_times

log = logging.getLogger(__name__)

_MOST_ROWS_LOST = 0.1  # past this share, the layout was misjudged or the file is broken
_FOOTER_ROWS = 3  # which even a short file may have


class Reader:
    """Adds each source's readings to the table `readings(series, micros, value, line)`."""

    def __init__(self, scratch: Scratch, settings: FileSettings) -> None:
        self.scratch, self.settings = scratch, settings
        self.numbers: dict[str, int] = {}  # of series, by name
        self.info: dict[str, SeriesInfo] = {}
        self._lines = 0  # of earlier sources
        # These two are the engine's, and so are present in the settings of every command.
        self._timezone = getattr(settings, "timezone", "UTC")
        self._missing = list(getattr(settings, "missing", ()))
        scratch.run("CREATE TABLE readings (series INT, micros BIGINT, value DOUBLE, line BIGINT)")

    def read(self, header: Header, name: str) -> None:
        """Read the table `source`, which came from the file `name`."""
        scratch, settings = self.scratch, self.settings
        columns = roles.describe_columns(scratch, header)
        times = roles.find_time_columns(columns, settings)
        clock = find_clock(scratch, times, settings)
        rows = self._stamp_rows(clock, times, header, name)

        free = [column for column in columns if column not in times]
        given = roles.pick(free, settings.value_column, "--value-column")
        keys = roles.pick(free, settings.series_column, "--series-column")
        keys = keys or find_series_columns(scratch, [c for c in free if c not in given])
        free = [column for column in free if column not in keys]
        values = roles.find_value_columns(free, bool(keys), settings)
        key = f"""{sql_list(f"coalesce({column.sql}, '')" for column in keys)}::VARCHAR[]"""
        if self._timezone != "UTC":
            convert_local_times(scratch, self._timezone, key)

        scratch.run(f"""
            CREATE OR REPLACE VIEW texts AS FROM (
                SELECT line, micros, {key} AS key, unnest(range(1, {len(values) + 1})) AS place,
                       unnest({sql_list(column.sql for column in values)}) AS text FROM stamped)
            WHERE text IS NOT NULL
        """)
        decimal = settings.decimal if header.typed_by_hand else None
        read_numbers(scratch, values, header, decimal, name)
        names = self._name_readings(keys, values, header, name)
        self._keep_readings(names, name)
        self._lines += rows

        ignored = [c for c in free if c not in values and c.kind != "blank" and not given]
        log.info(
            "%s: %s rows, %s series; time from %s%s%s%s",
            *(name, f"{rows:,}", f"{len(set(names)):,}", listed(times)),
            f" ({clock.order})" if clock.order else "",
            f"; series from {listed(keys)}" if keys else "",
            f"; ignored {listed(ignored)}" if ignored else "",
        )
        for table in ("stamped", "split", "found", "unusual"):
            scratch.run(f"DROP TABLE IF EXISTS {table}")

    def _stamp_rows(self, clock: Clock, times: Sequence[Column], header: Header, name: str) -> int:
        """Move the sound rows of `source` to `stamped`, and count them all."""
        scratch = self.scratch
        is_absolute = clock.is_absolute if self._timezone != "UTC" else "true"
        fits = f"{cell(len(header.names))} IS NULL"
        scratch.run(f"""
            CREATE TABLE stamped AS
            SELECT line, cells, {clock.micros} AS micros, {is_absolute} AS is_absolute
            FROM (SELECT rowid AS line, cells, {clock.text} AS stamp FROM source WHERE {fits})
        """)
        scratch.run("DELETE FROM stamped WHERE micros IS NULL")  # a filter above would parse twice
        rows, kept = scratch.row("SELECT count(*), (SELECT count(*) FROM stamped) FROM source")
        lost_rows = f"""
            SELECT {fits} AS fits, count(*), arg_min(concat_ws(' ', {clock.text}), rowid)
            FROM source WHERE rowid NOT IN (SELECT line FROM stamped)
            AND regexp_matches(array_to_string(cells, ''), '\\d') GROUP BY fits
        """
        for does_fit, lost, stamp in scratch.rows(lost_rows) if kept < rows else []:
            if does_fit:
                fault = f"have no readable time in {listed(times)}, such as {stamp[:40]!r}"
                cure = "give --time-column, --time-format, --day-first or --month-first"
            else:
                fault = f"have more fields than the header, such as the row of {stamp[:40]!r}"
                cure = (
                    "quote any value that holds the separator, or give --separator or --header-row"
                )
            if lost > max(_MOST_ROWS_LOST * rows, _FOOTER_ROWS) or not kept:
                raise UserError(f"{lost:,} of {rows:,} rows {fault}; {cure}")
            log.warning("%s: skipped %d rows that %s", name, lost, fault)
        if not kept:
            raise UserError(f"no row has a time in {listed(times)}; give --time-column")
        scratch.run("DROP TABLE source")
        return rows

    def _name_readings(
        self, keys: Sequence[Column], values: Sequence[Column], header: Header, name: str
    ) -> list[str]:
        """Fill the table `found` with the finite values, and return the names of all series."""
        scratch = self.scratch
        fields = _field_names(values, name)
        scratch.run("CREATE TABLE pairs AS SELECT DISTINCT key, place FROM texts")
        if scratch.row("SELECT count(*) FROM pairs")[0] + len(self.numbers) > MAX_SERIES:
            raise UserError(f"it has more than {MAX_SERIES:,} series, the limit; split it")
        is_too_long = f"length(array_to_string(key, '')) > {MAX_NAME_LENGTH}"
        pairs = (
            f"SELECT CASE WHEN NOT coalesce({is_too_long}, false) THEN key END, place FROM pairs"
        )
        names, numbers = [], []
        for texts, place in scratch.rows(f"{pairs} ORDER BY rowid"):
            series, info, field = "", None, fields[place - 1]
            if texts is not None:
                if header.typed_by_hand:
                    texts, field = [tidy_name(text) for text in texts], tidy_name(field)
                series, info = name_series(keys, texts, field, is_only_field=len(values) == 1)
            if not 0 < len(series) <= MAX_NAME_LENGTH:
                numbers.append(-1)
                continue
            names.append(series)
            numbers.append(self.numbers.setdefault(series, len(self.numbers)))
            if info:
                self.info[series] = info
        scratch.run(
            f"""CREATE TABLE found AS
                SELECT series, micros, value, line + {self._lines} AS line FROM numbers
                JOIN (FROM pairs POSITIONAL JOIN (SELECT unnest(?::JSON::INT[]) AS series))
                USING (key, place)
                WHERE isfinite(value) AND value NOT IN (SELECT unnest(?::DOUBLE[]))
            """,
            json.dumps(numbers),
            self._missing,
        )
        scratch.run("DROP TABLE pairs")
        (nameless,) = scratch.row("DELETE FROM found WHERE series < 0")
        if nameless:
            fault = f"is empty or over {MAX_NAME_LENGTH:,} characters"
            log.warning("%s: skipped %d readings whose series' name %s", name, nameless, fault)
        return names

    def _keep_readings(self, names: Sequence[str], name: str) -> None:
        scratch = self.scratch
        if not self.settings.keep_sentinels:
            for code, count in drop_sentinels(scratch).items():
                message = "%s: took %g for no reading %d times; --keep-sentinels keeps it"
                log.warning(message, name, code, count)
        counts = dict(scratch.rows("SELECT series, count(*) FROM found GROUP BY series"))
        if not counts:
            raise UserError("it holds no readings; name their column with --value-column")
        if empty := sorted({series for series in names if self.numbers[series] not in counts}):
            log.warning("%s: %d series have no readings, such as %r", name, len(empty), empty[0])
        total = sum(counts.values())
        (distinct,) = scratch.row("SELECT approx_count_distinct((series, micros)) FROM found")
        if distinct < 0.6 * total:
            log.warning(
                "%s: many readings share a series and a time, so they are combined; "
                "if a column tells them apart, give --series-column",
                name,
            )
        scratch.run("INSERT INTO readings FROM found")


def _field_names(values: Sequence[Column], file_name: str) -> list[str]:
    """A lone column without a name takes the file's, and columns of one name take numbers."""
    if len(values) == 1 and not values[0].name:
        stem = PurePath(file_name.removesuffix(".gz")).stem
        return ["value" if stem == "-" else stem]
    uses = Counter(column.label for column in values)
    return [c.label if uses[c.label] == 1 else f"{c.label}_{c.index + 1}" for c in values]
