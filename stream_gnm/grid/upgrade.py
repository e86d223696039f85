"""Opening the weekday grids that release 0.1.0 stored, which gave weekends no slots."""

import numpy as np

from stream_gnm.core.types import Record
from stream_gnm.core.units import DAY
from stream_gnm.grid.calendar import keep_weekdays
from stream_gnm.grid.digests import EMPTY
from stream_gnm.grid.hours import MONDAY
from stream_gnm.grid.records import RECENT_SLOTS


def upgrade_weekdays(grid: Record, stored: Record) -> None:
    """Finish a grid that was copied from a stored one, field by field."""
    old = stored["calendar"]
    if "weekdays" not in old.dtype.names or not old["weekdays"]:
        return
    keep_weekdays(grid["calendar"], int(old["week_start"]))
    if not (slots := int(stored["slot"])):
        return
    newest = np.datetime64(int(old["time"] // DAY + MONDAY - old["week_start"]), "D")
    back = np.arange(min(slots, RECENT_SLOTS))
    days_back = (newest - np.busday_offset(newest, -back, "backward")).astype(np.int64)
    grid["slot"] = grid["gap_log"]["since"] = max(slots, days_back[-1] + 1)
    kept = days_back < RECENT_SLOTS
    digests = stored["recent"][(slots - back[kept]) % RECENT_SLOTS]
    grid["recent"] = grid["landmarks"] = EMPTY
    grid["recent"][(grid["slot"] - days_back[kept]) % RECENT_SLOTS] = digests
    grid["former_slot"] = 0
