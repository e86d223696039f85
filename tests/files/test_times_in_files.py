from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from stream_gnm.core.errors import UserError
from tests.files.samples import hours, micros, read, table, write

TIMES = hours(30, every=7)
BERLIN = ZoneInfo("Europe/Berlin")


def times_in(folder, header, stamps, **settings):
    rows = [[stamp, value + 0.5] for value, stamp in enumerate(stamps)]
    found = read(write(folder, table([header, "load"], rows, "\t")), **settings)
    return [time for _, time, _ in sorted(found, key=lambda reading: reading[2])]


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("when", "%Y-%m-%d %H:%M"),
        ("when", "%Y-%m-%d %H:%M:%S,000 +0000 UTC"),
        ("when", "%Y/%m/%d %I:%M:%S %p"),
        ("when", "%d.%m.%y %H:%M"),
        ("when", "%m/%d/%Y %I:%M %p"),
        ("when", "%a, %d %b %Y %H:%M:%S GMT"),
        ("when", "%B %d, %Y %H:%M"),
        ("when", "%Y%m%dT%H%M%SZ"),
        ("when", "%Y%m%d%H%M"),
        ("when", "%Y%m%d%H"),
        ("Date\tTime", "%d/%m/%Y\t%H.%M.%S"),
        ("Time\tDate", "%H:%M\t%Y-%m-%d"),
        ("date\thour", "%Y%m%d\t%H"),
        ("date\ttime", "%Y-%m-%d\t%H%M"),
        ("year\tmonth\tday\thour", "%Y\t%m\t%d\t%H"),
    ],
)
def test_spellings(tmp_path, header, spelling):
    assert times_in(tmp_path, header, [time.strftime(spelling) for time in TIMES]) == TIMES


@pytest.mark.parametrize("unit", [1e-6, 1e-3, 1, 1000])
def test_epochs_need_no_zone(tmp_path, unit):
    stamps = [round(micros(time) * unit) for time in TIMES]
    assert times_in(tmp_path, "ts", stamps, timezone="Asia/Tokyo") == TIMES


