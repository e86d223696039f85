"""Files in the shapes that loggers, agencies and APIs export, with readings of our own."""

import json
from datetime import datetime, timedelta

import pytest

from stream_gnm.core.errors import UserError
from tests.files.samples import hours, micros, read, table, write

pytestmark = pytest.mark.slow

TIMES = hours(30, datetime(2027, 1, 14))
HOUR = timedelta(hours=1)
A = [round(10.25 + n * 7 % 11, 2) for n in range(30)]
B = [round(60.5 - n * 5 % 13, 2) for n in range(30)]


def rows(template):
    """A line for each hour, from its number `n`, start `t`, `end`, `epoch` and readings."""
    return "".join(
        template.format(n=n + 1, t=t, end=t + HOUR, epoch=micros(t) // 10**6, a=a, b=b) + "\n"
        for n, (t, a, b) in enumerate(zip(TIMES, A, B, strict=True))
    )


def each(make, values=A):
    return [make(time, value) for time, value in zip(TIMES, values, strict=True)]


def points(values):
    return each(lambda t, v: [micros(t) // 10**6, str(v)], values)


def objects(values, time="date", value="value"):
    return each(lambda t, v: {time: t.isoformat(), value: v}, values)


def prometheus(kind, result):
    return {"status": "success", "data": {"resultType": kind, "result": result}}


ISO = [time.isoformat() for time in TIMES]
TEMP, RH = "Temp, °C (LGR S/N: 1034, SEN S/N: 1034)", "RH, % (LGR S/N: 1034)"
USGS = "# U.S. Geological Survey\n# retrieved: 2027-01-16 09:00\n#    TS   parameter\n#\n"
RDB = "agency_cd\tsite_no\tdatetime\ttz_cd\t{0}\t{0}_cd\n5s\t15s\t20d\t6s\t14n\t10s\n"
FLUX = (
    "#group,false,false,true,true,false,false,true,true,true,true\n"
    "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,"
    "string,string,string\n#default,_result,,,,,,,,,\n"
    ",result,table,_start,_stop,_time,_value,_field,_measurement,cpu,host\n"
)
SPAN = "2027-01-14T00:00:00Z,2027-01-16T00:00:00Z"

EXPORTS = {
    "hobo": (
        f'\ufeff"Plot Title: pond"\n"#","Date Time, GMT+00:00","{TEMP}","{RH}","Stopped"\n'
        + rows("{n},{t:%m/%d/%y %I:%M:%S %p},{a},{b},")
        + "31,01/15/27 05:10:11 AM,,,Logged\n",
        {TEMP: A, RH: B},
    ),
    "hobo without empty fields": (
        "#,Date-Time (CET),Temp,Button Down,End of File\n" + rows("{n},{t:%m/%d/%Y %T},{a}"),
        {"Temp": A},
    ),
    "hash in a column of its own": (
        "#\ttime\ta\tb\n" + rows("{t}\t{a}\t{b}"),
        {"a": A, "b": B},
    ),
    "hash over row numbers, with blanks": (
        "#  time  a  b\n" + rows("{n}  {t:%FT%R}  {a}  {b}"),
        {"a": A, "b": B},
    ),
    "toa5": (
        '"TOA5","Mast","CR1000X","1234","CR1000X.Std.05","CPU:flux.CR1X","4321","Hourly"\n'
        '"TIMESTAMP","RECORD","Ux","Ts","WS_TMx"\n"TS","RN","m/s","C",""\n"","","Avg","Avg","TMx"\n'
        + rows('"{t}",{n},{a},{b},"{end}"'),
        {"Ux": A, "Ts": B},
    ),
    "ts beside an epoch": ("Ts,recorded\n" + rows("{a},{epoch}"), {"Ts": A}),
    "ts that is a second time": ("time,ts,a\n" + rows("{t},{epoch},{a}"), {"a": A}),
    "usgs": (
        USGS + RDB.format("40_00060") + rows("USGS\t02395120\t{t:%F %R}\tEST\t{a}\tA:[91]"),
        {"40_00060": A},
    ),
    "identifiers": (
        "STATION,deviceId,Serial No.,LATITUDE,DATE,flow,flow_flag,status\n"
        + rows('72530094846,17,4411,41.96,{t},{a},{n},"118,118,{n}18"'),
        {"flow": A},
    ),
    "readings named like identifiers": (
        "date,NO,sunspot number,meter,humid\n" + rows("{t},{a:.0f},{a:.0f},{a:05.0f},{a:.0f}"),
        dict.fromkeys(["NO", "sunspot number", "meter", "humid"], tuple(map(round, A))),
    ),
    "knmi": (
        "# SOURCE: KNMI\n# STN         LON(east)   NAME\n# 260         5.180       De Bilt\n"
        "# T         : Temperature, at the time of observation\n# STN,YYYYMMDD,   HH,    T,    U\n"
        + rows("  260,{t:%Y%m%d},   {t.hour}, {a}, {b}"),
        {"T": A, "U": B},
    ),
    "ndbc": (
        "#YY  MM DD hh mm  WSPD  ATMP WVHT\n#yr  mo dy hr mn   m/s  degC    m\n"
        + rows("{t:%Y %m %d %H %M} {a} {b:5}   MM"),
        {"WSPD": A, "ATMP": B},
    ),
    "comment header over a stamp with a blank": (
        "# Time series of the two probes\n# time a b\n" + rows("{t} {a} {b}"),
        {"a": A, "b": B},
    ),
    "remark as long as a row": (
        "# Time of day\n" + rows("{t:%FT%R} {a} {b}"),
        {"column_2": A, "column_3": B},
    ),
    "a rare note after blanks": (
        "time a note\n" + rows("{t:%FT%R} {a}").replace("\n", " checked\n", 2),
        {"a": A},
    ),
    "names that are small words": ("#time,in,out\n" + rows("{t},{a},{b}"), {"in": A, "out": B}),
    "a title that names a time": ("Time,UTC\nwhen,a,b\n" + rows("{t},{a},{b}"), {"a": A, "b": B}),
    "home assistant": (
        "entity_id,state,last_changed\nsensor.hall,unavailable,2027-01-13T23:59:00.000Z\n"
        + rows("sensor.hall,{a},{t:%FT%T}.000Z"),
        {"sensor.hall": A},
    ),
    "entso-e": (
        '"MTU (CET/CEST)","Price [EUR/MWh]","Currency","BZN|NL"\n'
        + rows('"{t:%d.%m.%Y %R} - {end:%d.%m.%Y %R}","{a}","EUR"')
        + '"15.01.2027 06:00 - 15.01.2027 07:00","-",""\n',
        {"Price [EUR/MWh]": A},
    ),
    "entso-e with zones": (
        '"MTU (CET/CEST)","Area","Load"\n'
        + rows('"{t:%d/%m/%Y %T} (CET) - {end:%d/%m/%Y %T} (CET)","BZN|DK1","{a}"'),
        {"Load": A},
    ),
    "iso intervals": ("period,a\n" + rows("{t:%FT%R}Z/{end:%FT%R}Z,{a}"), {"a": A}),
    "iso durations": ("validTime,a\n" + rows("{t:%FT%T}+00:00/PT1H,{a}"), {"a": A}),
    "range of hours": ("time,a\n" + rows("{t:%F %R}-{end:%R},{a}"), {"a": A}),
    "date and range": ("Date;Hours;a\n" + rows("{t:%d.%m.%Y};{t:%R} - {end:%R};{a}"), {"a": A}),
    "dash before the hour": ("time,a\n" + rows("{t:%d.%m.%Y - %R},{a}"), {"a": A}),
    "flux": (
        FLUX
        + rows(f",,0,{SPAN},{{t:%FT%T}}Z,{{a}},idle,cpu,all,x")
        + "\n"
        + FLUX
        + rows(f",,1,{SPAN},{{t:%FT%T}}Z,{{b}},user,cpu,all,x"),
        {'cpu_idle{cpu="all",host="x"}': A, 'cpu_user{cpu="all",host="x"}': B},
    ),
    "prometheus range": (
        prometheus(
            "matrix",
            [
                {"metric": {"__name__": "up", "job": "n", "host": "a"}, "values": points(A)},
                {"metric": {"host": "b"}, "values": points(B)},
            ],
        ),
        {'up{host="a",job="n"}': A, 'value{host="b"}': B},
    ),
    "prometheus instants": (
        "".join(
            json.dumps(prometheus("vector", [{"metric": {"__name__": "up"}, "value": point}]))
            + "\n"
            for point in points(A)
        ),
        {"up": A},
    ),
    "victoria": (
        {
            "metric": {"__name__": "up", "a": "b"},
            "values": A,
            "timestamps": each(lambda t, _: micros(t) // 1000),
        },
        {'up{a="b"}': A},
    ),
    "nested array": (
        {"created": "2027-02-01", "count": 30, "energy": {"unit": "Wh", "values": objects(A)}},
        {"value": A},
    ),
    "array for each sensor": (
        [{"id": 7, "lat": 1.5, "data": objects(A)}, {"id": 8, "lat": 2.5, "data": objects(B)}],
        {"7": A, "8": B},
    ),
    "arrays under names": (
        {"ok": True, "sensors": {"x": {"data": objects(A)}, "y": {"data": objects(B)}}},
        {"x": A, "y": B},
    ),
    "home assistant's api": (
        [
            [{"entity_id": name} | one for one in objects(values, "last_changed", "state")]
            for name, values in [("sensor.a", A), ("sensor.b", B)]
        ],
        {"sensor.a": A, "sensor.b": B},
    ),
    "open-meteo": (
        {
            "latitude": 52.5,
            "generationtime_ms": 0.05,
            "hourly_units": {"time": "iso8601", "temp": "°C"},
            "hourly": {"time": ISO, "temp": A, "rh": B},
            "daily": {"time": ["2027-01-14"], "temp_max": [20.25]},
        },
        {"temp": A, "rh": B},
    ),
    "openweather": (
        {
            "cnt": 30,
            "list": each(
                lambda t, v: {"dt": micros(t) // 10**6, "main": {"temp": v}, "sky": [{"id": 5}]}
            ),
            "city": {"id": 2759794, "name": "Amsterdam", "sunrise": 1799912000},
        },
        {"main.temp": A},
    ),
    "graphite": (
        [
            {"target": n, "datapoints": [p[::-1] for p in points(v)]}
            for n, v in [("a", A), ("b", B)]
        ],
        {"a": A, "b": B},
    ),
    "rows under a list of names": (
        {"results": [{"columns": ["time", "a", "b"], "values": [*zip(ISO, A, B, strict=True)]}]},
        {"a": A, "b": B},
    ),
    "keyed by time": (
        {"temp": dict(zip(ISO, A, strict=True)), "rh": dict(zip(ISO, B, strict=True))},
        {"temp": A, "rh": B},
    ),
    "one time for an array": (
        rows('{{"time":"{t}","all":[{{"name":"a","value":{a}}},{{"name":"b","value":{b}}}]}}'),
        {"a": A, "b": B},
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_exports(tmp_path, export):
    content, series = EXPORTS[export]
    expected = [
        (name, *one) for name in sorted(series) for one in zip(TIMES, series[name], strict=True)
    ]
    indents = [None] if isinstance(content, str) else [None, 2]
    for indent in indents:
        text = content if isinstance(content, str) else json.dumps(content, indent=indent)
        assert sorted(read(write(tmp_path, text))) == expected


MISALIGNED = {
    "a name of two words": "Date Time Air Temp RH\n" + rows("{t} {a} {b}"),
    "spread over comments": "#                   air     rel.\n"
    "#  date             temp    humidity pct\n" + rows("{t:%FT%R}    {a}   {b}"),
    "spread, with as many words as columns": "#                   air     rel.    wind\n"
    "#  date             temp            top speed\n" + rows("{t:%FT%R}    {a}   {b:5}   {n:9}"),
    "continued on the next comment": "# time,a,\n# b,c\n" + rows("{t},{a},{b},{n}"),
    "date and time in one column": "Date,Time,a,b\n" + rows("{t},{a},{b}"),
    "row names without a name": "time,a\n" + rows("{n},{t},{a}"),
    "a hole between blanks": "time a b\n"
    + "".join(
        f"{t:%FT%R} {a if t.hour % 5 else '':5} {b}\n" for t, a, b in zip(TIMES, A, B, strict=True)
    ),
    "a second table": USGS
    + RDB.format("40_00060")
    + rows("USGS\t02395120\t{t:%F %R}\tEST\t{a}\tA")
    + RDB.format("41_00065")
    + rows("USGS\t02395121\t{t:%F %R}\tEST\t{b}\tA"),
    "arrays of two lengths": json.dumps({"time": ISO, "a": A, "b": B[1:]}),
}


@pytest.mark.parametrize("how", MISALIGNED)
def test_names_that_do_not_line_up_stop_the_reading(tmp_path, how):
    with pytest.raises(UserError, match=r"line up|second header|fewer fields|has 29 items"):
        read(write(tmp_path, MISALIGNED[how]))


def test_a_spread_header_can_be_passed_over(tmp_path):
    path = write(tmp_path, "# 1 remark\n" * 9 + MISALIGNED["spread over comments"])
    assert read(path, header_row=0)[:2] == [
        ("column_2", TIMES[0], A[0]),
        ("column_3", TIMES[0], B[0]),
    ]


def test_a_two_line_header_over_monthly_means_names_nothing(tmp_path):
    header = (
        "#            decimal     monthly    de-season  #days  st.dev  unc. of\n"
        "#             date       average     alized          of days  mon mean\n"
    )
    lines = [
        f" 2026 {m:4}   2026.{m:02}00      {420 + m}.70      314.44     21    0.49    0.19\n"
        for m in range(1, 13)
    ]
    found = read(write(tmp_path, header + "".join(lines)), time_column="1,2", value_column=4)
    assert found == [("data", datetime(2026, m, 1), 420.7 + m) for m in range(1, 13)]


def test_an_offset_in_the_header_outranks_the_zone(tmp_path):
    path = write(tmp_path, '"#","Date Time, GMT-07:00",a\n' + rows("{n},{t},{a}"))
    for zone in "UTC", "America/Denver", "Asia/Tokyo":
        assert [t for _, t, _ in read(path, timezone=zone)] == [t + 7 * HOUR for t in TIMES]


def test_ranges_through_the_repeated_hour(tmp_path):
    clocks = [
        "01:00 - 02:00 (CEST)",
        "02:00 (CEST) - 02:00 (CET)",
        "02:00 (CET) - 03:00",
        "03:00 - 04:00",
    ]
    stamps = ["25/10/2026 " + clock.replace("- ", "- 25/10/2026 ") for clock in clocks]
    path = write(tmp_path, table(["MTU (CET/CEST)", "load"], [[stamp, 1.5] for stamp in stamps]))
    found = [time for _, time, _ in read(path, timezone="Europe/Berlin")]
    assert found == hours(4, datetime(2026, 10, 24, 23))


@pytest.mark.parametrize(
    "spelling",
    [
        *("Q{q} {Y}", "Q{q}-{Y}", "q{q}/{Y}", "Q{q}{Y}", "{Y}Q{q}", "{Y} Q{q}", "{Y}:Q{q}"),
        *("{q}Q{Y}", "{q}Q{y}", "Q{q} '{y}", "Q{q}-{y}", "Quarter {q} {Y}", "{Y} Qtr {q}"),
        *("{q}. Quartal {Y}", "{Y}K{q}", "T{q} {Y}"),
    ],
)
def test_quarters(tmp_path, spelling):
    starts = [datetime(2018 + n // 4, 1 + n % 4 * 3, 1) for n in range(10)]
    stamps = [spelling.format(q=t.month // 3 + 1, Y=t.year, y=t.year % 100) for t in starts]
    path = write(tmp_path, table(["Quarter", "sales"], [[stamp, 1.5] for stamp in stamps]))
    assert read(path) == [("sales", start, 1.5) for start in starts]


def test_another_array_is_named_and_can_be_chosen(tmp_path, caplog):
    path = write(tmp_path, json.dumps(EXPORTS["open-meteo"][0]))
    read(path)
    assert "read 'hourly' and not ['daily']" in caplog.text
    assert read(path, sheet="daily") == [("temp_max", TIMES[0], 20.25)]


def test_an_answer_that_is_an_error_says_so(tmp_path):
    with pytest.raises(UserError, match="parse error"):
        read(write(tmp_path, '{"status":"error","errorType":"bad_data","error":"parse error"}'))
    with pytest.raises(UserError, match="no series"):
        read(write(tmp_path, json.dumps(prometheus("matrix", []))))


def test_an_answer_may_be_one_long_line(tmp_path):
    values = [[1_800_000_000 + n, "1.5"] for n in range(60_000)]
    path = write(tmp_path, json.dumps(prometheus("matrix", [{"metric": {}, "values": values}])))
    assert len(read(path)) == 60_000


def test_files_of_one_sensor_each_do_not_run_together(tmp_path):
    paths = [write(tmp_path, "time,sensor,temp\n" + rows(f"{{t}},{n},{{a}}"), n) for n in "xy"]
    with pytest.raises(UserError, match="--series-column 'sensor'"):
        read(paths)
    assert {name for name, _, _ in read(paths, series_column="sensor")} == {"x", "y"}
