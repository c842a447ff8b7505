import socket
from contextlib import ExitStack

import pytest

from tests.certificates import Authority
from tests.nodes import LOOPBACK
from tests.web.guarded import BROWSER, guarded, sign_in
from triage_node.errors import TriageError
from triage_node.settings.loading import check_settings
from triage_node.store import users
from triage_node.web import server
from triage_node.web.guard import BODY_BYTES

PROXY = "127.0.0.2"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with guarded(tmp_path_factory.mktemp("open")) as site:
        yield site


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    settings = {"proxies": [PROXY, "10.9.0.0/24"], "proxy_user_header": "X-User"}
    with guarded(tmp_path_factory.mktemp("proxied"), **settings) as site:
        yield site


@pytest.fixture(scope="module")
def credentials(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates")).issue("node")


def test_loopback_needs_no_login_and_believes_no_header(site):
    answer = site.client().get("/api/me", headers={"X-User": "chief", "X-Forwarded-Proto": "https"})
    assert answer.json() == ["local", LOOPBACK, False]
    assert "strict-transport-security" not in answer.headers


def test_proxy_that_the_settings_do_not_name_does_not_open_the_node(site):
    assert site.client().get("/api/me", headers={"X-Forwarded-For": "10.0.0.7"}).status_code == 403


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:1", 200),
        ("[::1]:8080", 200),
        ("127.0.0.1", 200),
        ("other.example", 421),
        ("127.0.0.1.other.example", 421),
        ("localhost:1@other.example", 421),
        ("0.0.0.0:8080", 421),
        ("[", 421),
    ],
)
def test_name_that_was_pointed_at_loopback_is_refused(site, host, status):
    for path in ("/api/me", "/healthz"):
        assert site.client(Host=host).get(path).status_code == status


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://localhost:1"}, 200),
        ({"Origin": "https://triage.example", "X-Forwarded-Host": "triage.example"}, 200),
        ({"Origin": "http://localhost:2"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_only_the_nodes_own_pages_and_programs_change_anything(site, headers, status):
    assert site.client(Host="localhost:1").post("/api/read", headers=headers).status_code == status


@pytest.mark.parametrize("path", ["/", "/login", "/missing"])
def test_every_answer_forbids_embedding_and_caching(site, path):
    headers = site.client().get(path).headers
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert headers["cross-origin-resource-policy"] == "same-origin"
    assert headers["x-content-type-options"] == "nosniff"
    assert headers["cache-control"] == "no-store"


def test_body_is_limited_whether_or_not_its_length_is_declared(site):
    client, most = site.client(), bytes(BODY_BYTES)
    assert client.post("/api/read", content=most).status_code == 200
    assert client.post("/api/read", content=most + b"x").status_code == 413
    assert client.post("/api/read", content=iter([most, b"x"])).status_code == 413


def test_stalled_clients_crowd_out_only_themselves(tmp_path, credentials, monkeypatch):
    monkeypatch.setattr(server, "PLACES", 8)
    with guarded(tmp_path, credentials) as site, ExitStack() as stack:

        def connect(source):
            connection = socket.create_connection((LOOPBACK, site.port), 30, (source, 0))
            return stack.enter_context(connection)

        slow = connect(LOOPBACK)
        stalled = [connect("127.0.0.3") for _ in range(20)]
        assert site.client().get("/api/me").status_code == 200
        assert stalled[0].recv(1) == b""
        with site.trust.wrap_socket(slow, server_hostname=LOOPBACK) as late:
            late.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert b" 200 " in late.recv(100)


@pytest.mark.parametrize(
    ("forwarded", "client"),
    [
        ("10.0.0.7", "10.0.0.7"),
        ("10.6.6.6, 10.0.0.7, 10.9.0.1", "10.0.0.7"),
        ("10.6.6.6, nonsense", PROXY),
        ("", PROXY),
    ],
)
def test_proxy_names_the_user_and_the_client(proxied, forwarded, client):
    headers = {"X-User": "Zoë".encode(), "X-Forwarded-For": forwarded}
    assert proxied.client(PROXY).get("/api/me", headers=headers).json() == ["Zoë", client, False]


def test_only_monitoring_gets_past_the_proxy(proxied):
    stranger = proxied.client(**{"X-User": "chief", "X-Forwarded-For": PROXY})
    assert stranger.get("/api/me").status_code == 403
    assert stranger.get("/healthz").status_code == 200


def test_proxy_must_name_exactly_one_user_or_pass_on_a_token(proxied):
    proxied.add("reader")
    client = proxied.client(PROXY)
    assert client.get("/", headers=BROWSER).status_code == 401
    assert client.get("/", headers={"X-User": ""}).status_code == 401
    assert client.get("/", headers=[("X-User", "chief"), ("X-User", "reader")]).status_code == 400
    assert sign_in(client).status_code == 404
    with proxied.store.write() as db:
        bearer = {"Authorization": f"Bearer {users.issue_token(db, 'reader')}"}
    assert client.get("/api/me", headers=bearer).json()[0] == "reader"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"http_host": "0.0.0.0"}, "set up a login: either https_certificate"),
        ({"https_key": "node.key"}, "needs both https_certificate and https_key"),
        ({"proxies": "10.0.0.5"}, "needs both proxies and proxy_user_header"),
        ({"proxies": "0.0.0.0/0", "proxy_user_header": "X-User"}, "would let anyone be any user"),
        ({"proxies": "10.0.0.5", "proxy_user_header": "X User"}, "setting proxy_user_header"),
    ],
)
def test_unsafe_settings_are_refused(values, message):
    with pytest.raises(TriageError, match=message):
        check_settings(values)


@pytest.mark.parametrize(("key", "cause"), [("missing", "No such"), ("authority.key", "mismatch")])
def test_wrong_key_stops_the_start(credentials, key, cause):
    files = {"https_certificate": credentials.certificate}
    files["https_key"] = credentials.key.with_name(key)
    with pytest.raises(TriageError, match=f"https_key: .*{cause}"):
        server.https_context(check_settings(files))
