"""`stream-gnm warm`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stream_gnm.cli import options
from stream_gnm.cli.file_options import with_file_flags


@with_file_flags
def warm(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="The history.")],
    bootstrap: options.Bootstrap = None,
    group: options.Group = None,
    input: Annotated[
        list[str] | None, Option(metavar="T", help="Report the series that this topic lacks.")
    ] = None,
    format: options.Format = None,
    config: options.Config = None,
    horizon: options.Horizon = None,
    step: options.Step = None,
    aggregate: options.Aggregate = None,
    levels: options.Levels = None,
    cells: options.Cells = None,
    gate: options.Gate = None,
    timezone: options.Timezone = None,
    partitions: Annotated[
        int | None, Option(metavar="N", help="Of a new group's topics: its most workers (6).")
    ] = None,
    **file_flags: Any,
) -> None:
    """Teach a group its series' history, publishing nothing.

    Give it the same model settings as run. The group may be running or not yet started.
    """
    flags = dict(locals())
    del flags["files"], flags["file_flags"]
    flags["input"] = ",".join(input) if input else None

    from stream_gnm.cli.config import load_settings
    from stream_gnm.files import read_readings
    from stream_gnm.kafka.port import connect
    from stream_gnm.kafka.warm import warm as teach

    settings = load_settings(**flags, **file_flags)
    with closing(connect(settings)) as cluster:
        teach(cluster, settings, read_readings(files, settings))
