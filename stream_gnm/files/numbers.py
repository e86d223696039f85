"""Numbers as files spell them: from the view `texts` to the view `numbers`."""

import logging
from collections.abc import Sequence

from stream_gnm.core.errors import UserError
from stream_gnm.files.columns import Column
from stream_gnm.files.scratch import Header, Scratch, literal, sql_list

log = logging.getLogger(__name__)

_LOOKALIKES = "".join(map(chr, range(0xFF10, 0xFF1A))) + "\uff0e\uff0c\uff0d\u2212\u2013\xa0\u202f"
_PLAIN = "0123456789.,---  "
_DIGITS = r"[.,]?\d[\d.,]*([eE][+-]?\d+)?"
_SWAPPED = "translate(digits, ',.', '.,')"

# With the point as the decimal mark; the comma is tested by swapping the two.
_EITHER_WAY = r"-?[1-9]\d{0,2}\.\d{3}"
_ONLY_DECIMAL = r"-?[\d,]*\.\d*([eE].*)?|-?\d+(,\d{3}){2,}"
_GROUPED = r"-?\d{1,3}(,\d{2,3})*,\d{3}(\.\d*)?"


def read_numbers(
    scratch: Scratch, columns: Sequence[Column], header: Header, decimal: str | None, name: str
) -> None:
    """Give each text a `value`: NULL where it holds no number."""
    plain = """coalesce(try_cast(text AS DOUBLE), CASE lower(text)
        WHEN 'true' THEN 1 WHEN 'on' THEN 1 WHEN 'false' THEN 0 WHEN 'off' THEN 0 END)"""
    is_odd = rf"{plain} IS NULL AND regexp_matches(text, '\p{{Nd}}')"
    may_group_with_points = decimal == "," or header.separator == ";"
    if not may_group_with_points and not scratch.rows(f"FROM texts WHERE {is_odd} LIMIT 1"):
        scratch.run(f"CREATE OR REPLACE VIEW numbers AS SELECT *, {plain} AS value FROM texts")
        return

    _split_digits_from_units(scratch)
    marks = [decimal] * len(columns) if decimal else _decimal_marks(scratch, columns, header)
    has_comma = sql_list(mark == "," for mark in marks)
    # A unit other than the column's usual one may be a multiple of it, so that cell is not read.
    scratch.run(f"""
        CREATE OR REPLACE VIEW numbers AS
        SELECT *, CASE WHEN digits IS NULL THEN {plain} WHEN unit IN ('', usual_unit) THEN coalesce(
            try_cast(pointed AS DOUBLE),
            CASE WHEN regexp_full_match(pointed, '{_GROUPED}')
                 THEN replace(pointed, ',', '')::DOUBLE END) END AS value
        FROM (SELECT *, CASE WHEN {has_comma}[place] THEN {_SWAPPED} ELSE digits END AS pointed
              FROM split)
        LEFT JOIN (SELECT place, first(unit ORDER BY n DESC, unit) AS usual_unit FROM (
            SELECT place, unit, count(*) AS n FROM split WHERE digits IS NOT NULL GROUP BY ALL)
            GROUP BY place) USING (place)
    """)
    count, text, place = scratch.row("""
        SELECT count(*), arg_min(text, line), arg_min(place, line) FROM numbers
        WHERE value IS NULL AND digits IS NOT NULL
    """)
    if count:
        where = f"{text[:40]!r} in column {columns[place - 1].label!r}"
        log.warning("%s: skipped %d values that are not numbers, such as %s", name, count, where)


def _split_digits_from_units(scratch: Scratch) -> None:
    """The table `split`, where `($1 200.50)` has the digits `-1200.50` and the unit `$`."""
    tidy = rf"""regexp_replace(translate(text, {literal(_LOOKALIKES)}, {literal(_PLAIN)}),
                               '[ ''\x{{2019}}](\d{{3}})', '\1', 'g')"""
    scratch.run(rf"""
        CREATE OR REPLACE TABLE split AS SELECT * EXCLUDE (tidy),
            CASE WHEN tidy IS NULL THEN text
                 ELSE CASE WHEN regexp_matches(tidy, '^\D*[-(]|\d-$') THEN '-' ELSE '' END
                      || nullif(regexp_extract(tidy, '{_DIGITS}'), '') END AS digits,
            coalesce(regexp_replace(regexp_replace(tidy, '{_DIGITS}', ''), '[-+() ]', '', 'g'), '')
                AS unit
        FROM (SELECT *, CASE WHEN NOT regexp_full_match(text, '-?\d+([.,]\d+)?') THEN {tidy} END
                     AS tidy FROM texts)
    """)


def _decimal_marks(scratch: Scratch, columns: Sequence[Column], header: Header) -> list[str]:
    """Each column's mark, by its own numbers or else by those of the whole file."""

    def shows_decimal(digits: str) -> str:
        return f"""count(*) FILTER (regexp_full_match({digits}, '{_ONLY_DECIMAL}')
                                    AND NOT regexp_full_match({digits}, '{_EITHER_WAY}'))"""

    evidence = scratch.rows(f"""
        SELECT place, {shows_decimal("digits")} - {shows_decimal(_SWAPPED)},
            arg_min(text, line) FILTER (contains(digits, ',')),
            arg_min(text, line) FILTER (contains(digits, '.')),
            bool_or(regexp_full_match(digits, '-?[1-9]\\d\\d'))
        FROM split GROUP BY place ORDER BY place
    """)
    lead_in_file = sum(lead_of_point for _, lead_of_point, *_ in evidence)
    marks = ["."] * len(columns)
    for place, lead_of_point, with_comma, with_point, has_hundreds in evidence:
        lead = lead_of_point or lead_in_file
        in_doubt = with_comma or (header.separator == ";" and has_hundreds and with_point)
        if not lead and in_doubt:
            raise UserError(
                f"{in_doubt!r} in column {columns[place - 1].label!r} could hold decimals or "
                "thousands; give the decimal mark with --decimal , or --decimal ."
            )
        marks[place - 1] = "," if lead < 0 else "."
    return marks
