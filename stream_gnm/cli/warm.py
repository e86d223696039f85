"""`stream-gnm warm`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stream_gnm.cli import options
from stream_gnm.cli.file_options import with_file_flags
from stream_gnm.cli.options import with_flags


@with_file_flags
@with_flags(
    bootstrap=options.Bootstrap,
    group=options.Group,
    input=Annotated[
        list[str] | None, Option(metavar="T", help="Report the series that this topic lacks.")
    ],
    format=options.Format,
    config=options.Config,
    **options.MODEL,
    partitions=options.Partitions,
)
def warm(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="The history.")], **flags: Any
) -> None:
    """Teach a group its series' history, publishing nothing.

    Give it the same model settings as run. The group may be running or not yet started.
    """
    from stream_gnm.cli.config import load_settings
    from stream_gnm.files.dataset import read_readings
    from stream_gnm.kafka.port import connect
    from stream_gnm.kafka.warm import warm as teach

    settings = load_settings(**options.with_topics_joined(flags))
    with closing(connect(settings)) as cluster:
        teach(cluster, settings, read_readings(files, settings))
