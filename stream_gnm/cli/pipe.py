"""`stream-gnm pipe`"""

from typing import Annotated, Any

from typer import Option

from stream_gnm.cli import options
from stream_gnm.cli.options import OWN, with_flags
from stream_gnm.core.errors import UserError


@with_flags(
    config=options.Config,
    **options.STREAM,
    alerts_file=OWN,
    stamp=OWN,
    log_format=options.LogFormat,
)
def pipe(
    alerts_file: options.AlertsFile = None,
    stamp: Annotated[
        bool, Option("--stamp", help="Give a message with no timestamp the time it arrives.")
    ] = False,
    **flags: Any,
) -> None:
    """Forecast the messages on stdin, a line each.

    Forecasts alone go to stdout. Alerts, and lines that cannot be read, go to stderr.
    """
    from stream_gnm.cli.config import load_settings
    from stream_gnm.cli.piping import Pipe

    settings = load_settings(**flags)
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
