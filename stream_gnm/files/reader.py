"""From what a source was loaded as to readings, saying what was decided and what was left out."""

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
from stream_gnm.files.header import HEADER_CURE
from stream_gnm.files.keys import find_series_columns, names_a_source
from stream_gnm.files.limits import MOST_ROWS_LOST, check_series
from stream_gnm.files.measures import find_value_columns
from stream_gnm.files.messages import Feed
from stream_gnm.files.naming import Namer, tidy_name
from stream_gnm.files.numbers import read_numbers
from stream_gnm.files.scratch import Header, Scratch, cell, sql_list
from stream_gnm.files.sentinels import drop_sentinels
from stream_gnm.files.settings import FileSettings
from stream_gnm.files.times import Clock, find_clock
from stream_gnm.files.zones import convert_local_times

log = logging.getLogger(__name__)

_FOOTER_ROWS = 3  # which even a short file may have


class Reader:
    """Adds each source's readings to the table `readings(series, micros, value, line)`."""

    def __init__(self, scratch: Scratch, settings: FileSettings) -> None:
        self.scratch, self.settings = scratch, settings
        self.numbers: dict[str, int] = {}  # of series, by name
        self.info: dict[str, SeriesInfo] = {}
        self._sources: dict[str, dict[str, str]] = {}  # of series, where that is not in the name
        self._lines = 0  # of earlier sources
        # These two are the engine's, and so are present in the settings of every command.
        self._timezone = getattr(settings, "timezone", "UTC")
        self._missing = list(getattr(settings, "missing", ()))
        scratch.run("CREATE TABLE readings (series INT, micros BIGINT, value DOUBLE, line BIGINT)")

    def read(self, loaded: Header | Feed, name: str) -> None:
        """Read what was loaded from the file `name`."""
        if isinstance(loaded, Feed):
            self._read_feed(loaded, name)
        else:
            self._read_table(loaded, name)
        for table in ("stamped", "split", "found", "unusual", "decoded"):
            self.scratch.run(f"DROP TABLE IF EXISTS {table}")

    def _read_feed(self, feed: Feed, name: str) -> None:
        check_series(len(self.numbers) + len(feed.places))
        numbers = [self.numbers.setdefault(series, len(self.numbers)) for series in feed.places]
        self.info |= feed.info
        self._find_readings(
            "decoded JOIN (SELECT unnest(range(len(n))) AS place, unnest(n) AS series "
            "FROM (SELECT ?::JSON::INT[] AS n)) USING (place)",
            numbers,
        )
        self._keep_readings(list(feed.places), name)
        self._lines += feed.readings
        message = "%s: %s readings of %s series, in %s messages"
        log.info(message, name, f"{feed.readings:,}", f"{len(numbers):,}", feed.format)

    def _read_table(self, header: Header, name: str) -> None:
        scratch, settings = self.scratch, self.settings
        columns = roles.describe_columns(scratch, header)
        times = roles.find_time_columns(columns, settings)
        clock = find_clock(scratch, times, settings)
        rows = self._stamp_rows(clock, times, columns, header, name)

        free = [column for column in columns if column not in times]
        given = roles.pick(free, settings.value_column, "--value-column")
        keys = roles.pick(free, settings.series_column, "--series-column")
        keys = keys or find_series_columns(scratch, [c for c in free if c not in given], given)
        free = [column for column in free if column not in keys]
        values = find_value_columns(scratch, free, keys, settings)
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
        self._check_sources(names, [c for c in free if c not in values])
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

    def _check_sources(self, names: Sequence[str], unused: Sequence[Column]) -> None:
        """Files of one sensor each must not run together into one series."""
        sources = {
            c.label: c.sample[0] for c in unused if names_a_source(c) and len({*c.sample}) == 1
        }
        for series in names if sources else ():
            earlier = self._sources.setdefault(series, sources)
            for label, source in sources.items():
                if earlier.get(label, source) != source:
                    raise UserError(
                        f"its {series!r} is of {source!r}, and an earlier file's of "
                        f"{earlier[label]!r}; give --series-column {label!r} to keep them apart"
                    )

    def _stamp_rows(
        self,
        clock: Clock,
        times: Sequence[Column],
        columns: Sequence[Column],
        header: Header,
        name: str,
    ) -> int:
        """Move the sound rows of `source` to `stamped`, and count them all."""
        scratch = self.scratch
        is_absolute = clock.is_absolute if self._timezone != "UTC" else "true"
        fits = f"{cell(len(header.names))} IS NULL"
        if header.separator == " ":  # an empty field leaves no trace, and shifts those after it
            needed = [column for column in columns if column.kind not in ("text", "blank")]
            fits += "".join(f" AND {column.sql} IS NOT NULL" for column in needed[-1:])
        scratch.run(f"""
            CREATE TABLE stamped AS
            SELECT line, cells, {clock.micros} AS micros, {is_absolute} AS is_absolute
            FROM (SELECT rowid AS line, cells, {clock.text} AS stamp FROM source WHERE {fits})
        """)
        scratch.run("DELETE FROM stamped WHERE micros IS NULL")  # a filter above would parse twice
        rows, kept = scratch.row("SELECT count(*), (SELECT count(*) FROM stamped) FROM source")
        if kept < rows:
            _check_later_headers(scratch, header, times[0])
        lost_rows = f"""
            SELECT {fits} AS fits, count(*), arg_min(concat_ws(' ', {clock.text}), rowid)
            FROM source WHERE rowid NOT IN (SELECT line FROM stamped)
            AND NOT regexp_matches(coalesce(cells[1], ''), '^#($|\\D)')
            AND regexp_matches(array_to_string(cells, ''), '\\d') GROUP BY fits
        """
        for does_fit, lost, stamp in scratch.rows(lost_rows) if kept < rows else []:
            if does_fit:
                fault = f"have no readable time in {listed(times)}, such as {stamp[:40]!r}"
                cure = "give --time-column, --time-format, --day-first or --month-first"
            elif header.separator == " ":
                fault = f"have more or fewer fields than the header, such as that of {stamp[:40]!r}"
                cure = "write NaN for each missing value, or " + HEADER_CURE
            else:
                fault = f"have more fields than the header, such as the row of {stamp[:40]!r}"
                cure = (
                    "quote any value that holds the separator, or give --separator or --header-row"
                )
            if lost > max(MOST_ROWS_LOST * rows, _FOOTER_ROWS) or not kept:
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
        check_series(scratch.row("SELECT count(*) FROM pairs")[0] + len(self.numbers))
        is_too_long = f"length(array_to_string(key, '')) > {MAX_NAME_LENGTH}"
        pairs = (
            f"SELECT CASE WHEN NOT coalesce({is_too_long}, false) THEN key END, place FROM pairs"
        )
        names, numbers, namer = [], [], Namer(keys, values)
        for texts, place in scratch.rows(f"{pairs} ORDER BY rowid"):
            series, info, field = "", None, fields[place - 1]
            if texts is not None:
                if header.typed_by_hand:
                    texts, field = [tidy_name(text) for text in texts], tidy_name(field)
                series, info = namer.name(texts, field)
            if not 0 < len(series) <= MAX_NAME_LENGTH:
                numbers.append(-1)
                continue
            names.append(series)
            numbers.append(self.numbers.setdefault(series, len(self.numbers)))
            if info:
                self.info.setdefault(series, info)
        self._find_readings(
            "numbers JOIN (FROM pairs POSITIONAL JOIN (SELECT unnest(?::JSON::INT[]) AS series)) "
            "USING (key, place)",
            numbers,
        )
        scratch.run("DROP TABLE pairs")
        (nameless,) = scratch.row("DELETE FROM found WHERE series < 0")
        if nameless:
            fault = f"is empty or over {MAX_NAME_LENGTH:,} characters"
            log.warning("%s: skipped %d readings whose series' name %s", name, nameless, fault)
        return names

    def _find_readings(self, joined: str, numbers: list[int]) -> None:
        """Fill `found` from a join that takes the series' numbers as its parameter."""
        self.scratch.run(
            f"""CREATE TABLE found AS
                SELECT series, micros, value, line + {self._lines} AS line FROM {joined}
                WHERE isfinite(value) AND value NOT IN (SELECT unnest(?::DOUBLE[]))""",
            json.dumps(numbers),
            self._missing,
        )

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


def _check_later_headers(scratch: Scratch, header: Header, time: Column) -> None:
    """Tables that were joined may differ in their columns, and the first header is not theirs."""
    repeats = """SELECT DISTINCT cells FROM source WHERE rowid NOT IN (SELECT line FROM stamped)
                 AND list_contains(cells, ?) LIMIT 100"""
    names = [name for name in header.names if name.strip("#")]
    for (cells,) in scratch.rows(repeats, time.name) if header.separator and time.name else []:
        others = [name for text in cells if (name := (text or "").lstrip("#\ufeff "))]
        if len(others) > 1 and others != [name.lstrip("#") for name in names]:
            raise UserError(
                f"it has a second header with other columns, {' '.join(others)[:80]!r}; "
                "save each table as a file of its own"
            )


def _field_names(values: Sequence[Column], file_name: str) -> list[str]:
    """A lone column without a name takes the file's, and columns of one name take numbers."""
    if len(values) == 1 and not values[0].name:
        stem = PurePath(file_name.removesuffix(".gz")).stem
        return ["value" if stem == "-" else stem]
    uses = Counter(column.label for column in values)
    return [c.label if uses[c.label] == 1 else f"{c.label}_{c.index + 1}" for c in values]
