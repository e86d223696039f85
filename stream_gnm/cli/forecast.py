"""`stream-gnm forecast`"""

from typing import Any

from stream_gnm.cli import options
from stream_gnm.cli.file_options import File, unwind_on_sigterm, utf8_stdout, with_file_flags
from stream_gnm.cli.options import with_flags


@with_file_flags
@with_flags(config=options.Config, **options.MODEL)
def forecast(file: File, **flags: Any) -> None:
    """Forecast what follows a file, as CSV on stdout.

    The flags for a file's layout are needed only where a message asks for one.
    """
    from stream_gnm.cli.config import load_settings
    from stream_gnm.files.dataset import open_dataset

    settings = load_settings(**flags)
    unwind_on_sigterm()
    with open_dataset(file, settings) as dataset:
        from stream_gnm.backtesting.forecast import last_forecasts, write_csv

        outlooks = last_forecasts(dataset, settings)
    write_csv(outlooks, settings, utf8_stdout())
