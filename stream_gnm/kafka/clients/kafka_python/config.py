"""Settings and errors in kafka-python's terms."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaConfigurationError, KafkaError
from kafka.net.sasl.oauth import AbstractTokenProvider

from stream_gnm.core.errors import UserError
from stream_gnm.core.settings import did_you_mean
from stream_gnm.kafka.clients.faults import fault
from stream_gnm.kafka.clients.kafka_python import internals
from stream_gnm.kafka.clients.tls import tls_context
from stream_gnm.kafka.clients.tokens import Tokens, tokens_for
from stream_gnm.kafka.protocols import REQUEST_SECONDS
from stream_gnm.kafka.settings import KafkaSettings

REQUEST_MS = int(REQUEST_SECONDS * 1000)

log = logging.getLogger(__name__)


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


class _TokenProvider(AbstractTokenProvider):
    def __init__(self, tokens: Tokens, extensions: dict[str, str]) -> None:
        self._tokens, self._extensions = tokens, extensions

    def token(self) -> str:
        return self._tokens.current().value

    def extensions(self) -> dict[str, str]:
        return self._extensions


class Configuration:
    def __init__(self, settings: KafkaSettings) -> None:
        self._given = {key.replace(".", "_"): value for key, value in settings.client.items()}
        clients = (KafkaAdminClient, KafkaConsumer, KafkaProducer)
        known = sorted({key for client in clients for key in client.DEFAULT_CONFIG})
        for key in self._given.keys() - known:
            raise UserError(f"kafka-python has no setting {key!r}{did_you_mean(key, known)}")
        self._common: dict[str, Any] = {
            "bootstrap_servers": [
                host.strip() for host in settings.require("bootstrap").split(",")
            ],
            "client_id": "stream-gnm",
            "security_protocol": settings.security_protocol,
            "ssl_context": tls_context(settings),
            "sasl_mechanism": settings.login_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.read_sasl_password(),
            "request_timeout_ms": REQUEST_MS,
            "bootstrap_timeout_ms": REQUEST_MS // 2,
            "reconnect_backoff_max_ms": 1000,
            "retry_backoff_ms": 20,
            "metrics_enabled": False,
        }
        if tokens := tokens_for(settings):
            provider = _TokenProvider(tokens, settings.oauth_extensions)
            self._common["sasl_oauth_token_provider"] = provider
        if any(key.startswith("ssl_") for key in self._given):
            raise UserError("give TLS files as tls_ca, tls_cert and tls_key, not under [client]")

    def make(self, client: Any, **own: Any) -> Any:
        config = self._common | own | self._given
        try:
            with translated("connect to Kafka"):
                made = client(**{key: config[key] for key in config.keys() & client.DEFAULT_CONFIG})
        except UserError:
            raise
        except (ValueError, TypeError) as error:
            raise UserError(f"kafka-python refuses --bootstrap or [client]: {error}") from None
        internals.mend(made)
        return made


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
