"""SASL over TLS, and ACLs, on a real broker of its own."""

import logging
from contextlib import closing

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from kafka import KafkaAdminClient, admin

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.port import connect
from stream_gnm.kafka.settings import KafkaSettings, WorkerSettings
from stream_gnm.kafka.worker import Worker
from tests.kafka.feeds import CHEAP, eventually, one_engine, published, send, sensor_messages
from tests.support import run_cli

PASSWORD, WRONG = "right-s3cret", "wrong-s3cret"
LOGIN = "org.apache.kafka.common.security.{}LoginModule required{};"


@pytest.fixture(scope="module")
def secure(own_broker, tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "stranger.pem")
    chain = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    key = load_pem_private_key(chain.bytes(), None).private_bytes(
        Encoding.PEM,
        PrivateFormat.PKCS8,
        NoEncryption(),  # the only kind that Kafka reads
    )
    (folder / "broker.pem").write_bytes(
        key + chain.bytes()[chain.bytes().index(b"-----BEGIN CERT") :]
    )
    (folder / "password").write_text(PASSWORD + "\n")
    settings = {
        "listeners": "PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller},"
        "SASL_SSL://127.0.0.1:{secure}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
        "SASL_SSL:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": LOGIN.format(
            "plain.Plain", f' user_app="{PASSWORD}"'
        ),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": LOGIN.format("scram.Scram", ""),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with own_broker(settings) as broker, KafkaAdminClient(bootstrap_servers=broker.address) as root:
        scram = admin.UserScramCredentialUpsertion("app", "SCRAM-SHA-512", PASSWORD)
        root.alter_user_scram_credentials([scram])
        broker.folder, broker.root = folder, root
        yield broker


def login(secure, client, **changes):
    return {
        "bootstrap": f"127.0.0.1:{secure.secure_port}",
        "kafka_client": client,
        "tls_ca": secure.folder / "ca.pem",
        "sasl_username": "app",
        "sasl_password": PASSWORD,
    } | changes


def grant(secure, name, without=None):
    """The rights that docs/kafka.md lists."""
    rights = [
        ("TOPIC", f"{name}-in", "READ"),
        *[("TOPIC", f"{name}-out", op) for op in ("WRITE", "CREATE", "DESCRIBE_CONFIGS")],
        *[
            ("TOPIC", f"{name}.stream-gnm.", op)
            for op in ("READ", "WRITE", "CREATE", "DESCRIBE_CONFIGS")
        ],
        ("GROUP", name, "READ"),
        ("TRANSACTIONAL_ID", f"{name}.stream-gnm.", "WRITE"),
    ]
    secure.root.create_acls(
        [
            admin.ACL(
                "User:app",
                "*",
                admin.ACLOperation[operation],
                admin.ACLPermissionType.ALLOW,
                admin.ResourcePattern(
                    admin.ResourceType[kind], prefix, admin.ACLResourcePatternType.PREFIXED
                ),
            )
            for kind, prefix, operation in rights
            if (kind, prefix.removeprefix(name), operation) != without
        ]
    )


def forecast(secure, name, access):
    feed = list(sensor_messages(3, 10))
    own = {"input": [f"{name}-in"], "output": f"{name}-out", "group": name, "partitions": 1}
    settings = WorkerSettings(**CHEAP, **own, **access)
    with closing(connect(KafkaSettings(bootstrap=secure.address))) as root:
        send(root, f"{name}-in", feed, partitions=1)
        with closing(Worker(settings)) as worker:
            worker.start()
            eventually(lambda: worker.step() or worker.status.total.forecasts == len(feed), 30)
        expected = one_engine(settings, feed)
        eventually(lambda: published(root, f"{name}-out") == expected)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_sasl_over_tls_with_the_documented_rights(secure, name, client, mechanism, caplog):
    caplog.set_level(logging.DEBUG)
    grant(secure, name)
    from_file = {"sasl_password": None, "sasl_password_file": secure.folder / "password"}
    forecast(secure, name, login(secure, client, sasl_mechanism=mechanism, **from_file))
    assert PASSWORD not in caplog.text


@pytest.mark.parametrize(
    ("without", "complaint"),
    [
        (("TOPIC", "-in", "READ"), "-in: access to the topic"),
        (("TOPIC", "-out", "WRITE"), "access to the topic"),
        (("TOPIC", ".stream-gnm.", "READ"), "access to the topic"),
        (("GROUP", "", "READ"), "access to the group"),
        (("TRANSACTIONAL_ID", ".stream-gnm.", "WRITE"), "access to the transactional id"),
    ],
)
def test_a_missing_right_is_named(secure, name, client, without, complaint):
    grant(secure, name, without)
    with pytest.raises(UserError, match=f"{complaint}.*ACLs"):
        forecast(secure, name, login(secure, client))


@pytest.mark.parametrize("fault", ["scram", "mechanism", "authority", "host name"])
def test_a_refused_connection_names_its_cause(secure, client, fault):
    changes, complaint = {
        "scram": ({"sasl_password": WRONG, "sasl_mechanism": "SCRAM-SHA-512"}, "or password"),
        "mechanism": ({"sasl_mechanism": "SCRAM-SHA-256"}, "does not offer"),
        "authority": ({"tls_ca": secure.folder / "stranger.pem"}, "not trusted"),
        "host name": ({"bootstrap": f"localhost:{secure.secure_port}"}, "another host name"),
    }[fault]
    with pytest.raises(UserError, match=complaint):
        connect(KafkaSettings(**login(secure, client, **changes)))


def test_a_wrong_password_is_one_line_without_the_secret(secure, client):
    access = login(secure, client, sasl_password=WRONG)
    variables = {f"STREAM_GNM_{key.upper()}": str(value) for key, value in access.items()}
    done = run_cli("run", "--input", "a", "--output", "b", "--group", "c", env=variables)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert "refused the user name or password" in line
    assert WRONG not in line
