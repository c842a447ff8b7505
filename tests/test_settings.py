import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docs import reference
from triage_node.errors import TriageError
from triage_node.peers import Destination, Peer
from triage_node.settings import Settings
from triage_node.settings.loading import load_settings


@pytest.fixture(autouse=True)
def _no_site_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("TRIAGE_")]:
        monkeypatch.delenv(name)


def test_default_is_loopback():
    assert load_settings().host.is_loopback


def test_option_beats_environment_beats_file(tmp_path, monkeypatch):
    config = tmp_path / "node.toml"
    config.write_text("port = 1\nhttp_port = 1\nworkers = 1")
    monkeypatch.setenv("TRIAGE_PORT", "2")
    monkeypatch.setenv("TRIAGE_HTTP_PORT", "2")
    settings = load_settings(config, port=3, workers=None)
    assert (settings.port, settings.http_port, settings.workers) == (3, 2, 1)


def test_environment_gives_lists_with_commas(monkeypatch):
    monkeypatch.setenv("TRIAGE_PACS", "A@pacs:104, B@[::1]:105")
    monkeypatch.setenv("TRIAGE_URGENT", "edema,effusion")
    monkeypatch.setenv("TRIAGE_LOWEST_PRIORITY", "A=high, B=stat")
    settings = load_settings()
    assert settings.lowest_priority == {"A": "high", "B": "stat"}
    assert settings.pacs == (Destination("A", "pacs", 104), Destination("B", "::1", 105))
    assert settings.urgent == ("edema", "effusion")


def test_mistyped_variable_is_an_error_and_a_kubernetes_service_link_is_not(monkeypatch):
    monkeypatch.setenv("TRIAGE_NODE_PORT", "tcp://10.0.0.1:11112")
    monkeypatch.setenv("TRIAGE_NODE_SERVICE_HOST", "10.0.0.1")
    load_settings()
    monkeypatch.setenv("TRIAGE_SLIENT", "true")
    with pytest.raises(TriageError, match=r"TRIAGE_SLIENT: .* did you mean silent"):
        load_settings()


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("host = '0.0.0.0'", "list who may call"),
        ("prot = 104", "setting prot: there is no such setting; did you mean port"),
        ("pacs = ['A@a:1']\nlowest_priority = { B = 'high' }", "'B', which is no AE title in pacs"),
        ("pacs = ['A@a:1']\nlowest_priority = { A = 'urgent' }", "'stat', 'high' or 'routine'"),
        ("port = 70000", "setting port: "),
        ("pacs = ['pacs:104']", "is not AET@HOST:PORT"),
        ("pacs = ['A_TITLE_THAT_IS_TOO_LONG@pacs:104']", "is not AET@HOST:PORT"),
        ("peers = ['PACS@10.0.0.256']", "setting peers: "),
        ("peers = ['PACS@10.0.0.5:104']", "setting peers: "),
        ("urgent = []", "setting urgent: "),
        ("port = ", "is not valid TOML"),
    ],
)
def test_bad_setting_gets_one_clear_line(tmp_path, toml, message):
    config = tmp_path / "node.toml"
    config.write_text(toml)
    with pytest.raises(TriageError, match=message) as caught:
        load_settings(config)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("peer", "address", "expected"),
    [
        ("PACS@10.0.0.5", "10.0.0.5", True),
        ("PACS@10.0.0.5", "::ffff:10.0.0.5", True),
        ("PACS@10.0.0.5", "10.0.0.50", False),
        ("OTHER@10.0.0.5", "10.0.0.5", False),
        ("PACS@10.0.0.0/24", "10.0.0.50", True),
        ("PACS@localhost", "127.0.0.1", True),
        ("PACS@localhost", "10.0.0.5", False),
    ],
)
def test_peer_is_known_by_title_and_address(peer, address, expected):
    assert Peer.parse(peer).matches("PACS", address) is expected


@given(
    st.from_regex(r"[A-Z0-9_@:-]{1,16}", fullmatch=True),
    st.ip_addresses().map(str),
    st.integers(1, 65535),
)
def test_destination_is_read_as_it_is_written(title, host, port):
    destination = Destination(title, host, port)
    assert Destination.parse(str(destination)) == destination


def test_manual_describes_every_setting_as_the_code_does():
    assert all(field.description for field in Settings.model_fields.values())
    assert all(group.__doc__ for group in Settings.__bases__)
    assert reference.PAGE.read_text() == reference.page(), "run `make docs`"