def test_spreadsheet_serials(tmp_path):
    days = [f"{(time - datetime(1899, 12, 30)) / timedelta(1):.6f}" for time in TIMES]
    assert times_in(tmp_path, "Date", days) == TIMES


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b %Y", "%b-%y", "%Y%m", "%d/%m/%Y", "%m/%d/%Y"])
def test_months(tmp_path, spelling):
    months = [datetime(2020 + month // 12, 1 + month % 12, 1) for month in range(30)]
    assert times_in(tmp_path, "month", [month.strftime(spelling) for month in months]) == months


def test_iso_weeks_start_on_monday(tmp_path):
    mondays = hours(30, datetime(2026, 10, 5), every=7 * 24)
    assert times_in(tmp_path, "week", [f"{day:%G-W%V}" for day in mondays]) == mondays


@pytest.mark.parametrize("mark", ["", "Q"])
def test_a_year_beside_a_quarter(tmp_path, mark):
    starts = [datetime(2020 + index // 4, 1 + index % 4 * 3, 1) for index in range(30)]
    stamps = [f"{start.year}\t{mark}{start.month // 3 + 1}" for start in starts]
    assert times_in(tmp_path, "Year\tQuarter", stamps) == starts


def test_a_year_beside_a_week(tmp_path):
    mondays = hours(30, datetime(2026, 10, 5), every=7 * 24)
    stamps = [f"{day:%G}\t{day.isocalendar().week}" for day in mondays]
    assert times_in(tmp_path, "Year\tWeek", stamps) == mondays


@pytest.mark.parametrize("spelling", ["%b-%y", "%d.%m.%y"])
def test_years_of_two_digits_are_in_the_past(tmp_path, spelling):
    months = [datetime(1967 + month // 12, 1 + month % 12, 1) for month in range(48)]
    assert times_in(tmp_path, "month", [month.strftime(spelling) for month in months]) == months


@pytest.mark.parametrize("header", ["Datum\tUhrzeit", "Date\tTime"])
def test_a_date_and_a_clock_both_with_dots(tmp_path, header):
    times = hours(30, datetime(2024, 3, 10, 0, 5), every=7)
    assert (
        times_in(tmp_path, header, [time.strftime("%d.%m.%y\t%H.%M.%S") for time in times]) == times
    )


def test_quarters_years_and_the_end_of_a_day(tmp_path):
    quarters = times_in(tmp_path, "period", ["2023-Q4", "2024-Q1"])
    assert quarters == [datetime(2023, 10, 1), datetime(2024, 1, 1)]
    assert times_in(tmp_path, "Year", [1999, 2000]) == [datetime(1999, 1, 1), datetime(2000, 1, 1)]
    ends = times_in(tmp_path, "when", ["31.01.2024 23:00", "31.01.2024 24:00"])
    assert ends == hours(2, datetime(2024, 1, 31, 23))


def test_an_ambiguous_order_is_asked_for(tmp_path):
    stamps = [f"{n:02}/03/2024" for n in range(1, 12)]
    with pytest.raises(UserError, match="--day-first"):
        times_in(tmp_path, "date", stamps)
    assert times_in(tmp_path, "date", stamps, day_first=True)[-1] == datetime(2024, 3, 11)
    assert times_in(tmp_path, "date", stamps, day_first=False)[-1] == datetime(2024, 11, 3)
    assert times_in(tmp_path, "DATE (MM/DD/YYYY)", stamps)[-1] == datetime(2024, 11, 3)


def test_one_late_date_settles_the_order(tmp_path):
    times = [datetime(2024, 3, 12) + timedelta(seconds=20 * step) for step in range(4321)]
    assert times_in(tmp_path, "when", [f"{time:%d/%m/%Y %H:%M:%S}" for time in times]) == times


def test_dates_of_both_orders_are_refused(tmp_path):
    stamps = [f"{day}/03/2024" for day in range(13, 25)] + [
        f"04/{day}/2024" for day in range(13, 20)
    ]
    with pytest.raises(UserError, match="7 of 19 rows have no readable time"):
        times_in(tmp_path, "date", stamps)


def test_columns_by_number_and_a_format_of_ones_own(tmp_path):
    path = write(tmp_path, "Site 4\n" + "".join(f" {t:%Y %j %m %d %H}  1.5\n" for t in TIMES))
    with pytest.raises(UserError, match="--time-column"):
        read(path)
    expected = [("data", time, 1.5) for time in TIMES]
    assert read(path, time_column="1,3,4,5", value_column=6) == expected
    assert read(path, time_column=[1, 2, 5], time_format="%Y %j %H", value_column=6) == expected


@pytest.mark.parametrize("start", [datetime(2024, 10, 26, 20), datetime(2024, 3, 30, 20)])
@pytest.mark.parametrize("minutes", [15, 7])
@pytest.mark.parametrize("direction", [1, -1])
def test_local_time_through_a_clock_change(tmp_path, start, minutes, direction):
    times = [start + timedelta(minutes=minutes * step) for step in range(80)][::direction]
    local = [f"{time.replace(tzinfo=UTC).astimezone(BERLIN):%Y-%m-%d %H:%M}" for time in times]
    assert times_in(tmp_path, "when", local, timezone="Europe/Berlin") == times


def test_each_series_passes_the_repeated_hour_twice(tmp_path):
    times = hours(6, datetime(2024, 10, 26, 22))
    expected = [(name, time, float(time.hour)) for name in "ab" for time in times]
    rows = [[n, f"{t.replace(tzinfo=UTC).astimezone(BERLIN):%F %R}", v] for n, t, v in expected]
    path = write(tmp_path, table(["series", "time", "value"], rows))
    assert sorted(read(path, timezone="Europe/Berlin")) == expected


def test_an_offset_outranks_the_zone(tmp_path):
    stamps = [time.replace(tzinfo=UTC).astimezone(BERLIN).isoformat() for time in TIMES]
    assert times_in(tmp_path, "when", stamps, timezone="America/Denver") == TIMES


def test_a_zones_abbreviation_is_left_to_the_setting(tmp_path):
    found = times_in(tmp_path, "when", ["2024-07-01 12:00:00 BST"], timezone="Europe/London")
    assert found == [datetime(2024, 7, 1, 11)]


def test_epochs_may_be_mixed_with_iso_and_stand_in_any_column(tmp_path):
    mixed = [time.isoformat() if n % 3 else micros(time) // 10**6 for n, time in enumerate(TIMES)]
    assert times_in(tmp_path, "timestamp", mixed) == TIMES
    rows = [f"0.25\t{micros(time) // 1000}" for time in TIMES]
    found = times_in(tmp_path, "response_time\trecorded", rows, value_column="load")
    assert found == TIMES
