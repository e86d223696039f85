"""`stream-gnm pipe`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from stream_gnm.cli import options
from stream_gnm.core.errors import UserError


def pipe(
    config: options.Config = None,
    format: options.Format = None,
    output_format: options.OutputFormat = None,
    horizon: options.Horizon = None,
    step: options.Step = None,
    aggregate: options.Aggregate = None,
    levels: options.Levels = None,
    cells: options.Cells = None,
    gate: options.Gate = None,
    timezone: options.Timezone = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    schema_registry: options.SchemaRegistry = None,
    alerts_file: Annotated[
        Path | None, Option(metavar="FILE", help="Append alerts here, not to stderr.")
    ] = None,
    stamp: Annotated[
        bool, Option("--stamp", help="Give a message with no timestamp the time it arrives.")
    ] = False,
    log_format: options.LogFormat = None,
) -> None:
    """Forecast the messages on stdin, a line each.

    Forecasts alone go to stdout. Alerts, and lines that cannot be read, go to stderr.
    """
    from stream_gnm.cli.config import load_settings
    from stream_gnm.cli.piping import Pipe

    settings = load_settings(
        config,
        format=format,
        output_format=output_format,
        horizon=horizon,
        step=step,
        aggregate=aggregate,
        levels=levels,
        cells=cells,
        gate=gate,
        timezone=timezone,
        include=include,
        exclude=exclude,
        schema_registry=schema_registry,
        log_format=log_format,
    )
    try:
        with (
            open(0, "rb", closefd=False) as source,
            open(1, "wb", closefd=False) as forecasts,
            alerts_file.open("ab") if alerts_file else open(2, "wb", closefd=False) as alerts,
        ):
            Pipe(settings, forecasts, alerts, stamp).run(source)
    except BrokenPipeError:
        pass  # the reader has had enough
    except OSError as error:
        raise UserError(f"{error.filename or 'pipe'}: {error.strerror}") from None
