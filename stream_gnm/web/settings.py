"""Where HTTP is served, and what `serve` keeps and forwards."""

from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from stream_gnm.core.durations import Duration
from stream_gnm.core.settings import StrictModel

STATIC = Path(__file__).with_name("static")
LOOPBACK = "127.0.0.1"
DASHBOARD_ADDRESS = f"{LOOPBACK}:8470"


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """`HOST:PORT`, or a port alone on loopback.

        >>> Address.parse("[::1]:80"), Address.parse(":80")
        (Address(host='::1', port=80), Address(host='127.0.0.1', port=80))
        """
        host, _, port = text.rpartition(":")
        if not port.isdecimal() or int(port) > 65535 or "/" in host:
            raise ValueError(f"write HOST:PORT, such as {DASHBOARD_ADDRESS} or 0.0.0.0:8470")
        return cls(host.strip("[]") or LOOPBACK, int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class WebSettings(StrictModel):
    """HTTP, the dashboard and Alertmanager."""

    http: str | None = None
    """`HOST:PORT` to listen on. `serve` and `demo` take 127.0.0.1:8470 by default; `run`, none."""
    http_hosts: tuple[str, ...] = ()
    """The names, besides localhost, that `serve` may be asked for; any, if it is off loopback."""
    alertmanager: tuple[SecretStr, ...] = ()
    """The URL of each Alertmanager that `serve` posts alerts to; it may hold `user:password@`."""
    alert_max_age: Duration = timedelta(minutes=15)
    """An alert is not posted while its series is this far, and three steps, behind the clock."""
    dashboard_url: str | None = None
    """The dashboard as people reach it, for the link in each posted alert."""
    serve_series: int = Field(default=200_000, ge=1)
    """The most series that `serve` holds."""
    serve_history_mib: int = Field(default=512, ge=1)
    """Memory for the charts' history, which all series share."""

    @field_validator("http")
    @classmethod
    def _check_http(cls, text: str | None) -> str | None:
        return text and str(Address.parse(text))

    @field_validator("alertmanager")
    @classmethod
    def _check_alertmanager(cls, urls: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        for url in urls:
            try:
                parts = urlsplit(url.get_secret_value())
                valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            except ValueError:  # whose message may quote a password
                valid = False
            if not valid:
                raise ValueError("write a URL, such as http://localhost:9093")
        return urls
