"""Settings and errors in kafka-python's terms."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import zstandard
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaConfigurationError, KafkaError
from kafka.record import default_records

from stream_gnm.core.errors import UserError
from stream_gnm.core.settings import did_you_mean
from stream_gnm.kafka.clients.faults import fault
from stream_gnm.kafka.protocols import REQUEST_SECONDS
from stream_gnm.kafka.settings import KafkaSettings

REQUEST_MS = int(REQUEST_SECONDS * 1000)

log = logging.getLogger(__name__)

# The client has no setting for the level. On forecasts, 1 is both smaller and faster than its 3.
default_records.zstd_encode = partial(zstandard.compress, level=1)


class Complaints(logging.Handler):
    """Takes the client's log, which is the only place where it says why it cannot connect."""

    def __init__(self) -> None:
        super().__init__()
        self.recent: list[str] = []
        logger = logging.getLogger("kafka")
        logger.setLevel(logging.WARNING)  # below that, it logs its settings with the password
        logger.propagate = False
        logger.handlers = [self]

    def emit(self, record: logging.LogRecord) -> None:
        self.recent = [*self.recent[-19:], record.getMessage()]
        log.debug("kafka-python: %s", self.recent[-1])


class Configuration:
    def __init__(self, settings: KafkaSettings) -> None:
        self._given = {key.replace(".", "_"): value for key, value in settings.client.items()}
        clients = (KafkaAdminClient, KafkaConsumer, KafkaProducer)
        known = sorted({key for client in clients for key in client.DEFAULT_CONFIG})
        for key in self._given.keys() - known:
            raise UserError(f"kafka-python has no setting {key!r}{did_you_mean(key, known)}")
        self._common = {
            "bootstrap_servers": [
                host.strip() for host in settings.require("bootstrap").split(",")
            ],
            "client_id": "stream-gnm",
            "security_protocol": settings.security_protocol,
            "ssl_context": _tls(settings) if settings.security_protocol.endswith("SSL") else None,
            "sasl_mechanism": settings.sasl_mechanism if settings.sasl_username else None,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.read_sasl_password(),
            "request_timeout_ms": REQUEST_MS,
            "bootstrap_timeout_ms": REQUEST_MS // 2,
            "reconnect_backoff_max_ms": 1000,
            "retry_backoff_ms": 20,
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
        }
        if any(key.startswith("ssl_") for key in self._given):
            raise UserError("give TLS files as tls_ca, tls_cert and tls_key, not under [client]")

    def make(self, client: Any, **own: Any) -> Any:
        config = self._common | own | self._given
        try:
            with translated("connect to Kafka"):
                return client(**{key: config[key] for key in config.keys() & client.DEFAULT_CONFIG})
        except UserError:
            raise
        except (ValueError, TypeError) as error:
            raise UserError(f"kafka-python refuses --bootstrap or [client]: {error}") from None


def _tls(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
        if settings.tls_cert:
            secret = settings.tls_key_password
            password = secret.get_secret_value() if secret else ""  # None would prompt
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password)
    except OSError as error:
        raise UserError(f"cannot load tls_ca, tls_cert or tls_key as PEM: {error}") from None
    return context


@contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaConfigurationError as error:
        raise UserError(f"kafka-python refuses its settings: {error}") from None
    except KafkaError as error:
        cause = next((inner for inner in error.args if isinstance(inner, KafkaError)), error)
        raise fault(getattr(cause, "errno", None), doing, str(error)) from None
    except OSError as error:
        raise fault(None, doing, str(error)) from None
