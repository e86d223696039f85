"""How to reach Kafka, what to read and where to write."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, FilePath, SecretStr, field_validator, model_validator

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
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    """How to log in."""
    sasl_username: str | None = None
    """Turns SASL on."""
    sasl_password: SecretStr | None = None
    """Best given as `STREAM_GNM_SASL_PASSWORD`."""
    sasl_password_file: FilePath | None = None
    """A file that holds the password."""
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
    def security_protocol(self) -> str:
        implied = bool(self.sasl_username or self.tls_ca or self.tls_cert)
        transport = "SSL" if (implied if self.tls is None else self.tls) else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl_username else transport

    def read_sasl_password(self) -> str | None:
        if self.sasl_password_file:
            return _read_secret(self.sasl_password_file)
        return self.sasl_password.get_secret_value() if self.sasl_password else None


class WorkerSettings(EngineSettings, KafkaSettings, FormatSettings):
    """All that a worker is told."""


def _dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """One spelling of a client's keys: TOML makes tables of dotted keys without quotes."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        name = prefix + key.replace("_", ".")
        flat |= _dotted(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


def _read_secret(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {path} as text: {type(error).__name__}") from None
