"""Local times in `stamped` to UTC, through the hour that a clock change repeats."""

from stream_gnm.files.scratch import Scratch, literal

_QUARTER_HOUR = 900 * 10**6  # clocks change on no finer grid
_DAY = 86_400 * 10**6


def convert_local_times(scratch: Scratch, timezone: str, series: str) -> None:
    """Shift the rows whose stamp gave no offset. `series` is SQL for what tells series apart."""
    zone = literal(timezone)
    quarter = f"(micros - (micros % {_QUARTER_HOUR} + {_QUARTER_HOUR}) % {_QUARTER_HOUR})"

    def offset_at(local: str) -> str:
        return f"({local}) - epoch_us(timezone({zone}, make_timestamp({local})))"

    # DuckDB takes a repeated time for its second passing; the first has the day before's offset.
    scratch.run(f"""
        CREATE OR REPLACE TABLE offsets AS
        SELECT quarter, second, CASE WHEN before > second
            AND timezone({zone}, to_timestamp((quarter - before) / 1e6)) = make_timestamp(quarter)
            THEN before ELSE second END AS first
        FROM (SELECT quarter, {offset_at("quarter")} AS second,
                     {offset_at(f"quarter - {_DAY}")} AS before
              FROM (SELECT DISTINCT {quarter} AS quarter FROM stamped WHERE NOT is_absolute))
    """)
    (falling,) = scratch.row(f"""
        SELECT coalesce(avg(slope) < -0.5, false) FROM (
            SELECT corr(line, micros) AS slope FROM stamped GROUP BY {series}) WHERE isfinite(slope)
    """)
    # A time is in the second passing if it comes again, or else once the clock has gone back.
    in_turn = "ORDER BY line DESC" if falling else "ORDER BY line"
    night = f"(PARTITION BY series, micros // {_DAY} {in_turn})"
    scratch.run(f"""
        CREATE OR REPLACE TABLE second_passing AS SELECT line FROM (
            SELECT line, micros, {series} AS series, max(micros) OVER {night} > micros AS went_back
            FROM stamped JOIN offsets ON quarter = {quarter}
            WHERE first != second AND NOT is_absolute)
        WINDOW twins AS (PARTITION BY series, micros)
        QUALIFY CASE WHEN count(*) OVER twins > 1
            THEN 2 * row_number() OVER (twins {in_turn}) > count(*) OVER twins
            ELSE bool_or(went_back) OVER {night} END
    """)
    scratch.run(f"""
        CREATE OR REPLACE TABLE stamped AS
        SELECT line, cells, micros - CASE WHEN is_absolute THEN 0
            WHEN line IN (FROM second_passing) THEN second ELSE first END AS micros
        FROM stamped LEFT JOIN offsets ON quarter = {quarter}
    """)
