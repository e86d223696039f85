"""Flags that several commands share. Each defaults to None, which leaves it to the settings."""

from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stream_gnm.formats import FORMATS, OUTPUT_FORMATS

Config = Annotated[Path | None, Option(metavar="F.toml", help="A file of settings.")]
Horizon = Annotated[
    str | None,
    Option(metavar="N", help="Steps ahead (20 by default), or a duration such as 4h with --step."),
]
Step = Annotated[
    str | None,
    Option(metavar="DURATION", help="The step, such as 60s. Inferred for each series by default."),
]
Levels = Annotated[
    str | None, Option(metavar="80,95", help="Coverage of each interval, in percent (90).")
]
Cells = Annotated[str | None, Option(metavar="A,B", help="The cells; all but game by default.")]
Gate = Annotated[str | None, Option(metavar="adaptive|paper", help="How cells are weighted.")]
Aggregate = Annotated[
    str | None,
    Option(
        metavar="mean|sum|last|max|min|rate",
        help="How readings faster than the step are combined; rate is for counters.",
    ),
]
Kind = Annotated[
    str | None,
    Option(metavar="K", help="gauge, counter, meter, count, angle or state; inferred by default."),
]
Timezone = Annotated[
    str | None,
    Option(metavar="ZONE", help="Local time, such as Europe/Berlin, for seasons and bare times."),
]
Format = Annotated[
    str | None, Option(metavar="F", help=f"Of the input: {', '.join(FORMATS)} (json).")
]
OutputFormat = Annotated[
    str | None, Option(metavar="F", help=f"Of the forecasts: {', '.join(OUTPUT_FORMATS)} (json).")
]
Include = Annotated[
    list[str] | None, Option(metavar="PATTERN", help="Take only such series. May be repeated.")
]
Exclude = Annotated[
    list[str] | None, Option(metavar="PATTERN", help="Leave out such series. May be repeated.")
]
SchemaRegistry = Annotated[
    str | None, Option(metavar="URL", help="The Confluent schema registry, for avro.")
]
Bootstrap = Annotated[str | None, Option(metavar="HOST:PORT", help="The Kafka brokers.")]
Group = Annotated[str | None, Option(metavar="G", help="The workers' consumer group.")]
Http = Annotated[str | None, Option(metavar="HOST:PORT", help="Where to listen for HTTP.")]
LogFormat = Annotated[str | None, Option(metavar="text|json", help="Of the logs on stderr.")]
Partitions = Annotated[
    int | None, Option(metavar="N", help="Of a new group's topics: its most workers (6).")
]
AlertsFile = Annotated[
    Path | None, Option(metavar="FILE", help="Append alerts here, not to stderr.")
]

MODEL = {
    "horizon": Horizon,
    "step": Step,
    "aggregate": Aggregate,
    "kind": Kind,
    "levels": Levels,
    "cells": Cells,
    "gate": Gate,
    "timezone": Timezone,
}
STREAM = {
    "format": Format,
    "output_format": OutputFormat,
    **MODEL,
    "include": Include,
    "exclude": Exclude,
    "schema_registry": SchemaRegistry,
}

OWN = object()  # stands for a parameter that the command declares itself

Command = Callable[..., None]


def with_flags(**flags: Any) -> Callable[[Command], Command]:
    """Give a command flags for settings, which reach it as its `**flags`.

    `--help` lists them in this order, after those of its own parameters that are not placed
    among them with `OWN`.
    """

    def add_to(command: Command) -> Command:
        own = {
            name: parameter.replace(kind=Parameter.KEYWORD_ONLY)
            for name, parameter in signature(command).parameters.items()
            if parameter.kind != Parameter.VAR_KEYWORD
        }
        parameters = [parameter for name, parameter in own.items() if name not in flags]
        parameters += [
            own[name]
            if annotation is OWN
            else Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in flags.items()
        ]
        command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return add_to


def with_topics_joined(flags: dict[str, Any]) -> dict[str, Any]:
    """`--input` may be repeated, and each may hold several topics, as in `a,b`."""
    return flags | {"input": ",".join(flags["input"] or ()) or None}
