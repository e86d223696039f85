"""The TLS files, loaded in one place so that both clients word a fault alike."""

import ssl

from stream_gnm.core.credentials import trusting
from stream_gnm.core.errors import UserError
from stream_gnm.kafka.settings import KafkaSettings


def tls_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    if not settings.security_protocol.endswith("SSL"):
        return None
    context = trusting(settings.tls_ca)
    if not settings.tls_cert:
        return context
    key, encrypted = settings.tls_key or settings.tls_cert, False

    def password() -> str:
        nonlocal encrypted
        encrypted = True
        if not settings.tls_key_password:
            raise UserError(f"the key in {key} is encrypted; give tls_key_password")
        return settings.tls_key_password.get_secret_value()

    try:
        context.load_cert_chain(settings.tls_cert, key, password)
    except OSError as error:
        if getattr(error, "reason", None) in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise UserError(f"{key} is not the key of {settings.tls_cert}") from None
        if encrypted:
            raise UserError(f"tls_key_password does not open the key in {key}") from None
        raise UserError(
            f"cannot read a PEM certificate from {settings.tls_cert} and its key from {key}; "
            "check tls_cert and tls_key"
        ) from None
    return context
