"""Where HTTP is served, and what `serve` keeps and forwards."""

from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import Field, FilePath, SecretStr, field_validator

from stream_gnm.core.credentials import bearer_token, is_http_url, read_secret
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
    alertmanager_ca: FilePath | None = None
    """PEM certificates to trust for Alertmanager, in place of the system's."""
    alertmanager_token: SecretStr | None = None
    """A bearer token for Alertmanager, best given as `STREAM_GNM_ALERTMANAGER_TOKEN`."""
    alertmanager_token_file: FilePath | None = None
    """A file that holds that token. It is read for each post, so it may be replaced."""
    alert_max_age: Duration = timedelta(minutes=15)
    """An alert older than this, and three steps, is held back until its series is live."""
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
        if not all(is_http_url(url.get_secret_value()) for url in urls):
            raise ValueError("write a URL, such as http://localhost:9093")
        return urls

    @field_validator("dashboard_url")
    @classmethod
    def _complete_dashboard_url(cls, text: str | None) -> str | None:
        """As a browser would, since Alertmanager refuses an alert whose link is not a URL."""
        if not text:
            return None
        from yarl import URL

        url = text.strip() if "://" in text else f"http://{text.strip()}"
        if not is_http_url(url) or " " in urlsplit(url).netloc:
            raise ValueError("write a URL, such as https://forecasts.example.com")
        return str(URL(url).with_fragment(None))

    def read_alertmanager_token(self) -> str | None:
        if path := self.alertmanager_token_file:
            return bearer_token(read_secret(path), path)
        if token := self.alertmanager_token:
            return bearer_token(token.get_secret_value(), "alertmanager_token")
        return None
