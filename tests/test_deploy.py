"""The files in deploy/, as far as they can be tried without Docker or systemd running."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
import yaml

from tests import needs
from tests.certificates import Authority
from tests.nodes import COMMAND, LOOPBACK, Node, environment, free_port
from triage_node.errors import TriageError
from triage_node.settings.loading import load_settings

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
EXAMPLE = DEPLOY / "triage.toml"


def services(path):
    """With `extends` followed, as far as these files use it."""
    found = yaml.safe_load(path.read_text())["services"]
    for name, service in found.items():
        if link := service.get("extends"):
            base = services(path.with_name(link["file"]))[link["service"]]
            variables = base["environment"] | service.get("environment", {})
            found[name] = base | service | {"environment": variables}
    return found


def settings_in(container, config, monkeypatch):
    image = dict(re.findall(r"(TRIAGE_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
    monkeypatch.setattr("os.environ", image | container["environment"])
    return load_settings(config)


def succeeds(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def health_check(**variables):
    command = [sys.executable, DEPLOY / "healthcheck.py"]
    return subprocess.run(command, env=environment(**variables), capture_output=True, text=True)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Node(tmp_path_factory.mktemp("node")) as node:
        yield node


@pytest.fixture
def enabled(tmp_path):
    """The example, with every setting in it switched on."""
    path = tmp_path / "triage.toml"
    path.write_text(re.sub(r"(?m)^#(?=\w)", "", EXAMPLE.read_text()))
    return path


def test_example_settings_stay_on_this_machine(monkeypatch):
    monkeypatch.setattr("os.environ", {})
    settings = load_settings(EXAMPLE)
    assert settings.host.is_loopback
    assert settings.http_host.is_loopback
    assert not settings.pacs


def test_example_settings_load_with_every_line_enabled(enabled, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    written = tomllib.loads(enabled.read_text())
    assert len(written) == sum(" = " in line for line in EXAMPLE.read_text().splitlines())
    assert load_settings(enabled).model_fields_set == set(written)


@pytest.mark.parametrize(("file", "count"), [("compose.yaml", 1), ("compose.cluster.yaml", 2)])
def test_composed_nodes_need_peers_and_a_login(file, count, enabled, monkeypatch):
    nodes = [service for service in services(DEPLOY / file).values() if "build" in service]
    assert len(nodes) == count
    for container in nodes:
        with pytest.raises(TriageError, match="list who may call"):
            settings_in(container, EXAMPLE, monkeypatch)
        settings = settings_in(container, enabled, monkeypatch)
        assert not settings.http_host.is_loopback
        assert f"data:{settings.data_dir}" in container["volumes"]
        published = [port.rsplit(":", 2) for port in container["ports"]]
        assert {address for address, _, _ in published} == {"${LISTEN_ON:-127.0.0.1}"}
        assert {int(port) for _, _, port in published} == {settings.port, settings.http_port}


def test_database_is_unpublished_and_has_no_default_password():
    database = services(DEPLOY / "compose.cluster.yaml")["database"]
    assert "ports" not in database
    assert database["environment"]["POSTGRES_PASSWORD"].startswith("${DATABASE_PASSWORD:?")


def test_node_beside_orthanc_keeps_its_pages_to_itself(monkeypatch):
    container = services(ROOT / "orthanc-test" / "compose.yaml")["triage"]
    assert settings_in(container, None, monkeypatch).http_host.is_loopback


def test_health_check_follows_the_settings(node):
    config = str(node.folder / "node.toml")
    assert health_check(TRIAGE_CONFIG=config).returncode == 0
    elsewhere = health_check(TRIAGE_CONFIG=config, TRIAGE_HTTP_PORT=str(free_port()))
    assert elsewhere.returncode == 1
    assert "does not answer" in elsewhere.stderr


def test_health_check_needs_no_login_under_https(tmp_path):
    web = Authority(tmp_path).issue("web", "DNS:triage.example")

    class HttpsNode(Node):
        def health(self):
            assert self.process.poll() is None
            return health_check(TRIAGE_CONFIG=str(tmp_path / "node.toml")).returncode or 200

    with HttpsNode(tmp_path, https_certificate=str(web.certificate), https_key=str(web.key)) as up:
        assert up.health() == 200


def test_alerts_name_metrics_that_a_node_serves(node):
    (group,) = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]
    named = {name for rule in group["rules"] for name in re.findall(r"triage_\w+", rule["expr"])}
    page = httpx.get(f"http://{LOOPBACK}:{node.http_port}/metrics", trust_env=False).text
    assert named
    assert named <= set(re.findall(r"(?m)^# TYPE (\w+)", page))


def test_alerts_fire_when_they_should():
    promtool = needs.program("promtool")
    succeeds(promtool, "check", "rules", DEPLOY / "alerts.yaml")
    succeeds(promtool, "test", "rules", DEPLOY / "alerts.test.yaml")


def test_unit_is_valid_and_confined(tmp_path):
    analyze, unit = needs.program("systemd-analyze"), tmp_path / "triage-node.service"
    text = (DEPLOY / unit.name).read_text()
    unit.write_text(text.replace("/opt/triage-node/bin/triage-node", COMMAND))
    assert unit.name not in succeeds(analyze, "verify", unit).stderr  # a misspelling only warns
    succeeds(analyze, "security", "--offline=true", "--threshold=20", unit)
