"""Write the pages that come from the models: `python -m docs.generate`."""

import json
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from stream_gnm.cli.config import LogSettings
from stream_gnm.core.durations import format_duration
from stream_gnm.engine.settings import EngineSettings
from stream_gnm.files.settings import FileSettings
from stream_gnm.formats.messages import AlertMessage, ForecastMessage, json_schema
from stream_gnm.formats.settings import FormatSettings
from stream_gnm.kafka.settings import KafkaSettings
from stream_gnm.web.settings import WebSettings

SECTIONS: dict[str, type[BaseModel]] = {
    "Forecasting": EngineSettings,
    "Messages": FormatSettings,
    "Kafka": KafkaSettings,
    "Files": FileSettings,
    "HTTP": WebSettings,
    "Logs": LogSettings,
}

INTRODUCTION = """\
# Settings

<!-- Generated from the settings' models by `make docs`. -->

To forecast 30 steps ahead with two intervals, save this as `stream-gnm.toml`, and give any command
`--config stream-gnm.toml`:

```toml
horizon = 30
levels = [80, 95]
```

One set of keys serves every command, and each command reads those that concern it. Flags override
variables, which override the file.

| Source | A value | A list | A key in a table |
|---|---|---|---|
| Flag, where `--help` lists one | `--horizon 30` | `--levels 80,95` | |
| Variable | `STREAM_GNM_HORIZON=30` | `STREAM_GNM_LEVELS=80,95`, or JSON | `STREAM_GNM_JSON__VALUE=temp` |
| File, named by `--config` or `STREAM_GNM_CONFIG` | `horizon = 30` | `levels = [80, 95]` | `value = "temp"` under `[json]` |

An unknown key is refused, with the nearest known one. So is a variable that nearly names a setting.
In the file, plain keys must come before the first table. [configs/](../configs) has commented
examples.
"""  # noqa: E501


def pages() -> dict[Path, str]:
    """The text of each generated file."""
    folder = Path(__file__).parent
    sections = [
        text for title, model in SECTIONS.items() for text in _section(f"## {title}", model)
    ]
    schemas = {"forecast": ForecastMessage, "alert": AlertMessage}
    return {folder / "settings.md": "\n".join([INTRODUCTION, *sections])} | {
        folder / "schemas" / f"{name}.json": json.dumps(json_schema(message), indent=2) + "\n"
        for name, message in schemas.items()
    }


def _section(heading: str, model: type[BaseModel]) -> Iterator[str]:
    rows, tables = [], []
    for name, field in model.model_fields.items():
        key = field.alias or name
        if table := _table_of(field.annotation):
            title = f"[{key}]" if table is field.annotation else f"[[{key}]]"
            tables += _section(f"### `{title}`\n\n{field.description}", table)
        else:
            meaning = " ".join((field.description or "").split()).replace("|", "\\|")
            rows.append(f"| `{key}` | {_default(field)} | {meaning} |\n")
    yield f"{heading}\n\n| Key | Default | Meaning |\n|---|---|---|\n{''.join(rows)}"
    yield from tables


def _table_of(annotation: Any) -> type[BaseModel] | None:
    kinds = (annotation, *get_args(annotation))
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), None)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True, validated_data={})
    if value in (None, (), {}):
        return ""
    return f"`{json.dumps(format_duration(value) if isinstance(value, timedelta) else value)}`"


if __name__ == "__main__":
    for path, text in pages().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
