from datetime import timedelta

import numpy as np
import pytest

from stream_gnm.core.errors import UserError
from tests.files.samples import START, hours, read, table, write


def values_in(folder, texts, separator="\t", **settings):
    rows = zip(hours(len(texts)), texts, strict=True)
    path = write(folder, table(["time", "load"], rows, separator))
    return [value for _, _, value in read(path, **settings)]


def names_in(folder, header, rows, **settings):
    return {name for name, _, _ in read(write(folder, table(header, rows)), **settings)}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1e-12", "1E+15", "1000000000.000001", "-.5"], [1e-12, 1e15, 1000000000.000001, -0.5]),
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,5", "1.234", "-0,25", "1,5E-3"], [1234.5, 1234, -0.25, 0.0015]),
        (["1\xa0234,5", "1'000", "2,5"], [1234.5, 1000, 2.5]),
        (["(5.5)", "5.5-", "\u22125.5", "\uff15\uff0e\uff15", "5"], [-5.5, -5.5, -5.5, 5.5, 5]),
        (["5 kW", "-6 kW", "1.2 MW", "7"], [5, -6, 7]),
        (["$1,200.50", "-$3.00"], [1200.5, -3]),
        (["TRUE", "false", "on", "Off"], [1, 0, 1, 0]),
        (["1", "", "-", "NaN", "inf", "n/a", "#DIV/0!", "about 3", "<0.5", "2", "3"], [1, 2, 3]),
    ],
)
def test_spellings_of_numbers(tmp_path, texts, expected):
    assert values_in(tmp_path, texts) == expected


@pytest.mark.parametrize("mark", ",.")
def test_decimals_or_thousands_is_asked(tmp_path, mark):
    texts = ["998", f"1{mark}037", f"1{mark}250"]
    with pytest.raises(UserError, match="--decimal"):
        values_in(tmp_path, texts, ";")
    assert values_in(tmp_path, texts, ";", decimal=mark) == [998, 1.037, 1.25]
    assert values_in(tmp_path, texts, ";", decimal=",.".strip(mark)) == [998, 1037, 1250]


NOISE = np.random.default_rng(0).normal(size=60).round(2)


@pytest.mark.parametrize(
    ("real", "code"),
    [(NOISE, -9999), (NOISE, -9999.9), (NOISE, -200), (NOISE, 9999), (300 + 99 * NOISE, -200)],
)
def test_plain_sentinels_are_dropped(tmp_path, real, code):
    texts = [*real[:30], code, code, *real[30:], code]
    assert values_in(tmp_path, texts) == real.tolist()
    assert values_in(tmp_path, texts, keep_sentinels=True) == texts


@pytest.mark.parametrize(
    "real",
    [
        [*(150 * NOISE), -200, -200],
        [-200, 0, 200] * 10,
        [*range(-500, 2500, 100)] * 2,
        [*(990 + 3 * NOISE), 999, 999],
        [-200] * 20,
    ],
)
def test_real_values_that_look_like_sentinels_stay(tmp_path, real):
    assert values_in(tmp_path, real) == real


def test_a_stated_code_is_dropped(tmp_path):
    assert values_in(tmp_path, [1, 0, 2], missing=[0]) == [1, 2]


def test_labels_name_series_as_messages_do(tmp_path):
    rows = [[t, site, "ok", 1.5, 2.5] for t in hours(9) for site in ("north", "south")]
    names = names_in(tmp_path, ["time", "site", "status", "temp", "rh"], rows)
    assert names == {f'{f}{{site="{s}"}}' for f in ("temp", "rh") for s in ("north", "south")}
    names = names_in(tmp_path, ["time", "series", "status", "temp", "rh"], rows)
    assert names == {"north_temp", "north_rh", "south_temp", "south_rh"}


def test_numbers_that_tell_rows_apart_name_series(tmp_path):
    rows = [
        [t, shop, sku, shop * n + sku]
        for n, t in enumerate(hours(20))
        for shop in (1, 2)
        for sku in (7, 8)
    ]
    names = names_in(tmp_path, ["date", "shop", "sku", "sold"], rows)
    assert names == {f'sold{{shop="{shop}",sku="{sku}"}}' for shop in (1, 2) for sku in (7, 8)}


def test_devices_that_never_share_a_stamp_stay_apart(tmp_path):
    rows = [[START + timedelta(seconds=31 * n), "xyz"[n % 3], 1.5] for n in range(60)]
    assert names_in(tmp_path, ["time", "gerät", "wert"], rows) == set("xyz")


def test_a_status_or_weekday_splits_nothing(tmp_path):
    rows = [
        [t, f"{t:%a}", "ok" if n % 9 else "low", n, 1.5] for n, t in enumerate(hours(99, every=24))
    ]
    assert names_in(tmp_path, ["date", "weekday", "battery", "id", "T"], rows) == {"T"}


def test_columns_of_one_name_stay_apart(tmp_path):
    assert names_in(tmp_path, ["time", "a", "a"], [[t, 1, 2] for t in hours(3)]) == {"a_2", "a_3"}


def test_chosen_columns(tmp_path):
    header, rows = ["time", "a, b", "c", "where"], [[t, 1, 2, "x"] for t in hours(3)]
    header[1] = '"a, b"'
    assert names_in(tmp_path, header, rows, value_column="a, b") == {"a, b"}
    assert names_in(tmp_path, header, rows, value_column="C", series_column=4) == {"x"}
    with pytest.raises(UserError, match="did you mean 'where'"):
        names_in(tmp_path, header, rows, series_column="were")


@pytest.mark.parametrize("pair", [("1A", "2B"), ("10.0.0.1", "10.0.0.2"), ("7", "b"), ("1", "2")])
def test_names_that_look_like_numbers(tmp_path, pair):
    rows = [[name, t, 1.5] for t in hours(9) for name in pair]
    assert names_in(tmp_path, ["where", "time", "load"], rows) == set(pair)


def test_a_column_that_adds_nothing_to_the_name_is_ignored(tmp_path):
    rows = [[name, name * 2, t, 1.5] for t in hours(9) for name in ("1.5", "NA")]
    assert names_in(tmp_path, ["series", "site", "time", "value"], rows) == {"1.5", "NA"}


def test_a_full_row_of_units_is_not_the_header(tmp_path):
    rows = [["TS", "RN", "Volts"], *([t, n, 12.5] for n, t in enumerate(hours(9)))]
    assert names_in(tmp_path, ["TIMESTAMP", "RECORD", "Batt"], rows) == {"Batt"}
