"""OAUTHBEARER: each source of tokens, and their renewal on a real broker."""

import base64
import json
import logging
import ssl
import sys
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import trustme

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.clients import tokens
from stream_gnm.kafka.port import connect
from stream_gnm.kafka.protocols import Committed, Partition, patiently
from stream_gnm.kafka.settings import KafkaSettings
from tests.kafka.feeds import eventually
from tests.kafka.secured import PASSWORD, WRONG, grant, over_tls

LIFE = 6  # seconds
HEADER = base64.urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")


def token(life=LIFE):
    claims = json.dumps({"sub": "run", "exp": round(time.time() + life, 3)}).encode()
    return f"{HEADER}.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}."


class Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        self.server.asked.append((login, form))
        if self.server.answer:
            status, answer = self.server.answer
        elif login == f"the+client:{PASSWORD}":
            status, answer = 200, {"access_token": token(), "expires_in": LIFE}
        else:
            status, answer = 401, {"error": "invalid_client", "error_description": login}
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(tmp_path / "issuer.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.asked, server.answer = [], None
        server.settings = {
            "oauth_token_url": f"https://127.0.0.1:{server.server_port}/token",
            "oauth_ca": tmp_path / "issuer.pem",
            "oauth_client_id": "the client",
            "oauth_client_secret": PASSWORD,
            "oauth_scope": "kafka offline",
        }
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def signer(monkeypatch):
    """In place of AWS's signer, which would look for credentials on the network."""
    provider = SimpleNamespace(regions=[])

    def generate_auth_token(region):
        provider.regions.append(region)
        return token(600), int(time.time() + 600) * 1000

    provider.generate_auth_token = generate_auth_token
    package = SimpleNamespace(MSKAuthTokenProvider=provider)
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", package)
    return provider


@pytest.fixture
def provide(monkeypatch):
    def settings(function):
        monkeypatch.setitem(sys.modules, "my_login", SimpleNamespace(token=function))
        return {"oauth_provider": "my_login:token"}

    return settings


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def tokens_for(**settings):
    return tokens.tokens_for(KafkaSettings(**settings))


def test_a_token_is_renewed_halfway_and_outlasts_an_outage(issuer, clock, caplog):
    source = tokens_for(**issuer.settings)
    first = source.current().value
    form = {"grant_type": ["client_credentials"], "scope": ["kafka offline"]}
    clock.now += 0.4 * LIFE
    assert source.current().value == first
    assert issuer.asked == [(f"the+client:{PASSWORD}", form)]

    issuer.answer = 503, {}
    for _ in range(2):
        clock.now += tokens.RETRY_SECONDS
        assert [source.current().value for _ in range(3)] == [first] * 3
    assert len(issuer.asked) == 3
    assert caplog.text.count("answered 503") == 1

    issuer.answer = 200, {"access_token": "second", "expires_in": "3600"}
    clock.now += tokens.RETRY_SECONDS
    assert source.current() == ("second", clock.now + 1800)


@pytest.mark.parametrize(
    ("changes", "answer", "complaint"),
    [
        ({"oauth_client_secret": WRONG}, None, "401 invalid_client; check"),
        ({"oauth_ca": None}, None, "give it as oauth_ca"),
        ({}, (307, {}), "answered 307"),
        ({}, (200, ["s3cret"]), "no access_token"),
        ({}, (200, {"access_token": "s3cret\x01two"}), "must give one token"),
    ],
)
def test_an_issuers_fault_is_named_without_secrets(issuer, changes, answer, complaint):
    issuer.answer = answer
    with pytest.raises(UserError, match=complaint) as raised:
        tokens_for(**issuer.settings | changes)
    assert "s3cret" not in str(raised.value)
    assert len(issuer.asked) <= 1


def test_a_token_file_is_read_again_and_may_be_caught_empty(tmp_path, clock):
    (path := tmp_path / "token").write_text("\ufefffirst\r\n", encoding="utf-8")
    source = tokens_for(oauth_token_file=path)
    for text, expected in [("", "first"), ("second \n", "second")]:
        path.write_text(text)
        clock.now += tokens.RETRY_SECONDS
        assert source.current().value == expected


def test_a_provider_may_give_an_expiry_and_its_errors_are_not_quoted(provide, clock):
    assert tokens_for(**provide(lambda: "a")).current() == ("a", clock.now + 60)
    assert tokens_for(**provide(lambda: ("a", clock.now + 8))).current() == ("a", clock.now + 4)
    with pytest.raises(UserError, match=r"my_login:token failed with KeyError$"):
        tokens_for(**provide(lambda: {}[PASSWORD]))
    with pytest.raises(UserError, match="No module named 'my_logn'"):
        tokens_for(oauth_provider="my_logn:token")


def test_msk_is_signed_for_by_region(signer, monkeypatch):
    renew_at = tokens_for(aws_region="eu-west-1").current().renew_at
    assert renew_at == pytest.approx(time.time() + 300, abs=30)
    assert signer.regions == ["eu-west-1"]
    signer.generate_auth_token = lambda region: None.access_key  # as it does with no credentials
    with pytest.raises(UserError, match="has AWS credentials"):
        tokens_for(aws_region="eu-west-1")
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(UserError, match="`msk` extra"):
        tokens_for(aws_region="eu-west-1")


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"sasl_mechanism": "OAUTHBEARER"}, "needs one of oauth_token_url"),
        ({"aws_region": "eu-west-1", "oauth_provider": "a:b"}, "two ways to log in"),
        ({"oauth_token_url": "https://login.test"}, "OIDC needs"),
        ({"oauth_token_url": "login.test"}, "write a URL"),
        ({"oauth_extensions": {"logical_cluster": "a"}}, "letters only"),
        ({"oauth_extensions": {"pool": "a\x01auth=b"}}, "printable"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        KafkaSettings(**settings)


@contextmanager
def round_trips(secure, client, name, login):
    """Gives a function that uses a connection of each kind."""
    grant(secure, name)
    topic = f"{name}.stream-gnm.test"
    partition = Partition(topic, 0)
    with closing(connect(KafkaSettings(**over_tls(secure, client, **login)))) as cluster:
        cluster.create_topic(topic, 1, {})
        patiently(lambda: cluster.end_offsets([partition]))
        with (
            closing(patiently(lambda: cluster.producer(topic))) as producer,
            closing(cluster.member(name, topic, patience=60)) as member,
            closing(cluster.reader()) as reader,
        ):
            reader.seek(partition, 0)

            def round_trip(value):
                assignment = eventually(lambda: member.poll(0.3))
                producer.begin()
                producer.send(topic, [(b"", value)])
                producer.send_offsets({partition: Committed(0)}, assignment)
                producer.commit()
                assert cluster.topics([topic])
                return eventually(lambda: reader.poll(0.1, 1), 30)[partition][0].value

            yield round_trip


def test_connections_outlive_their_tokens_even_when_idle(
    secure, client, name, issuer, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    login = issuer.settings | {"oauth_extensions": {"logicalCluster": "lkc-1"}}
    with round_trips(secure, client, name, login) as round_trip:
        assert round_trip(b"before") == b"before"
        time.sleep(2 * LIFE)
        assert round_trip(b"after") == b"after"
    said = caplog.text + capfd.readouterr().err
    assert HEADER not in said and PASSWORD not in said


@pytest.mark.parametrize("source", ["file", "provider", "aws"])
def test_each_source_logs_in(secure, client, name, source, tmp_path, provide):
    (tmp_path / "token").write_text(token(600) + "\n")
    login = {
        "file": {"oauth_token_file": tmp_path / "token"},
        "provider": provide(lambda: token(600)),
        "aws": {"aws_region": "eu-west-1"},
    }[source]
    with round_trips(secure, client, name, login) as round_trip:
        assert round_trip(b"in") == b"in"


def test_an_expired_token_is_refused_and_not_quoted(secure, client, provide, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(UserError, match="refused the token") as raised:
        connect(KafkaSettings(**over_tls(secure, client, **provide(lambda: token(-60)))))
    assert HEADER not in f"{raised.value} {caplog.text}"
