"""`stream-gnm run`"""

from typing import Annotated, Any

from typer import Option

from stream_gnm.cli import options
from stream_gnm.cli.options import with_flags


@with_flags(
    bootstrap=options.Bootstrap,
    input=Annotated[
        list[str] | None, Option(metavar="T", help="A topic of readings. May be repeated.")
    ],
    input_pattern=Annotated[
        str | None, Option(metavar="REGEX", help="Read every such topic, those made later too.")
    ],
    output=Annotated[str | None, Option(metavar="T", help="The topic of forecasts.")],
    group=options.Group,
    http=options.Http,
    config=options.Config,
    start=Annotated[
        str | None, Option(metavar="oldest|latest|TIME", help="Where a new group starts (oldest).")
    ],
    **options.STREAM,
    publish_every=Annotated[
        str | None, Option(metavar="N", help="One forecast in N steps, or in a duration like 5m.")
    ],
    partitions=options.Partitions,
    aligned=Annotated[
        bool | None, Option("--aligned", help="Skip the router: each series has one partition.")
    ],
    accept_loss=Annotated[
        bool | None, Option("--accept-loss", help="Go on past expired input or corrupt state.")
    ],
    kafka_client=Annotated[
        str | None, Option(metavar="kafka-python|confluent", help="The client library.")
    ],
    log_format=options.LogFormat,
)
def run(**flags: Any) -> None:
    """Forecast Kafka topics, exactly once.

    Start more with the same --group to share the series. SIGTERM stops one cleanly.
    """
    from stream_gnm.cli.signals import stop_on_signals

    stop = stop_on_signals()  # first, so that one during the imports is a clean stop too

    from stream_gnm.cli.config import load_settings
    from stream_gnm.kafka.worker import Worker
    from stream_gnm.web.monitor import monitor

    settings = load_settings(**options.with_topics_joined(flags))
    worker = Worker(settings)
    with monitor(worker.status, settings.http):
        worker.run(stop)
