"""`stream-gnm backtest`"""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from stream_gnm.cli import options
from stream_gnm.cli.file_options import File, unwind_on_sigterm, utf8_stdout, with_file_flags
from stream_gnm.cli.options import OWN, with_flags
from stream_gnm.core.errors import UserError


@with_file_flags
@with_flags(config=options.Config, **options.MODEL, warmup=OWN, report=OWN, alerts_file=OWN)
def backtest(
    file: File,
    warmup: Annotated[
        int, Option(metavar="N", min=0, help="Leave each series' first N steps unscored.")
    ] = 0,
    report: Annotated[
        Path | None, Option(metavar="F.html", help="Also write a page of charts.")
    ] = None,
    alerts_file: options.AlertsFile = None,
    **flags: Any,
) -> None:
    """Score the forecasts that a file's readings would have had, beside naive baselines.

    A terminal gets a summary. Redirect stdout for CSV by series, cell and horizon.
    """
    from rich.console import Console

    from stream_gnm.cli.config import load_settings
    from stream_gnm.files.dataset import open_dataset
    from stream_gnm.formats import encode_alert

    settings = load_settings(**flags)
    for target in filter(None, [report, alerts_file]):
        if target.exists() and file.exists() and target.samefile(file):
            raise UserError(f"{target} is the file to be read; write to another")
    page = None
    if report:
        from stream_gnm.engine.engine import Engine
        from stream_gnm.web.report import Report

        page = Report(file.name, Engine.from_settings(settings).future_times)
    unwind_on_sigterm()
    with ExitStack() as stack:
        try:
            log = stack.enter_context(alerts_file.open("ab")) if alerts_file else sys.stderr.buffer
        except OSError as error:
            raise UserError(f"cannot write {alerts_file}: {error.strerror}") from None
        dataset = stack.enter_context(open_dataset(file, settings))
        from stream_gnm.backtesting.backtest import score_dataset

        errors, alerts = score_dataset(dataset, settings, warmup, page.add if page else None)
        log.writelines(encode_alert(alert) + b"\n" for alert in alerts)
        log.flush()
    if not sys.stdout.isatty():
        errors.write_csv(utf8_stdout())
    Console(stderr=not sys.stdout.isatty()).print(errors.summary())
    if page and report:
        page.write(report, errors.to_frame())
