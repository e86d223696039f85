"""A broker with TLS, each kind of login and ACLs, and the rights that the docs list."""

import re
from contextlib import contextmanager
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization
from kafka import KafkaAdminClient, admin

PASSWORD, WRONG = "right-s3cret", "wrong-s3cret"
COMMANDS = ("run", "warm", "replay", "serve")  # each has a user of its name
LOGIN = "org.apache.kafka.common.security.{}LoginModule required{};"
DOCS = Path(__file__).parents[2] / "docs" / "security.md"
RESOURCES = {
    "Each input topic": ("TOPIC", "-in", "LITERAL"),
    "Topics prefixed `<output>`": ("TOPIC", "-out", "PREFIXED"),
    "Topics prefixed `<group>.stream-gnm.`": ("TOPIC", ".stream-gnm.", "PREFIXED"),
    "Group `<group>`": ("GROUP", "", "LITERAL"),
    "Transactional ids prefixed `<group>.stream-gnm.`": (
        "TRANSACTIONAL_ID",
        ".stream-gnm.",
        "PREFIXED",
    ),
}


def key_of(certificate, password=None):
    """As PKCS #8, the only kind that Kafka reads."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    lock = password and serialization.BestAvailableEncryption(password.encode())
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        lock or serialization.NoEncryption(),
    )


def write_certificates(folder):
    authority, stranger = trustme.CA(), trustme.CA()
    server = authority.issue_cert("127.0.0.1")
    client, outsider = (
        each.issue_cert("client.test", common_name="run") for each in (authority, stranger)
    )
    files = {
        "ca.pem": authority.cert_pem.bytes(),
        "stranger.pem": stranger.cert_pem.bytes(),
        "broker.pem": key_of(server) + server.cert_chain_pems[0].bytes(),
        "client.pem": client.cert_chain_pems[0].bytes(),
        "client.key": key_of(client, PASSWORD),
        "outsider.pem": key_of(outsider) + outsider.cert_chain_pems[0].bytes(),
        "password": f"{PASSWORD}\n".encode(),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)


@contextmanager
def secured(own_broker, folder):
    write_certificates(folder)
    users = "".join(f' user_{command}="{PASSWORD}"' for command in COMMANDS)
    sasl = "listener.name.sasl_ssl"
    settings = {
        "listeners": "PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller},"
        "SASL_SSL://127.0.0.1:{secure},SSL://127.0.0.1:{mutual}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
        "SASL_SSL:SASL_SSL,SSL:SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        f"{sasl}.plain.sasl.jaas.config": LOGIN.format("plain.Plain", users),
        f"{sasl}.scram-sha-512.sasl.jaas.config": LOGIN.format("scram.Scram", ""),
        # Unsigned tokens, whose subject and expiry it checks. A session ends with its token.
        f"{sasl}.oauthbearer.sasl.jaas.config": LOGIN.format(
            "oauthbearer.OAuthBearer", ' unsecuredLoginStringClaim_sub="broker"'
        ),
        f"{sasl}.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with own_broker(settings) as broker, KafkaAdminClient(bootstrap_servers=broker.address) as root:
        scram = admin.UserScramCredentialUpsertion("run", "SCRAM-SHA-512", PASSWORD)
        root.alter_user_scram_credentials([scram])
        broker.folder, broker.root = folder, root
        yield broker


def over_tls(secure, client, **login):
    return {
        "bootstrap": f"127.0.0.1:{secure.secure_port}",
        "kafka_client": client,
        "tls_ca": secure.folder / "ca.pem",
    } | login


def grant(secure, name, without=None):
    """The rights in the docs' table, for the topics `<name>-in` and `<name>-out`."""
    rows = re.findall(rf"^\| `({'|'.join(COMMANDS)})` \| (.+) \| (.+) \|$", DOCS.read_text(), re.M)
    acls = []
    for user, resource, operations in rows:
        kind, suffix, pattern = RESOURCES[resource]
        resource = admin.ResourcePattern(
            admin.ResourceType[kind], name + suffix, admin.ACLResourcePatternType[pattern]
        )
        for operation in operations.replace("Configs", "_Configs").upper().split(", "):
            if (kind, suffix, operation) != without:
                allowed = admin.ACLOperation[operation], admin.ACLPermissionType.ALLOW
                acls.append(admin.ACL(f"User:{user}", "*", *allowed, resource))
    secure.root.create_acls(acls)
