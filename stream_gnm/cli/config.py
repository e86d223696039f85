"""All settings in one model: flags over STREAM_GNM_* variables over the file."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource

from stream_gnm.cli.logs import configure_logs
from stream_gnm.core.errors import UserError
from stream_gnm.core.settings import StrictModel
from stream_gnm.files.settings import FileSettings
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.web.settings import WebSettings

PREFIX = "STREAM_GNM_"
_NESTING = "__"  # in a variable, between a table and its key
_SET_BY_KUBERNETES = re.compile(r"_(SERVICE_HOST|PORT)(_|$)")  # for a service named stream-gnm


class LogSettings(StrictModel):
    """What goes to stderr."""

    log_format: Literal["text", "json"] = "text"
    """`json` writes each log record as one JSON object."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe records that are logged."""


class Settings(WorkerSettings, FileSettings, WebSettings, LogSettings):
    """Every setting of every command, so that one file serves them all."""


_KEYS = {name: field.alias or name for name, field in Settings.model_fields.items()}


def load_settings(config: Path | None, **flags: Any) -> Settings:
    """The settings of a command, with logging set up to match. A flag of None was not given."""
    settings = read_settings(config, **flags)
    configure_logs(settings.log_format, settings.log_level)
    return settings


def read_settings(config: Path | None, **flags: Any) -> Settings:
    """Merge the three sources, and word any fault as one line that shows no value."""
    file = config or os.environ.get(f"{PREFIX}CONFIG")
    merged = _read_file(Path(file)) if file else {}
    origins = {key: f"{file}: {key}" for key in merged}
    variables = dict(_variables())
    for key, value in _TextSource(variables, _as_variable).read().items():
        is_whole, table = key in variables, merged.get(key)
        merged[key] = value if is_whole or not isinstance(table, dict) else table | value
        origins[key] = _as_variable(key) if is_whole else key
    flags = {key: value for key, value in flags.items() if value is not None and value != []}
    texts = {key: value for key, value in flags.items() if isinstance(value, str)}
    merged |= flags | _TextSource(texts, _as_flag).read()
    origins |= {key: _as_flag(key) for key in flags}
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        raise UserError(_describe(error, origins)) from None


def _as_variable(key: str) -> str:
    return PREFIX + key.upper()


def _as_flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _describe(error: ValidationError, origins: dict[str, str]) -> str:
    fault = error.errors(include_input=False)[0]
    message = fault["msg"].removeprefix("Value error, ")
    if not fault["loc"]:
        return message
    key, *inner = fault["loc"]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in inner)
    return f"{origins.get(str(key), key)}{place}: {message}"


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None


def _variables() -> Iterator[tuple[str, str]]:
    """Each variable that names a setting, in lower case and without its prefix, and its text."""
    known = [*_KEYS.values(), "config"]
    for variable, text in sorted(os.environ.items()):
        if not variable.startswith(PREFIX) or not text or variable == f"{PREFIX}CONFIG":
            continue
        name = variable.removeprefix(PREFIX).lower()
        if (key := name.partition(_NESTING)[0]) in known:
            yield name, text
        elif _SET_BY_KUBERNETES.search(variable):
            continue
        elif near := get_close_matches(key, known, n=1, cutoff=0.75):
            raise UserError(f"unknown variable {variable}; did you mean {_as_variable(near[0])}?")


class _NotJson(Exception):
    """No ValueError, which pydantic-settings would reword or swallow."""


class _TextSource(EnvSettingsSource):
    """Settings typed as text, in which a list is `a,b` or JSON, and a table is JSON."""

    def __init__(self, texts: dict[str, str], origin_of: Callable[[str], str]) -> None:
        # Settings is no BaseSettings, so that one built in code never reads the environment.
        super().__init__(cast(type[BaseSettings], Settings), env_nested_delimiter=_NESTING)
        self.env_vars, self._origin_of = texts, origin_of

    def read(self) -> dict[str, Any]:
        try:
            values = self()
        except _NotJson as error:
            key, text = error.args  # the last key alone, if the setting is in a table
            suspects = (name for name in self.env_vars if self.env_vars[name] == text)
            origin = self._origin_of(max(suspects, key=lambda name: name.endswith(key)))
            raise UserError(f"{origin} starts like JSON but is not valid JSON") from None
        # A key that the library passed over, as in HORIZON__A, is left for validation to refuse.
        given: dict[str, Any] = {name.partition(_NESTING)[0]: {} for name in self.env_vars}
        return given | {_KEYS.get(name, name): value for name, value in values.items()}

    def decode_complex_value(self, field_name: str, field: FieldInfo | None, value: Any) -> Any:
        if field is None:  # a free key, such as a client's property
            return value
        if not value.startswith(("[", "{")):
            return [item.strip() for item in value.split(",")]
        try:
            return json.loads(value)
        except ValueError:
            raise _NotJson(_KEYS.get(field_name, field_name), value) from None
