"""`stream-gnm replay`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stream_gnm.cli import options
from stream_gnm.cli.file_options import with_file_flags


@with_file_flags
def replay(
    file: Annotated[Path, Argument(metavar="FILE", help="The readings.")],
    topic: Annotated[str, Option(metavar="T", help="Where to publish; created if missing.")],
    bootstrap: options.Bootstrap = None,
    speed: Annotated[
        float | None,
        Option(metavar="X", min=1e-3, help="Times the file's own pace. All at once by default."),
    ] = None,
    partitions: Annotated[
        int | None, Option(metavar="N", help="Of the topic, if it is created (6).")
    ] = None,
    config: options.Config = None,
    timezone: options.Timezone = None,
    **file_flags: Any,
) -> None:
    """Publish a file as a feed of JSON readings, in time order and keyed by series."""
    from stream_gnm.cli.config import load_settings
    from stream_gnm.files import read_readings
    from stream_gnm.kafka.port import connect
    from stream_gnm.kafka.replay import replay as publish

    settings = load_settings(
        config, bootstrap=bootstrap, partitions=partitions, timezone=timezone, **file_flags
    )
    with closing(connect(settings)) as cluster:
        publish(cluster, topic, settings.partitions, read_readings([file], settings), speed)
