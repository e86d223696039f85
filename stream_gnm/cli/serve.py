"""`stream-gnm serve`."""

from typing import Annotated

from typer import Option

from stream_gnm.cli import options


def serve(
    config: options.Config = None,
    bootstrap: options.Bootstrap = None,
    topic: Annotated[
        str | None, Option(metavar="T", help="The workers' output topic; `output` by default.")
    ] = None,
    http: options.Http = None,
    alertmanager: Annotated[
        list[str] | None, Option(metavar="URL", help="Post alerts here. May be repeated.")
    ] = None,
    log_format: options.LogFormat = None,
) -> None:
    """Serve the dashboard and /forecasts, and forward alerts.

    It reads the output topics, so it sees every worker. It listens on 127.0.0.1:8470 by default.
    """
    from stream_gnm.cli.config import load_settings
    from stream_gnm.cli.signals import stop_on_signals
    from stream_gnm.core.errors import UserError
    from stream_gnm.kafka.port import connect
    from stream_gnm.kafka.topics import alerts_topic
    from stream_gnm.web.server import serve_topics

    settings = load_settings(
        config, bootstrap=bootstrap, http=http, alertmanager=alertmanager, log_format=log_format
    )
    if not (topic := topic or settings.output):
        raise UserError("--topic is needed, or `output` in the config file")
    topics = topic, alerts_topic(settings, topic)
    serve_topics(lambda: connect(settings), *topics, settings, stop_on_signals())
