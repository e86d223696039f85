"""Settings and errors in confluent-kafka's terms."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from stream_gnm.kafka.clients import faults
from stream_gnm.kafka.clients.tls import tls_context
from stream_gnm.kafka.clients.tokens import Tokens, tokens_for
from stream_gnm.kafka.settings import KafkaSettings

_LEAST_LOAN_SECONDS = 1.0
# The client's own codes for what Kafka's protocol has a code for.
_CODES = {
    KafkaError._AUTO_OFFSET_RESET: faults.OFFSET_OUT_OF_RANGE,
    KafkaError._AUTHENTICATION: faults.SASL_FAILED,
}


def fault_of(error: KafkaError, doing: str) -> Exception:
    return faults.fault(_CODES.get(error.code(), error.code()), doing, error.str())


@contextmanager
def translated(doing: str, ignore: int | None = None) -> Iterator[None]:
    try:
        yield
    except (KafkaException, SystemError) as raised:
        # The client sets a fatal error and goes on to its next callback, which then fails by it.
        error: BaseException | None = raised
        while isinstance(error, SystemError):
            error = error.__cause__
        if not isinstance(error, KafkaException):
            raise
        if error.args[0].code() != ignore:
            raise fault_of(error.args[0], doing) from None


def connection(settings: KafkaSettings) -> dict[str, Any]:
    tls_context(settings)  # for its plainer words on a file that cannot be loaded
    key_password = settings.tls_key_password
    config = {
        "bootstrap.servers": settings.require("bootstrap"),
        "client.id": "stream-gnm",
        "security.protocol": settings.security_protocol,
        "ssl.ca.location": settings.tls_ca,
        "ssl.certificate.location": settings.tls_cert,
        "ssl.key.location": settings.tls_key or settings.tls_cert,
        "ssl.key.password": key_password and key_password.get_secret_value(),
        "sasl.mechanism": settings.login_mechanism,
        "sasl.username": settings.sasl_username,
        "sasl.password": settings.read_sasl_password(),
        "reconnect.backoff.max.ms": 1000,
        "retry.backoff.ms": 20,
        "socket.nagle.disable": True,
        "log_level": 0,
    }
    given: dict[str, Any] = {key: str(value) for key, value in config.items() if value is not None}
    if tokens := tokens_for(settings):
        given["oauth_cb"] = partial(_lend_token, tokens, settings.oauth_extensions)
    return given


def _lend_token(
    tokens: Tokens, extensions: dict[str, str], _: str | None
) -> tuple[str, float, str, dict[str, str]]:
    """The client asks again shortly before the expiry that it is told, and refuses a past one."""
    token = tokens.current()
    return token.value, max(token.renew_at, time.time() + _LEAST_LOAN_SECONDS), "", extensions
