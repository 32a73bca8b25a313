"""The commands on a secured cluster, as whole processes, so that any stray log would show."""

import os
import re
import subprocess
import sys

import pytest

from outlane import Detector
from outlane_connectors.kafka.settings import SASL_PASSWORD
from tests.support import hosts
from tests.support.secured import PASSWORD, USER

LOGIN = ("--sasl-mechanism", "SCRAM-SHA-512", "--sasl-username", USER)
LOG_LINE = re.compile(r"[\d :,-]+ INFO ")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.outlane"
    Detector().fit(hosts.traffic(500, 0).select("load", "queue")).save(path)
    return path


@pytest.fixture
def command(secured_broker, library):
    def run(*arguments, password=PASSWORD, authority="authority.pem"):
        security = ["--client", library, "--tls-ca", secured_broker.folder / authority, *LOGIN]
        return subprocess.run(
            [sys.executable, "-m", "outlane_connectors", *arguments, *security],
            env=os.environ | {SASL_PASSWORD: password},
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run


def daemon(broker, model, topic):
    address = broker.addresses["SASL"]
    return "run", model, "--brokers", address, "--topic", topic, "--exit-at-end", "--metrics-port=0"


def test_run_and_score_need_only_the_documented_rights(secured_broker, command, model):
    topic = secured_broker.topic()
    secured_broker.allow_only(["READ"], "TOPIC", topic)
    secured_broker.allow_only(["READ"], "GROUP", f"outlane.{topic}")
    secured_broker.allow_only(["READ", "WRITE", "CREATE"], "TOPIC", f"outlane.{topic}.state")
    for output in ("alerts", "dead-letters", "incidents"):
        secured_broker.allow_only(["WRITE", "CREATE"], "TOPIC", f"{topic}.{output}")
    secured_broker.produce(topic, [b'{"load": 1e9, "queue": 1e9}', b"broken"])

    ran = command(*daemon(secured_broker, model, topic))
    scored = command("score", model, f"kafka://{secured_broker.addresses['SASL']}/{topic}")

    assert ran.returncode == 0, ran.stderr
    assert [each.key() for each in secured_broker.read(f"{topic}.alerts")] == [
        f"{topic}:0:0".encode()
    ]
    assert [each.value() for each in secured_broker.read(f"{topic}.dead-letters")] == [b"broken"]
    assert f'"id":"{topic}:0:0"' in scored.stdout
    assert PASSWORD not in ran.stdout + ran.stderr + scored.stdout + scored.stderr


@pytest.mark.parametrize(
    ("mistake", "sentence"),
    [
        ({"password": "wrong-password"}, "refused the user name or password"),
        ({"authority": "stranger.pem"}, "is not trusted"),
    ],
)
def test_run_ends_with_one_sentence(secured_broker, command, model, mistake, sentence):
    result = command(*daemon(secured_broker, model, "any"), "--kafka-timeout=2", **mistake)

    assert result.returncode == 2
    lines = [each for each in result.stderr.splitlines() if not LOG_LINE.match(each)]
    assert [sentence in line for line in lines] == [True], result.stderr
    assert "wrong-password" not in result.stderr
