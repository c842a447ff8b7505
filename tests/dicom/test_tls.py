import socket
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import pytest
from pydicom import dcmread

from tests.callers import connect, read_pdu, request, send
from tests.certificates import Authority, dcmtk_options, settings_of
from tests.exams import blank, chest
from tests.needs import program
from tests.nodes import LOOPBACK, free_port, wait_for
from triage_node.dicom import lobby
from triage_node.errors import TriageError
from triage_node.network import UnavailableError


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def node(authority):
    return authority.issue("node")


@pytest.fixture(scope="module")
def pacs(authority):
    return authority.issue("pacs")


@pytest.fixture(scope="module")
def outsider(authority):
    """It trusts the site's authority, but is not signed by it."""
    return replace(Authority(authority.folder, "other").issue("out"), trusted=authority.certificate)


def storescu(port, folder, options, film=None):
    (film or blank()).save_as(folder / "film.dcm", enforce_file_format=True)
    command = [program("storescu"), *options, "-aec", "TRIAGE", LOOPBACK, str(port)]
    return subprocess.run([*command, folder / "film.dcm"], timeout=60).returncode


@contextmanager
def storescp(folder, options):
    port = free_port()

    def listening():
        with suppress(ConnectionRefusedError), socket.create_connection((LOOPBACK, port)):
            return True

    with subprocess.Popen([program("storescp"), *options, "-od", folder, str(port)]) as process:
        try:
            wait_for(listening)
            yield port
        finally:
            process.kill()


def kept(store):
    return list(store.folder.root.glob("films/*/*"))


def test_storescu_with_a_certificate_stores_a_film(serve, store, tmp_path, node, pacs):
    film = chest()
    assert storescu(serve(**settings_of(node)), tmp_path, dcmtk_options(pacs), film) == 0
    assert [dcmread(path).PixelData for path in kept(store)] == [film.PixelData]


def test_tls_1_2_is_spoken_but_only_with_a_strong_cipher(serve, node, pacs):
    port = serve(**settings_of(node))
    client = pacs.client()
    client.maximum_version = ssl.TLSVersion.TLSv1_2
    with client.wrap_socket(connect(port), server_hostname=LOOPBACK) as connection:
        connection.sendall(request())
        assert read_pdu(connection)[0] == 2
    client.set_ciphers("AES128-SHA:ECDHE-RSA-AES128-SHA256")
    with pytest.raises(ssl.SSLError):
        client.wrap_socket(connect(port), server_hostname=LOOPBACK)


@pytest.mark.parametrize(
    ("caller", "cause"),
    [
        ("plain", "TLS failed"),
        ("anonymous", "peer did not return a certificate"),
        ("outsider", "its certificate is not accepted"),
    ],
)
def test_storescu_without_a_trusted_certificate_is_refused(
    serve, store, logged, tmp_path, node, outsider, caller, cause
):
    options = {
        "plain": [],
        "anonymous": ["+tla", "+cf", node.trusted],
        "outsider": dcmtk_options(outsider),
    }
    assert storescu(serve(**settings_of(node)), tmp_path, options[caller]) != 0
    assert cause in wait_for(lambda: logged("connection refused"))[0]
    assert not kept(store)


def test_certificate_does_not_stand_in_for_the_list_of_peers(serve, node, pacs):
    port = serve(peers=[f"OTHER@{LOOPBACK}"], **settings_of(node))
    with pytest.raises(UnavailableError, match="rejected"):
        send(port, blank(), tls=pacs)


def test_trusting_one_certificate_lets_in_no_other_of_its_authority(serve, node, pacs):
    port = serve(**settings_of(replace(node, trusted=pacs.certificate)))
    assert send(port, blank(), tls=pacs) == 0
    with pytest.raises(UnavailableError, match="trusts the node's certificate"):
        send(port, blank(), tls=node)


def test_stalled_handshakes_and_health_checks_lock_no_sender_out(
    serve, logged, monkeypatch, node, pacs
):
    monkeypatch.setattr(lobby, "ANSWER_SECONDS", 600)
    monkeypatch.setattr(lobby, "PLACES", 16)
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        pacs.client().wrap_bio(ssl.MemoryBIO(), hello, server_hostname=LOOPBACK).do_handshake()
    hello = hello.read()

    port = serve(**settings_of(node))
    with ExitStack() as stack:
        for said in [b"", hello[:20], hello] * 10:
            stack.enter_context(connect(port)).sendall(said)
            connect(port).close()
        assert send(port, blank(), tls=pacs) == 0
        assert not logged("connection refused")


def test_node_stores_to_a_storescp_that_demands_its_certificate(tmp_path, node, pacs, outsider):
    film = blank()
    with storescp(tmp_path, dcmtk_options(pacs)) as port:
        assert send(port, film, tls=node) == 0
        with pytest.raises(UnavailableError, match="trusts the node's certificate"):
            send(port, blank(), tls=outsider)
        with pytest.raises(UnavailableError, match="whether it expects TLS"):
            send(port, blank())
    assert [dcmread(path).PatientID for path in tmp_path.iterdir()] == [film.PatientID]


@pytest.mark.parametrize(
    ("server", "cause"),
    [("plain", "speaks TLS"), ("outsider", "not accepted"), ("misnamed", "address mismatch")],
)
def test_node_sends_nothing_to_a_server_that_does_not_prove_itself(
    serve, store, authority, node, outsider, server, cause
):
    settings = {} if server == "plain" else settings_of(outsider)
    if server == "misnamed":
        settings = settings_of(authority.issue("elsewhere", "DNS:elsewhere.example"))
    with pytest.raises(UnavailableError, match=cause):
        send(serve(**settings), blank(), tls=node)
    assert not kept(store)


def test_unusable_file_stops_the_start_and_is_named(serve, tmp_path, node, pacs):
    locked = tmp_path / "locked.key"
    command = [program("openssl"), "pkey", "-in", node.key, "-aes128", "-passout", "pass:word"]
    subprocess.run([*command, "-out", locked], check=True)
    for change, message in [
        ({"key": tmp_path / "absent"}, "tls_key: .*absent: No such file"),
        ({"key": pacs.key}, "key values mismatch"),
        ({"key": locked}, "locked.key is encrypted"),
        ({"certificate": node.key}, "not a PEM certificate and its key"),
        ({"trusted": node.key}, "tls_trusted: .* holds no PEM certificate"),
    ]:
        with pytest.raises(TriageError, match=message):
            serve(**settings_of(replace(node, **change)))
