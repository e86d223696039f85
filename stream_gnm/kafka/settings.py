"""How to reach Kafka, what to read and where to write."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, FilePath, SecretStr, field_validator, model_validator

from stream_gnm.core.credentials import is_http_url, read_secret
from stream_gnm.core.durations import Duration, parse_duration
from stream_gnm.core.errors import UserError
from stream_gnm.core.settings import StrictModel
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.formats.settings import FormatSettings

# Client settings that the guarantees rest on, spelled with dots.
_RESERVED = {
    "acks",
    "auto.offset.reset",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.protocol",
    "isolation.level",
    "partition.assignment.strategy",
    "transactional.id",
}
_TOKEN_SOURCES = ("oauth_token_url", "oauth_token_file", "oauth_provider", "aws_region")


def _legal_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError(f"{name!r} may hold only letters, digits, '.', '_' and '-', up to 249")
    return name


Start = Literal["oldest", "latest"] | datetime
Name = Annotated[str, AfterValidator(_legal_name)]


class KafkaSettings(StrictModel):
    """The brokers, the topics and the group."""

    bootstrap: str | None = None
    """The brokers, as `host:port`, with commas between."""
    input: tuple[Name, ...] = ()
    """The topics of readings."""
    input_pattern: re.Pattern[str] | None = None
    """A regular expression for whole names of input topics, those made later too."""
    output: Name | None = None
    """The topic of forecasts."""
    alerts_topic: Name | None = None
    """The topic of alerts; `<output>.alerts` by default."""
    dead_letter_topic: Name | None = None
    """The topic of unreadable records; `<output>.dead-letters` by default."""
    group: Name | None = None
    """The consumer group. Workers in one group share the series, and its topics hold the models."""
    start: Start = "oldest"
    """Where a new group starts: `oldest`, `latest` or a time, in UTC unless it has an offset."""
    aligned: bool = False
    """Skip the router. Only for one input topic that keeps each series in one partition."""
    partitions: int = Field(6, ge=1, le=1000)
    """Partitions of the topics that a new group creates, and so the most workers it can use."""
    publish_every: Annotated[int, Field(ge=1)] | timedelta = 1
    """Publish one forecast of a series in this many steps, or in a duration such as `5m`."""
    compression: Literal["zstd", "lz4", "snappy", "gzip", "none"] = "zstd"
    """The codec of all that is written."""
    commit_interval: Duration = Field(timedelta(milliseconds=50), le=timedelta(seconds=5))
    """The least time between transactions while there is no backlog."""
    checkpoint_interval: Duration = timedelta(hours=1)
    """The longest that a series stays unsaved. Busy series are saved sooner."""
    accept_loss: bool = False
    """Go on past expired input and corrupt checkpoints, rather than stop."""
    kafka_client: Literal["kafka-python", "confluent"] = "kafka-python"
    """The client library. `confluent` is faster and needs the `fast` extra."""
    tls: bool | None = None
    """Whether to use TLS; on by default when SASL or a `tls_` file is set."""
    tls_ca: FilePath | None = None
    """PEM certificates to trust in place of the system's."""
    tls_cert: FilePath | None = None
    """The client's PEM certificate, for mutual TLS."""
    tls_key: FilePath | None = None
    """The client's PEM key."""
    tls_key_password: SecretStr | None = None
    """The password of that key."""
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = "PLAIN"
    """How to log in. It is `OAUTHBEARER` by itself when a source of tokens is set."""
    sasl_username: str | None = None
    """Turns SASL on."""
    sasl_password: SecretStr | None = None
    """Best given as `STREAM_GNM_SASL_PASSWORD`."""
    sasl_password_file: FilePath | None = None
    """A file that holds the password."""
    oauth_token_url: str | None = None
    """Log in with tokens from this OIDC token endpoint, by client credentials."""
    oauth_client_id: str | None = None
    """The client that asks for them."""
    oauth_client_secret: SecretStr | None = None
    """Best given as `STREAM_GNM_OAUTH_CLIENT_SECRET`."""
    oauth_client_secret_file: FilePath | None = None
    """A file that holds the client's secret."""
    oauth_scope: str | None = None
    """The scopes to ask for, with spaces between."""
    oauth_ca: FilePath | None = None
    """PEM certificates to trust for `oauth_token_url`, in place of the system's."""
    oauth_token_file: FilePath | None = None
    """Log in with the token in this file, which something else keeps fresh."""
    oauth_provider: str | None = None
    """Log in with tokens from this Python function, written `module:function`."""
    oauth_extensions: dict[str, str] = Field(default_factory=dict)
    """SASL extensions sent with the token, such as Confluent Cloud's `logicalCluster`."""
    aws_region: str | None = None
    """Log in to Amazon MSK in this region by IAM. It needs the `msk` extra."""
    client: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Passed to the client library under its own names, such as `"session.timeout.ms" = 20000`."""

    @field_validator("start", mode="before")
    @classmethod
    def _read_start(cls, start: Any) -> Any:
        if start in ("oldest", "latest"):
            return start
        try:
            time = datetime.fromisoformat(str(start))
        except ValueError:
            raise ValueError("give oldest, latest or a time such as 2027-01-02T10:00Z") from None
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    @field_validator("publish_every", mode="before")
    @classmethod
    def _read_publish_every(cls, every: Any) -> int | timedelta:
        every = int(every) if str(every).isdigit() else parse_duration(every)
        if not every:
            raise ValueError("must be above zero")
        return every

    @field_validator("client")
    @classmethod
    def _check_client(cls, given: dict[str, Any]) -> dict[str, Any]:
        flat = _dotted(given)
        if reserved := sorted(_RESERVED & flat.keys()):
            raise ValueError(f"{reserved[0]} cannot be changed: exactly-once depends on it")
        return flat

    @field_validator("oauth_token_url")
    @classmethod
    def _check_token_url(cls, url: str | None) -> str | None:
        if url and not is_http_url(url):
            raise ValueError("write a URL, such as https://login.example.com/oauth2/token")
        return url

    @field_validator("oauth_extensions")
    @classmethod
    def _check_extensions(cls, given: dict[str, str]) -> dict[str, str]:
        for name, value in given.items():  # RFC 7628, 3.1
            if name == "auth" or not re.fullmatch("[A-Za-z]+", name):
                raise ValueError(f"{name!r} cannot name an extension; use letters only, not auth")
            if not re.fullmatch("[ -~]+", value):
                raise ValueError(f"{name} needs a value in printable ASCII")
        return given

    @model_validator(mode="after")
    def _check_one_login(self) -> Self:
        logins = [name for name in ("sasl_username", *_TOKEN_SOURCES) if getattr(self, name)]
        if len(logins) > 1:
            raise ValueError(f"{logins[0]} and {logins[1]} are two ways to log in; keep one")
        if self.sasl_mechanism == "OAUTHBEARER" and logins in ([], ["sasl_username"]):
            raise ValueError(f"OAUTHBEARER needs one of {', '.join(_TOKEN_SOURCES)}")
        secret = self.oauth_client_secret or self.oauth_client_secret_file
        if len({bool(self.oauth_token_url), bool(self.oauth_client_id), bool(secret)}) > 1:
            raise ValueError(
                "OIDC needs oauth_token_url, oauth_client_id, and oauth_client_secret or "
                "oauth_client_secret_file"
            )
        return self

    @model_validator(mode="after")
    def _check_kafka_settings_agree(self) -> Self:
        if self.aligned and (self.input_pattern or len(self.input) > 1):
            raise ValueError("aligned takes one input topic; leave it off to read several")
        if bool(self.sasl_username) != bool(self.sasl_password or self.sasl_password_file):
            raise ValueError("SASL needs sasl_username, and sasl_password or sasl_password_file")
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        return self

    def require(self, name: str) -> str:
        """A setting that has no default, and that the command cannot do without."""
        if not (value := getattr(self, name)):
            raise UserError(f"--{name} is needed, or `{name}` in the config file")
        return value

    @property
    def login_mechanism(self) -> str | None:
        """The SASL mechanism in use, if any."""
        if any(getattr(self, source) for source in _TOKEN_SOURCES):
            return "OAUTHBEARER"
        return self.sasl_mechanism if self.sasl_username else None

    @property
    def security_protocol(self) -> str:
        implied = bool(self.login_mechanism or self.tls_ca or self.tls_cert)
        transport = "SSL" if (implied if self.tls is None else self.tls) else "PLAINTEXT"
        return f"SASL_{transport}" if self.login_mechanism else transport

    def read_sasl_password(self) -> str | None:
        return _secret(self.sasl_password, self.sasl_password_file)

    def read_oauth_client_secret(self) -> str | None:
        return _secret(self.oauth_client_secret, self.oauth_client_secret_file)


class WorkerSettings(EngineSettings, KafkaSettings, FormatSettings):
    """All that a worker is told."""


def _dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """One spelling of a client's keys: TOML makes tables of dotted keys without quotes."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        name = prefix + key.replace("_", ".")
        flat |= _dotted(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _secret(given: SecretStr | None, file: Path | None) -> str | None:
    if file:
        return read_secret(file)
    return given.get_secret_value() if given else None
