"""Settings of the messages that come in and go out."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator
from pydantic_core.core_schema import ValidationInfo

from stream_gnm.core.settings import StrictModel, did_you_mean
from stream_gnm.formats import FORMATS, OUTPUT_FORMATS


def _one_or_more(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


Texts = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]


class JsonSettings(StrictModel):
    """Where a `json` or `avro` message keeps its readings. A path is keys joined by dots."""

    series: str = "series"
    """The path of the series' name. Where a message has none, the record's key is the name."""
    name: str | None = None
    """A fixed name for messages that carry none; it comes before the record's key."""
    timestamp: str = "timestamp"
    """The path of the time. Where a message has none, the record's time stands in."""
    value: Texts = Field(("value",), min_length=1)
    """The path of the value, or several paths for several series; `a.*` is every number in `a`."""
    tags: Texts = ()
    """Paths of labels that tell series apart, and so join the name. One may be a whole object."""
    labels: str = "labels"
    """The path of an object of labels that are only passed on to the output."""
    readings: str | None = None
    """The path of an array of readings. What an item lacks is taken from the whole message."""


class FormatSettings(StrictModel):
    """The messages that come in and go out."""

    format: str = "json"
    """Of the input: `json`, `influx`, `telegraf`, `prometheus`, `otlp` or `avro`."""
    output_format: str = "json"
    """Of the forecasts: `json` or `influx`. Alerts are always JSON."""
    include: Texts = ()
    """Take only series whose name, with or without its labels, fits one of these globs."""
    exclude: Texts = ()
    """Leave out series whose name, with or without its labels, fits one of these globs."""
    timestamp_unit: Literal["auto", "s", "ms", "us", "ns"] = "auto"
    """Of times given as numbers. `auto` goes by their size, and is right from 1974 to 5138."""
    max_input_bytes: int = Field(4 * 2**20, ge=1, lt=2**24)
    """The size of the largest message that is read."""
    json_paths: JsonSettings = Field(default_factory=JsonSettings, alias="json")
    """Where a `json` or `avro` message keeps its readings."""
    schema_registry: str | None = None
    """The URL of the Confluent schema registry that `avro` needs."""
    schema_registry_auth: SecretStr | None = None
    """`user:password` for the schema registry."""
    schema_registry_ca: Path | None = None
    """A PEM file of the authorities that sign the registry's certificate, if not the system's."""

    @property
    def needs_headers(self) -> bool:
        """Whether the decoder reads records' headers, which may hold their schemas' ids."""
        return bool(self.schema_registry)

    @field_validator("format", "output_format")
    @classmethod
    def _check_format(cls, name: str, info: ValidationInfo) -> str:
        known = list(FORMATS if info.field_name == "format" else OUTPUT_FORMATS)
        if name not in known:
            hint = did_you_mean(name, known) or f"; the formats are {', '.join(known)}"
            raise ValueError(f"unknown format {name!r}{hint}")
        return name

    @field_validator("schema_registry")
    @classmethod
    def _check_registry(cls, url: str | None) -> str | None:
        if url and not url.startswith(("http://", "https://")):
            raise ValueError("should start with http:// or https://")
        if url and "@" in url:
            raise ValueError("put user:password in schema_registry_auth, which is never logged")
        return url

    @model_validator(mode="after")
    def _check_avro_has_registry(self) -> Self:
        if self.format == "avro" and not self.schema_registry:
            raise ValueError("format avro needs --schema-registry URL")
        return self
