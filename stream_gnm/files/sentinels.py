"""Codes such as -9999 and -200, which loggers write where there was no reading."""

from collections import Counter
from dataclasses import dataclass

from stream_gnm.core.sentinels import POSSIBLE_SENTINELS
from stream_gnm.files.scratch import Scratch

_IS_CODE = f"value IN (SELECT unnest({list(POSSIBLE_SENTINELS)}::VARCHAR[])::DOUBLE)"
_IS_ROUND = "(value <= -100 AND value % 100 = 0)"
_ENOUGH_TO_JUDGE = 10  # different real values


@dataclass(frozen=True)
class _Suspect:
    """A value that could be a code, beside the other values of its series."""

    series: int
    value: float
    count: int
    lowest: float | None
    highest: float | None
    variety: int

    @property
    def gap(self) -> float:
        if self.lowest is None or self.highest is None:
            return abs(self.value)
        return max(self.lowest - self.value, self.value - self.highest)

    @property
    def stands_apart(self) -> bool:
        return self.gap >= abs(self.value) / 2

    @property
    def is_plainly_a_code(self) -> bool:
        if self.value <= -999 and self.value in POSSIBLE_SENTINELS:
            return True
        if self.lowest is None or self.highest is None or self.variety < _ENOUGH_TO_JUDGE:
            return False
        spread = self.highest - self.lowest
        is_only_negative = self.value < 0 <= self.lowest and self.gap > 20 * spread / self.variety
        return self.count > 1 and (self.gap > 2 * spread or is_only_negative)


def drop_sentinels(scratch: Scratch) -> Counter[float]:
    """Delete from `found` the values that are plainly codes, and count them.

    One series that shows a value to be a code settles it for the others that it stands apart in.
    """
    is_suspect = f"({_IS_CODE} OR {_IS_ROUND})"
    if not scratch.rows(f"FROM found WHERE {is_suspect} LIMIT 1"):
        return Counter()
    # A series with several round negative values is one that is measured in hundreds.
    rows = scratch.rows(f"""
        SELECT series, value, n, lowest, highest, coalesce(variety, 0)
        FROM (SELECT series, value, count(*) AS n FROM found WHERE {is_suspect} GROUP BY 1, 2
              QUALIFY NOT {_IS_ROUND} OR count_if({_IS_ROUND}) OVER (PARTITION BY series) = 1)
        LEFT JOIN (SELECT series, min(value) AS lowest, max(value) AS highest,
                          approx_count_distinct(value) AS variety
                   FROM found WHERE NOT {is_suspect} GROUP BY series) USING (series)
    """)
    suspects = [suspect for row in rows if (suspect := _Suspect(*row)).stands_apart]
    codes = {suspect.value for suspect in suspects if suspect.is_plainly_a_code}
    dropped: Counter[float] = Counter()
    for code in sorted(codes):
        guilty = [suspect for suspect in suspects if suspect.value == code]
        series = [suspect.series for suspect in guilty]
        scratch.run(
            "DELETE FROM found WHERE value = ? AND series IN (SELECT unnest(?))", code, series
        )
        dropped[code] = sum(suspect.count for suspect in guilty)
    return dropped
