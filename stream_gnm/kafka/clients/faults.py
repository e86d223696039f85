"""Both clients' errors in the same words, by the codes of Kafka's protocol."""

import re

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.protocols import BrokerError, OffsetOutOfRange, TopicRefused
from stream_gnm.kafka.settings import KafkaSettings

TOPIC_ALREADY_EXISTS = 36
UNKNOWN_TOPIC = 3
UNSTABLE_OFFSET_COMMIT = 88
OFFSET_OUT_OF_RANGE = 1
MESSAGE_TOO_LARGE = 10
TOPIC_DENIED = 29
SASL_FAILED = 58
# Invalid partitions, replication, settings or request, and a violated policy.
_TOPIC_REFUSED = {37, 38, 40, 42, 44}

_CERTIFICATE_ALERT = re.compile(r"alert (bad certificate|certificate \w+|unknown ca)")
_ACLS = "grant the rights listed under ACLs in docs/security.md"
_TOO_LARGE = "a record is too large; raise max.message.bytes on the topic, or lower the horizon"
_NEEDS_A_PERSON = {
    MESSAGE_TOO_LARGE: _TOO_LARGE,
    17: "the topic's name is not valid",
    18: _TOO_LARGE,
    23: "another program uses this group; choose a --group of its own",
    26: "the broker refuses the session timeout; set session.timeout.ms under [client]",
    TOPIC_DENIED: f"access to the topic is denied; {_ACLS}",
    30: f"access to the group is denied; {_ACLS}",
    31: f"access to the cluster is denied; {_ACLS}",
    33: "the broker does not offer this sasl_mechanism",
    50: "the broker refuses the timeout; set transaction.timeout.ms under [client]",
    53: f"access to the transactional id is denied; {_ACLS}",
    SASL_FAILED: "the broker refused the user name or password, or the token",
    87: "the broker refused a record; a compacted topic needs keys",
}


def fault(code: int | None, doing: str, detail: str) -> Exception:
    """The error to raise when a client fails at `doing`."""
    if code in _NEEDS_A_PERSON:
        return UserError(f"cannot {doing}: {_NEEDS_A_PERSON[code]}")
    kind = OffsetOutOfRange if code == OFFSET_OUT_OF_RANGE else BrokerError
    return kind(f"Cannot {doing}: {detail}")


def creation_fault(code: int, name: str, reason: str) -> Exception:
    if code in _TOPIC_REFUSED:
        return TopicRefused(name, reason)
    return fault(code, f"create {name}", reason)


def credentials(settings: KafkaSettings) -> str:
    return "token" if settings.login_mechanism == "OAUTHBEARER" else "user name or password"


def refusal(settings: KafkaSettings, complaint: str) -> UserError | None:
    """What a client's complaint about a connection means, if trying again would not help."""
    text, at = complaint.lower(), f"Kafka at {settings.bootstrap}"
    if "certificate verify failed" in text:
        return UserError(
            f"the certificate of {at} is not trusted, or is for another host name; "
            "give its authority's certificate as tls_ca, and use the name that it was issued for"
        )
    if _CERTIFICATE_ALERT.search(text):
        if settings.tls_cert:
            return UserError(
                f"{at} does not trust the client certificate in {settings.tls_cert}; it must be in "
                "date, and from an authority in the broker's truststore"
            )
        return UserError(f"{at} needs a client certificate; give tls_cert and tls_key")
    if "mechanism" in text and any(word in text for word in ("unsupported", "not support")):
        return UserError(f"{at} does not offer SASL {settings.login_mechanism}; set sasl_mechanism")
    if "authentication" in text and any(word in text for word in ("invalid", "saslauth")):
        return UserError(f"{at} refused the {credentials(settings)}")
    return None


def unreachable(settings: KafkaSettings) -> UserError:
    return UserError(
        f"cannot reach Kafka at {settings.bootstrap}; check --bootstrap, that the broker is "
        f"running, and that it expects {settings.security_protocol} there"
    )
