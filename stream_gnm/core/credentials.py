"""Reading secrets and checking addresses, in words that never quote them."""

import re
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from stream_gnm.core.errors import UserError


def read_secret(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {path} as text: {type(error).__name__}") from None


def bearer_token(text: object, source: object) -> str:
    """The token that `source` gave, once it is known to be fit for a header."""
    if not isinstance(text, str) or not re.fullmatch(r"[!-~]+", text.strip()):
        raise UserError(f"{source} must give one token, in ASCII with no spaces")
    return text.strip()


def trusting(authorities: Path | None) -> ssl.SSLContext:
    """TLS that verifies servers by these PEM certificates, or else by the system's."""
    try:
        return ssl.create_default_context(cafile=authorities)
    except OSError:
        raise UserError(f"cannot read {authorities} as PEM certificates") from None


def is_http_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # whose message may quote a password
        return False
