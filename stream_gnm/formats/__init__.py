"""Bytes to readings, and forecasts to bytes. Names load on first use, which keeps --help quick."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # from __init__.pyi

# A format is a module here with a `Reader`, and an output format is one with an `encode`.
FORMATS = {
    "json": "plain_json",
    "influx": "influx",
    "telegraf": "telegraf",
    "prometheus": "prometheus",
    "otlp": "otlp",
    "avro": "avro",
}
OUTPUT_FORMATS = {"json": "json_output", "influx": "influx_output"}
