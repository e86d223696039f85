"""The commands, and how the program ends."""

import gc
import os
import signal
import sys
import threading
from importlib import import_module
from typing import Annotated, Any

import typer

from stream_gnm.cli.logs import report_failure
from stream_gnm.core.errors import UserError

# Each is the function of that name in the module of that name.
COMMANDS = ("demo", "run", "serve", "warm", "pipe", "forecast", "backtest", "replay", "train")

app = typer.Typer(
    name="stream-gnm",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # rich would double the time that --help takes
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for _name in COMMANDS:
    app.command()(getattr(import_module(f"stream_gnm.cli.{_name}"), _name))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("stream-gnm", version("stream-gnm"))
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Rolling forecasts of thousands of series, live from Kafka or from a file.

    Flags override STREAM_GNM_* variables, which override the --config file.
    """


def _interrupt(*_: object) -> None:
    """Ctrl-C. Imports and the compiler can swallow the exception, so a timer backs it up."""
    timer = threading.Timer(2, os._exit, [130])
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt


def _report_unless_interrupt(unraisable: Any) -> None:
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)


def main() -> None:
    """Run the command named on the command line."""
    gc.set_threshold(50_000)  # imports and batches make many objects and few cycles
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _report_unless_interrupt
    try:
        app(prog_name="stream-gnm")
    except UserError as error:
        report_failure(str(error))
        sys.exit(1)
