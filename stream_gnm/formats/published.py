"""Reading back what was published, for the dashboard and the exports."""

import msgspec

from stream_gnm.formats import influx_output
from stream_gnm.formats.contract import Unreadable
from stream_gnm.formats.messages import AlertMessage, ForecastMessage

_FORECAST = msgspec.json.Decoder(ForecastMessage)
_ALERT = msgspec.json.Decoder(AlertMessage)


def read_forecast(message: bytes) -> ForecastMessage:
    """A forecast in either output format. Raises a ValueError if it is none."""
    try:
        if message.startswith(influx_output.MEASUREMENT):
            return influx_output.decode(message)
        return _FORECAST.decode(message)
    except (msgspec.MsgspecError, ValueError, OverflowError, RecursionError) as error:
        raise Unreadable("malformed", f"not a forecast: {error}") from None


def read_alert(message: bytes) -> AlertMessage:
    """An alert. Raises a ValueError if it is none."""
    try:
        return _ALERT.decode(message)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise Unreadable("malformed", f"not an alert: {error}") from None
