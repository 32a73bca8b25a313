"""The services of the compose file, and the daemon of the manifests, with no containers."""

import json
import re
import shutil
import sys
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.cluster import new_name
from tests.support.deployment import DEPLOY, dashboard, localised, read, running
from tests.support.programs import eventually, free_port, require
from tests.support.secured import PASSWORD, USER

OUTLANE = (sys.executable, "-m", "outlane_connectors")
ODD = {"f1": 500, "f2": 0, "f3": 80, "f4": 0, "f5": 40, "f6": 0, "f7": 40, "f8": 40, "f9": None}
# What Grafana would fill in.
VARIABLES = {"$__rate_interval": "1m", "$__range": "1h", "$instance": ".+"}


def get(url):
    """The page, or None if it fails or is not there yet."""
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=60) as page:
            return page.read().decode()
    except (URLError, ConnectionError):
        return None


def query(prometheus, expression):
    """The series that have a value other than NaN."""
    page = get(f"http://{prometheus}/api/v1/query?{urlencode({'query': expression})}")
    results = json.loads(page)["data"]["result"] if page else []
    return [each["metric"] for each in results if each["value"][1] != "NaN"]


def start_prometheus(stack, folder, target):
    """With the project's config and rules, at a quicker pace."""
    shutil.copy(DEPLOY / "prometheus/rules.yml", folder)
    for source in ("prometheus/prometheus.yml", "compose/targets.yml"):
        text = localised((DEPLOY / source).read_text(), {"15s": "1s", "outlane:9464": target})
        (folder / source.split("/")[1]).write_text(text)
    address = f"127.0.0.1:{free_port()}"
    options = {
        "config.file": folder / "prometheus.yml",
        "storage.tsdb.path": folder / "data",
        "web.listen-address": address,
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    stack.enter_context(running(require("prometheus"), *flags))
    return address


@pytest.fixture(scope="module")
def compose(broker, tmp_path_factory):
    folder, topic, port = tmp_path_factory.mktemp("compose"), new_name(), free_port()
    places = {"kafka:19092": broker.address, "shuttle": topic, "/models": folder}
    services = read("compose/compose.yml")["services"]
    feeder, daemon = (
        [localised(word, places) for word in services[name]["command"]]
        for name in ("feeder", "outlane")
    )
    model = folder / f"{topic}.outlane"
    with ExitStack() as stack:
        prometheus = start_prometheus(stack, folder, f"127.0.0.1:{port}")
        fed = stack.enter_context(running(sys.executable, DEPLOY / "compose/feeder.py", *feeder))
        eventually(lambda: model.exists() or fed.poll() is not None, 300)
        stack.enter_context(running(*OUTLANE, *daemon, "--metrics-port", port))
        eventually(lambda: query(prometheus, "outlane_ready == 1"), 300)
        yield SimpleNamespace(prometheus=prometheus, topic=topic, model=model)


def send_anomalies(broker, topic):
    """Records in which one field has moved and another is missing."""
    broker.produce(topic, [json.dumps(ODD).encode()] * 100)


def test_the_feeders_burst_opens_an_incident(compose, broker):
    assert eventually(lambda: broker.read(f"{compose.topic}.incidents"))


def test_an_open_incident_fires_an_alert_that_links_to_it(compose, broker):
    def firing():
        send_anomalies(broker, compose.topic)
        alerts = json.loads(get(f"http://{compose.prometheus}/api/v1/alerts"))["data"]["alerts"]
        return [each for each in alerts if each["state"] == "firing"]

    (alert,) = eventually(firing)

    assert alert["labels"]["alertname"] == "OutlaneIncidentOpen"
    assert alert["labels"]["action"] == "alert"
    incident = json.loads(get(alert["annotations"]["link"]))["incidents"][0]
    assert incident["id"].startswith(compose.topic)
    assert incident["fields"]


def test_every_query_of_the_dashboard_returns_data(compose, broker):
    variables = VARIABLES | {"$group": f"outlane.{compose.topic}"}
    board = dashboard()
    expressions = [each["expr"] for panel in board["panels"] for each in panel.get("targets", [])]
    for variable in board["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        expressions.append(f'count by ({label}) ({selector}) and on ({label}) {{{label}!=""}}')
    empty = {localised(expression, variables) for expression in expressions}
    assert len(empty) > 20

    def all_answered():
        send_anomalies(broker, compose.topic)  # Two panels are empty without them.
        empty.difference_update([each for each in empty if query(compose.prometheus, each)])
        return not empty

    try:
        eventually(all_answered)
    finally:
        assert not empty


def test_the_manifests_daemon_logs_in_and_answers_its_probes(compose, secured_broker, tmp_path):
    (container,) = read("kubernetes/deployment.yml")["spec"]["template"]["spec"]["containers"]
    mounts = {f"{each['mountPath']}/": f"{tmp_path}/" for each in container["volumeMounts"][:3]}
    shutil.copy(compose.model, tmp_path / "model.outlane")
    shutil.copy(secured_broker.folder / "authority.pem", tmp_path / "ca.pem")
    (tmp_path / "password").write_text(PASSWORD)
    cluster = {
        "kafka:9093": secured_broker.addresses["SASL"],
        "flows": secured_broker.topic(),
        '"outlane"': f'"{USER}"',
    }
    config = read("kubernetes/config.yml")["data"]["outlane.toml"]
    (tmp_path / "outlane.toml").write_text(localised(config, cluster | mounts))
    arguments, port = [localised(word, mounts) for word in container["args"]], free_port()

    with running(*OUTLANE, *arguments, "--metrics-port", port) as daemon:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            url = f"http://127.0.0.1:{port}{container[probe]['httpGet']['path']}"
            assert eventually(lambda url=url: get(url) or daemon.poll(), 300) == "ok\n"
        assert PASSWORD not in get(f"http://127.0.0.1:{port}/metrics")
        daemon.terminate()
        assert daemon.wait(60) == 0
