"""Tokens for SASL OAUTHBEARER: where they come from, and when they are renewed."""

import logging
import pkgutil
import re
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote_plus

import urllib3

from stream_gnm.core.credentials import bearer_token, read_secret, trusting
from stream_gnm.core.errors import UserError
from stream_gnm.kafka.settings import KafkaSettings

RETRY_SECONDS = 5.0
REREAD_SECONDS = 1.0  # a token file
UNKNOWN_LIFE_SECONDS = 120.0
ISSUER_SECONDS = 4.0  # short, since kafka-python sends no heartbeat meanwhile

log = logging.getLogger(__name__)


class Token(NamedTuple):
    value: str
    renew_at: float  # seconds since 1970

    @classmethod
    def lasting(cls, value: str, seconds: float) -> "Token":
        """Renewed halfway, which leaves the other half for an outage of its issuer."""
        return cls(value, time.time() + seconds / 2)

    def __repr__(self) -> str:
        return "Token(...)"


class Tokens:
    """The token that all of a cluster's connections share, from any thread."""

    def __init__(self, fetch: Callable[[], Token]) -> None:
        self._fetch, self._lock = fetch, threading.Lock()
        self._token = fetch()
        self._failing = False

    def current(self) -> Token:
        """Never raises, as it runs on the clients' own threads. The last token may still do."""
        with self._lock:
            if time.time() >= self._token.renew_at:
                try:
                    self._token, self._failing = self._fetch(), False
                except UserError as error:
                    if not self._failing:
                        log.warning("Cannot renew the token for Kafka: %s; still trying", error)
                    self._failing = True
                    self._token = Token(self._token.value, time.time() + RETRY_SECONDS)
            return self._token


def tokens_for(settings: KafkaSettings) -> Tokens | None:
    """Fetches the first token, so that a wrong setting stops the program in plain words."""
    if settings.oauth_token_url:
        return Tokens(partial(_from_issuer, settings))
    if settings.oauth_token_file:
        return Tokens(partial(_from_file, settings.oauth_token_file))
    if settings.oauth_provider:
        return Tokens(partial(_from_provider, settings.oauth_provider))
    if settings.aws_region:
        return Tokens(partial(_from_aws, settings.aws_region))
    return None


def _from_issuer(settings: KafkaSettings) -> Token:
    """OAuth's client credentials grant (RFC 6749, 4.4)."""
    login = (settings.oauth_client_id or "", settings.read_oauth_client_secret() or "")
    form = {"grant_type": "client_credentials", "scope": settings.oauth_scope}
    try:
        with urllib3.PoolManager(ssl_context=trusting(settings.oauth_ca)) as http:
            response = http.request(
                "POST",
                str(settings.oauth_token_url),
                fields={name: value for name, value in form.items() if value},
                headers=urllib3.make_headers(basic_auth=":".join(map(quote_plus, login))),
                encode_multipart=False,
                timeout=urllib3.Timeout(total=ISSUER_SECONDS),
                retries=False,  # nor redirects, which would take the secret elsewhere
            )
    except urllib3.exceptions.SSLError:
        raise UserError(
            "TLS with oauth_token_url failed; if its authority is private, give it as oauth_ca"
        ) from None
    except urllib3.exceptions.HTTPError as error:
        raise UserError(f"cannot reach oauth_token_url: {type(error).__name__}") from None
    if response.status != 200:
        # Only the standard code is passed on. The rest may repeat the request.
        code = re.search(rb'"error"\s*:\s*"([a-z_]{1,40})"', response.data)
        raise UserError(
            f"oauth_token_url answered {response.status}{f' {code[1].decode()}' if code else ''}; "
            "check it, oauth_client_id, oauth_client_secret and oauth_scope"
        )
    try:
        answer = response.json()
        value, life = (
            answer["access_token"],
            float(answer.get("expires_in") or UNKNOWN_LIFE_SECONDS),
        )
    except (ValueError, LookupError, TypeError):
        raise UserError("oauth_token_url gave no access_token; is it the token endpoint?") from None
    return Token.lasting(bearer_token(value, "oauth_token_url"), life)


def _from_file(path: Path) -> Token:
    return Token(bearer_token(read_secret(path), path), time.time() + REREAD_SECONDS)


def _from_provider(name: str) -> Token:
    try:
        given = pkgutil.resolve_name(name)()
        value, expiry = given if isinstance(given, tuple) else (given, None)
        life = UNKNOWN_LIFE_SECONDS if expiry is None else expiry - time.time()
    except ModuleNotFoundError as error:
        raise UserError(f"oauth_provider {name} failed: {error}") from None
    except Exception as error:  # the user's own code, whose words may hold a secret
        raise UserError(f"oauth_provider {name} failed with {type(error).__name__}") from None
    return Token.lasting(bearer_token(value, f"oauth_provider {name}"), life)


def _from_aws(region: str) -> Token:
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ModuleNotFoundError:
        raise UserError(
            "aws_region needs the `msk` extra: pip install aws-msk-iam-sasl-signer-python"
        ) from None
    try:
        value, expiry_ms = MSKAuthTokenProvider.generate_auth_token(region)
    except Exception as error:  # of many kinds: with no credentials, an AttributeError
        raise UserError(
            f"cannot sign in to MSK ({type(error).__name__}); check that this process has AWS "
            "credentials, as `aws sts get-caller-identity` would"
        ) from None
    return Token.lasting(value, expiry_ms / 1000 - time.time())
