"""How the node calls Orthanc, where something else answers. orthanc-test/ has the real one."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.certificates import Authority
from tests.nodes import LOOPBACK, free_port
from triage_node.delivery.orthanc import channels
from triage_node.errors import TriageError
from triage_node.settings.loading import check_settings

SECRET = "s3cret"
RECENT = {"Version": "1.12.7", "HasLabels": True}


def channel_to(url, **settings):
    login = {"orthanc_user": "node", "orthanc_password": SECRET}
    return channels(check_settings({"orthanc_url": url, **login, **settings}))[0]


@contextmanager
def answering(body, status=200, tls=None):
    """Gives the server's HOST:PORT, and the paths that it is asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"{LOOPBACK}:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"<html>Sign in</html>", 200, "does not answer as Orthanc does"),
        ([], 200, "does not answer as Orthanc does"),
        ({"Version": SECRET}, 200, "does not answer as Orthanc does"),
        (RECENT | {"HasLabels": False}, 200, "database plugin has no labels"),
        (RECENT | {"ReadOnly": True}, 200, "ReadOnly"),
        (SECRET, 503, "HTTP status 503"),
        (RECENT, 307, "it redirects"),
    ],
)
def test_check_says_what_is_wrong_with_the_answer(body, status, message):
    with answering(body, status) as (place, asked), pytest.raises(TriageError) as raised:
        channel_to(f"http://{place}/pacs").check()
    assert message in str(raised.value)
    assert SECRET not in str(raised.value)
    assert asked == ["/pacs/system"]


def test_check_says_when_nothing_answers():
    with pytest.raises(TriageError, match="it does not answer: Connection refused"):
        channel_to(f"http://{LOOPBACK}:{free_port()}").check()


def test_proxy_of_the_environment_is_not_used(monkeypatch):
    with answering(RECENT) as (place, _), answering(RECENT) as (proxy, proxied):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://{proxy}")
        assert channel_to(f"http://{place}").check()
    assert not proxied


def test_https_needs_a_trusted_certificate(tmp_path):
    credentials = Authority(tmp_path).issue("orthanc")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(credentials.certificate, credentials.key)
    with answering(RECENT, tls=tls) as (place, asked):
        with pytest.raises(TriageError, match="its certificate is not accepted"):
            channel_to(f"https://{place}").check()
        with pytest.raises(TriageError, match=r"orthanc_trusted: .*no PEM certificate"):
            channel_to(f"https://{place}", orthanc_trusted=credentials.key).check()
        assert not asked
        assert channel_to(f"https://{place}", orthanc_trusted=credentials.trusted).check()


def test_call_to_a_stalled_orthanc_can_be_cut():
    with socket.create_server((LOOPBACK, 0)) as server, ThreadPoolExecutor() as threads:
        channel = channel_to(f"http://{LOOPBACK}:{server.getsockname()[1]}")
        call = threads.submit(channel.check)
        with server.accept()[0] as connection:
            connection.recv(1)
            channel.cut()
            assert "timed out" not in str(call.exception())
    assert isinstance(call.exception(), TriageError)


def test_address_and_settings_show_no_password():
    assert channel_to("https://pacs/orthanc/").address == "orthanc://pacs:443"
    assert channel_to("http://[::1]:8042").address == "orthanc://[::1]:8042"
    assert SECRET not in repr(check_settings({"orthanc_user": "a", "orthanc_password": SECRET}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"orthanc_url": f"http://node:{SECRET}@pacs"}, "must hold no login"),
        ({"orthanc_url": f"http://pacs/?token={SECRET}"}, "must be a URL"),
        ({"orthanc_url": "pacs:8042"}, "must be a URL"),
        ({"orthanc_url": "http://pacs:99999"}, "must be a URL"),
        ({"orthanc_url": "http://[:::]"}, "must be a URL"),
        ({"orthanc_url": "http://999.0.0.1"}, "must be a URL"),
        ({"orthanc_password": SECRET}, "set both"),
        ({"orthanc_url": "http://pacs", "orthanc_trusted": "ca.pem"}, "begins with https"),
        ({"pacs": "PACS@pacs:104", "pictures": "VIEWER"}, "'VIEWER', which is no AE title in pacs"),
    ],
)
def test_bad_setting_is_refused_without_quoting_a_secret(settings, message):
    with pytest.raises(TriageError, match=message) as raised:
        check_settings(settings)
    assert SECRET not in str(raised.value)
