"""Passwords, mutual TLS and ACLs, on a real broker."""

import logging
import os
import subprocess
from contextlib import ExitStack, closing

import pytest

from stream_gnm.core.errors import UserError
from stream_gnm.kafka.port import connect
from stream_gnm.kafka.settings import KafkaSettings, WorkerSettings
from stream_gnm.kafka.worker import Worker
from tests.kafka.feeds import CHEAP, START, eventually, one_engine, published, send, sensor_messages
from tests.kafka.secured import PASSWORD, WRONG, grant, over_tls
from tests.support import COMMAND, run_cli
from tests.web import support as web


def login(secure, client, **changes):
    return over_tls(secure, client, sasl_username="run", sasl_password=PASSWORD) | changes


def mutual(secure, client, cert="client.pem", key="client.key", password=PASSWORD):
    return over_tls(
        secure,
        client,
        bootstrap=f"127.0.0.1:{secure.mutual_port}",
        tls_cert=cert and secure.folder / cert,
        tls_key=key and secure.folder / key,
        tls_key_password=password,
    )


def as_variables(settings):
    return {f"STREAM_GNM_{key.upper()}": str(value) for key, value in settings.items()}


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
    variables = as_variables(login(secure, client, sasl_password=WRONG))
    done = run_cli("run", "--input", "a", "--output", "b", "--group", "c", env=variables)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert "refused the user name or password" in line
    assert WRONG not in line


def test_each_command_needs_only_its_documented_rights(secure, name, client, tmp_path):
    grant(secure, name)
    for file, steps in [("history.csv", range(30)), ("feed.csv", range(30, 40))]:
        rows = "".join(f"{START + 60 * step},{step % 7}\n" for step in steps)
        (tmp_path / file).write_text(f"timestamp,load\n{rows}")
    shared = {"input": f"{name}-in", "output": f"{name}-out", "group": name, "partitions": 1}
    shared |= {"cells": "holt_winters", "horizon": 2}

    def variables(user):
        return as_variables(login(secure, client, sasl_username=user) | shared)

    for command, *arguments in [
        ("replay", tmp_path / "feed.csv", "--topic", f"{name}-in"),
        ("warm", tmp_path / "history.csv"),
    ]:
        done = run_cli(command, *arguments, env=variables(command))
        assert done.returncode == 0, done.stderr

    address = web.free_address()
    with ExitStack() as stack:
        running = []
        for command in (["run"], ["serve", "--http", address]):
            process = subprocess.Popen([*COMMAND, *command], env=os.environ | variables(command[0]))
            running.append(stack.enter_context(process))
            stack.callback(process.terminate)

        def shown():
            assert [process.poll() for process in running] == [None, None]
            rows = web.get_json(f"http://{address}/api/series")["series"]
            return rows and rows[0]["time"] == START + 60 * 39

        web.eventually(shown, 300)
        web.eventually(lambda: shown() and web.get(f"http://{address}/readyz")[0] == 200)
    assert [process.returncode for process in running] == [0, 0]


def test_mutual_tls_with_an_encrypted_key(secure, name, client):
    grant(secure, name)
    forecast(secure, name, mutual(secure, client))


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"cert": None, "key": None}, "needs a client certificate; give tls_cert"),
        ({"cert": "outsider.pem", "key": None}, "does not trust the client certificate"),
        ({"password": WRONG}, "tls_key_password does not open the key"),
        ({"password": None}, "is encrypted; give tls_key_password"),
        ({"cert": "outsider.pem"}, "is not the key of"),
        ({"key": None}, "check tls_cert and tls_key"),
    ],
)
def test_a_fault_of_mutual_tls_is_named(secure, client, files, complaint):
    with pytest.raises(UserError, match=complaint):
        connect(KafkaSettings(**mutual(secure, client, **files)))
