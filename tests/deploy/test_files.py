"""The files of deploy/, each through the validator of the program that reads it."""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from outlane_connectors.metrics import DECLARED
from tests.support.deployment import DEPLOY, dashboard, read
from tests.support.programs import require

ALERTMANAGER = DEPLOY / "alertmanager/alertmanager.yml"
COMPOSE = DEPLOY / "compose/compose.yml"


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_promtool_accepts_the_config_and_passes_the_rules_tests():
    output_of(require("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output_of(require("promtool"), "test", "rules", DEPLOY / "prometheus/rules.test.yml")


def test_each_alert_has_a_runbook_a_firing_test_a_silent_test_and_docs():
    (group,) = read("prometheus/rules.yml")["groups"]
    alerts = [rule for rule in group["rules"] if "alert" in rule]
    tested = {
        (case["alertname"], bool(case["exp_alerts"]))
        for test in read("prometheus/rules.test.yml")["tests"]
        for case in test.get("alert_rule_test", [])
    }
    assert tested == {(rule["alert"], fires) for rule in alerts for fires in (True, False)}
    docs = (DEPLOY.parent / "docs/deploy.md").read_text()
    assert all(rule["annotations"]["runbook"] and rule["alert"] in docs for rule in alerts)


def test_the_rules_use_only_metrics_that_exist():
    used = re.findall(r"(?<![:\w])outlane_(\w+)", (DEPLOY / "prometheus/rules.yml").read_text())
    assert used
    assert set(used) <= DECLARED.keys()


def test_amtool_accepts_the_config():
    output_of(require("amtool"), "check-config", ALERTMANAGER)


@pytest.mark.parametrize(
    ("label", "receiver"),
    [
        ("action=page", "pager"),
        ("action=alert", "pager"),
        ("action=inspect", "tickets"),
        ("severity=page", "pager"),
        ("severity=ticket", "tickets"),
    ],
)
def test_alerts_are_routed(label, receiver):
    route = [require("amtool"), "config", "routes", "test", f"--config.file={ALERTMANAGER}", label]
    assert output_of(*route).strip() == receiver


def test_a_page_links_to_the_daemons_incidents(tmp_path):
    link = "http://daemon:9464/incidents"
    (tmp_path / "none.tmpl").touch()
    data = {"commonAnnotations": {"link": link}, "alerts": [{"generatorURL": "elsewhere"}]}
    (tmp_path / "data.json").write_text(json.dumps(data))
    template = read(ALERTMANAGER)["receivers"][0]["pagerduty_configs"][0]["client_url"]
    options = {"glob": tmp_path / "*.tmpl", "data": tmp_path / "data.json", "text": template}
    flags = [f"--template.{name}={value}" for name, value in options.items()]
    assert output_of(require("amtool"), "template", "render", *flags) == link


def test_the_compose_file_fits_the_compose_specification():
    schema = "--builtin-schema=vendor.compose-spec"
    output_of(sys.executable, "-m", "check_jsonschema", schema, COMPOSE)


def test_docker_compose_accepts_the_file_and_its_mounts_exist():
    output_of(require("docker-compose"), "--file", COMPOSE, "config", "--quiet")
    for service in read(COMPOSE)["services"].values():
        for source in (volume.split(":")[0] for volume in service.get("volumes", [])):
            assert source == "models" or (COMPOSE.parent / source).exists()


def test_the_manifests_fit_the_kubernetes_schemas():
    manifests = sorted((DEPLOY / "kubernetes").glob("*.yml"))
    validator = Path(sys.executable).with_name("kubernetes-validate")
    assert output_of(validator, "--strict", *manifests).count("passed for resource") == 4


def test_all_that_the_image_copies_exists():
    lines = (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines()
    assert [
        line for line in lines if line[0] == "!" and not (DEPLOY.parent / line[1:]).exists()
    ] == []


def test_the_dashboards_panels_fit_the_grid_and_do_not_overlap():
    panels = dashboard()["panels"]
    cells = [
        cell
        for x, y, w, h in (map(panel["gridPos"].get, "xywh") for panel in panels)
        for cell in itertools.product(range(x, x + w), range(y, y + h))
    ]
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) == 23
    assert len({panel["id"] for panel in panels}) == len(panels)
