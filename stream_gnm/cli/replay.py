"""`stream-gnm replay`"""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from stream_gnm.cli import options
from stream_gnm.cli.file_options import with_file_flags
from stream_gnm.cli.options import OWN, with_flags


@with_file_flags
@with_flags(
    bootstrap=options.Bootstrap,
    speed=OWN,
    partitions=Annotated[
        int | None, Option(metavar="N", help="Of the topic, if it is created (6).")
    ],
    config=options.Config,
    timezone=options.Timezone,
)
def replay(
    file: Annotated[Path, Argument(metavar="FILE", help="The readings.")],
    topic: Annotated[str, Option(metavar="T", help="Where to publish; created if missing.")],
    speed: Annotated[
        float | None,
        Option(metavar="X", min=1e-3, help="Times the file's own pace. All at once by default."),
    ] = None,
    **flags: Any,
) -> None:
    """Publish a file as a feed of JSON readings, in time order and keyed by series."""
    from stream_gnm.cli.config import load_settings
    from stream_gnm.files.dataset import read_readings
    from stream_gnm.kafka.port import connect
    from stream_gnm.kafka.replay import replay as publish

    settings = load_settings(**flags)
    with closing(connect(settings)) as cluster:
        publish(cluster, topic, settings.partitions, read_readings([file], settings), speed)
