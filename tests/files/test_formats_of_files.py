"""The same readings, however they were saved."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import zipfile

import duckdb
import openpyxl
import pandas as pd
import pytest

from stream_gnm.core.errors import UserError
from stream_gnm.files import limits
from stream_gnm.files.dataset import open_dataset
from stream_gnm.files.settings import FileSettings
from tests.files.samples import hours, read, table, write

READINGS = [
    (name, time, 1000 + 37.25 * step * sign)
    for step, time in enumerate(hours(40, every=12))
    for name, sign in [("fan", -1), ("pümp 7", 1)]
]
HEADER = ["series", "timestamp", "value"]
ROWS = [[name, f"{time.isoformat()}Z", value] for name, time, value in READINGS]
CLEAN = table(HEADER, ROWS)
LINES = CLEAN.splitlines(keepends=True)
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
WIDE = [[a[1], a[2], b[2]] for a, b in zip(READINGS[::2], READINGS[1::2], strict=True)]

SAVED = {
    "clean": CLEAN,
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n")),
    "old mac": CLEAN.replace("\n", "\r"),
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "german": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "pipes": CLEAN.replace(",", "|"),
    "spaced": CLEAN.replace(",", " , "),
    "quoted": table(HEADER, [[f'"{cell}"' for cell in row] for row in ROWS]),
    "notes of several lines": table(["note", *HEADER], [['"a ""b""\nc\nd"', *row] for row in ROWS]),
    "titles": 'Export, "March"\nFrom,2024-03-10,\n\n' + CLEAN + "\n,,\nTotal,,80000\n",
    "comments": "# Created at: noon\n# Time zone: UTC\n" + CLEAN,
    "commented header": "# logger 7\n#" + CLEAN,
    "units": "Plant,,\n" + LINES[0] + ",UTC,kW\n" + "".join(LINES[1:]),
    "header repeated": CLEAN + LINES[0],
    "no header": "".join(LINES[1:]),
    "reversed": table(HEADER[::-1], [row[::-1] for row in ROWS[::-1]]),
    "shuffled": table(HEADER, random.Random(1).sample(ROWS, len(ROWS))),
    "row numbers and notes": table(
        ["", *HEADER, "note"],
        [[n, *row, ["ok", "checked"][n % 3 == 0]] for n, row in enumerate(ROWS)],
    ),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "wide": table(["Date", "fan", "pümp 7"], WIDE),
    "aligned": table(["  time", "fan", '"pümp 7"'], WIDE, "    "),
    "json lines": "\n".join(map(json.dumps, RECORDS)) + '\n{"series": "cut sho',
    "json array": json.dumps(RECORDS, indent=2),
    "nested json": "\n".join(
        json.dumps(
            {"time": r["timestamp"], "tags": {"sensor": r["series"]}, "value": str(r["value"])}
        )
        for r in RECORDS
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_text(tmp_path, how):
    assert read(write(tmp_path, SAVED[how], "a [1]*.dat")) == READINGS


def test_parquet(tmp_path):
    source = write(tmp_path, CLEAN)
    duckdb.sql(f"COPY (FROM '{source}') TO '{tmp_path}/a1.parquet'")
    path = (tmp_path / "a1.parquet").rename(tmp_path / "a[1].parquet")
    assert read(path) == READINGS


def test_workbook(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "none"])
    sheet = book.create_sheet("March")
    for row in [[], [None, "Plant 4"], [None, "Day", "Time", "fan", "pümp 7"]]:
        sheet.append(row)
    for time, fan, pump in WIDE:
        sheet.append([None, time.date(), time.time(), fan, str(pump).replace(".", ",")])
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == READINGS
    assert "--sheet" in caplog.text
    with pytest.raises(UserError, match="no sheet 'May', only Sheet, March"):
        read(tmp_path / "a.xlsx", sheet="May")


def test_frames():
    long = pd.DataFrame(READINGS, columns=["unique_id", "ds", "y"])
    wide = long.pivot(index="ds", columns="unique_id", values="y")
    assert read(long) == read(wide) == read(long.set_index(["unique_id", "ds"])) == READINGS
    assert read(wide.tz_localize("UTC").tz_convert("Asia/Tokyo").rename_axis(None)) == READINGS
    assert read(wide["fan"]) == READINGS[::2]


def test_files_are_merged_in_time_order(tmp_path):
    halves = [write(tmp_path, table(HEADER, ROWS[n::3]), f"{n}.csv") for n in range(3)]
    assert read(halves) == READINGS


def test_batches_cover_any_range(tmp_path):
    with open_dataset(write(tmp_path, CLEAN), FileSettings()) as dataset:
        assert (dataset.names, dataset.counts) == (["fan", "pümp 7"], [40, 40])
        values = [value for part in dataset.by_series(35, 50, 4) for value in part.values]
    assert values == [value for _, _, value in sorted(READINGS)[35:50]]


def test_any_name_survives(tmp_path):
    names = [
        'say "hi"',
        "two\nlines",
        "a,b;c",
        "=1+1",
        "'; DROP TABLE source; --",
        "NA",
        "007",
        "#1",
    ]
    text = io.StringIO()
    csv.writer(text).writerows([HEADER, *([n, t, 1] for t in hours(5) for n in names)])
    assert {name for name, _, _ in read(write(tmp_path, text.getvalue()))} == set(names)


def test_a_legacy_encoding_is_asked_for(tmp_path):
    path = write(tmp_path, CLEAN.encode("cp1252"))
    with pytest.raises(UserError, match="--encoding"):
        read(path)
    assert read(path, encoding="cp1252") == READINGS


def far_cell():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(saved)
    return saved.getvalue()


def zipped():
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as bundle:
        bundle.writestr("data.csv", CLEAN)
    return saved.getvalue()


REFUSED = {
    "empty": lambda: "",
    "no row holds": lambda: LINES[0],
    "no time was found": lambda: "a,b\n1,2\n3,4\n",
    "no column of numbers": lambda: table(["time", "note"], [[t, "fine"] for t in hours(9)]),
    "more fields than the header": lambda: CLEAN.replace(".", ","),
    "not closed": lambda: CLEAN.replace(LINES[70], '"' + LINES[70]),
    "quote is not closed": lambda: 'series,timestamp\n"fan","2024-03-10T00:00:00Z"\uff15\xb2',
    "cut short": lambda: gzip.compress(CLEAN.encode())[:-20],
    "line is longer": lambda: gzip.compress(b"1" * 3 * limits.MAX_LINE),
    "columns, the limit": lambda: "time" + ",1" * 20_000,
    "not valid JSON": lambda: '{"a":' * 10_000,
    "line 2 .* is not JSON": lambda: '{"a": 1}\nno\nno\n',
    "stray cell": far_cell,
    "unzip it": zipped,
    "data.csv": lambda: b"PAR1 and no more",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(tmp_path, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path, REFUSED[message]()))


def test_limits_of_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ANY_COMPRESSION_UP_TO", 1000)
    monkeypatch.setattr(limits, "MAX_JSON_ARRAY", 1000)
    with pytest.raises(UserError, match="expands"):
        read(write(tmp_path, gzip.compress(LINES[1].encode() * 100_000)))
    duckdb.sql(f"COPY (SELECT 1 FROM range(1000000)) TO '{tmp_path}/ones.parquet'")
    with pytest.raises(UserError, match="expands"):
        read(tmp_path / "ones.parquet")
    with pytest.raises(UserError, match="JSON lines"):
        read(write(tmp_path, SAVED["json array"]))
    with pytest.raises(UserError, match="No such file"):
        read(tmp_path / "absent.csv")


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_row_loses_no_other(tmp_path, seed):
    rng = random.Random(seed)
    lines, spoilt = LINES.copy(), rng.sample(range(1, len(LINES)), 3)
    for line in spoilt:
        text = list(lines[line])
        for _ in range(3):
            text[rng.randrange(len(text) - 1)] = rng.choice(",;\t\0-:.9e #é%")
        lines[line] = "".join(text)
    sound = {reading for line, reading in enumerate(READINGS, 1) if line not in spoilt}
    assert sound <= set(read(write(tmp_path, "".join(lines))))
