"""All settings in one model: flags over STREAM_GNM_* variables over the file."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from stream_gnm.cli.logs import configure_logs
from stream_gnm.core.errors import UserError
from stream_gnm.core.settings import StrictModel
from stream_gnm.files.settings import FileSettings
from stream_gnm.kafka.settings import WorkerSettings
from stream_gnm.web.settings import WebSettings

PREFIX = "STREAM_GNM_"
_SET_BY_KUBERNETES = re.compile(r"_(SERVICE_HOST|PORT)(_|$)")  # for a service named stream-gnm


class LogSettings(StrictModel):
    """What goes to stderr."""

    log_format: Literal["text", "json"] = "text"
    """`json` writes each log record as one JSON object."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe records that are logged."""


class Settings(WorkerSettings, FileSettings, WebSettings, LogSettings):
    """Every setting of every command, so that one file serves them all."""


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
    for variable, path, value in _read_environment():
        _put(merged, path, value)
        origins[path[0]] = variable if len(path) == 1 else path[0]
    for key, value in flags.items():
        if value is not None and value != []:
            origins[key] = "--" + key.replace("_", "-")
            merged[key] = _from_text(value, _annotation_at([key]), origins[key])
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        raise UserError(_describe(error, origins)) from None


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


def _read_environment() -> Iterator[tuple[str, list[str], Any]]:
    """Each variable, the path of its setting (`__` opens a table) and its value."""
    known = [*_fields(Settings), "config"]
    for variable, text in sorted(os.environ.items()):
        if not variable.startswith(PREFIX) or not text or variable == f"{PREFIX}CONFIG":
            continue
        path = variable.removeprefix(PREFIX).lower().split("__")
        if path[0] in known:
            yield variable, path, _from_text(text, _annotation_at(path), variable)
        elif _SET_BY_KUBERNETES.search(variable):
            continue
        elif near := get_close_matches(path[0], known, n=1, cutoff=0.75):
            raise UserError(f"unknown variable {variable}; did you mean {PREFIX}{near[0].upper()}?")


def _put(table: dict[str, Any], path: list[str], value: Any) -> None:
    for key in path[:-1]:
        if not isinstance(table.get(key), dict):
            table[key] = {}
        table = table[key]
    table[path[-1]] = value


def _from_text(value: Any, annotation: Any, origin: str) -> Any:
    """A list may be typed as `a,b` or as JSON, and a table as JSON."""
    kinds = set(_kinds(annotation))
    is_list = bool(kinds & {tuple, list})
    if not isinstance(value, str) or not (is_list or dict in kinds or _model_in(annotation)):
        return value
    if value.startswith(("[", "{")):
        try:
            return json.loads(value)
        except ValueError:
            raise UserError(f"{origin} starts like JSON but is not valid JSON") from None
    return [item.strip() for item in value.split(",")] if is_list else value


def _kinds(annotation: Any) -> Iterator[Any]:
    """The classes that an annotation allows."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType, Annotated):
        for argument in arguments[:1] if origin is Annotated else arguments:
            yield from _kinds(argument)
    else:
        yield origin or annotation


def _model_in(annotation: Any) -> type[BaseModel] | None:
    kinds = _kinds(annotation)
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), None)


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _annotation_at(path: list[str]) -> Any:
    annotation: Any = Settings
    for key in path:
        model = _model_in(annotation)
        annotation = _fields(model).get(key) if model else None
    return annotation
