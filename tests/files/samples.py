"""Small files of known content, and a plain view of what is read from them."""

from datetime import UTC, datetime, timedelta

from stream_gnm.backtesting.backtest import BacktestSettings
from stream_gnm.files.dataset import read_readings

EPOCH = datetime(1970, 1, 1)
START = datetime(2024, 3, 10)


def micros(time):
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1e6)


def read(source, **settings):
    """Every reading as (series, time in UTC, value), in the order given."""
    return [
        (name, EPOCH + timedelta(microseconds=time), value)
        for batch in read_readings(source, BacktestSettings(**settings))
        for name, time, value in zip(
            batch.series, batch.micros.tolist(), batch.values.tolist(), strict=True
        )
    ]


def write(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def hours(count, start=START, every=1):
    return [start + timedelta(hours=every * step) for step in range(count)]


def table(header, rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in [*filter(None, [header]), *rows])
