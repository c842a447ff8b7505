import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from tests.nodes import LOOPBACK
from triage_node.delivery import hl7_mllp
from triage_node.delivery.channel import RefusedError
from triage_node.delivery.hl7_mllp import Mllp
from triage_node.settings.access import Access
from triage_node.settings.hl7 import Receiver


@contextmanager
def receiver_that(answer):
    def serve():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.recv(100)
            answer(connection, mllp)

    with socket.create_server((LOOPBACK, 0)) as listener:
        mllp = Mllp(Access(), Receiver(LOOPBACK, listener.getsockname()[1], uses_tls=False))
        thread = threading.Thread(target=serve)
        thread.start()
        yield mllp
        thread.join()


def test_answer_is_put_together_from_its_pieces():
    def answer(connection, _):
        for piece in (b"\x0b", *[b"x" * 1000] * 20, b"\x1c", b"\r"):
            connection.sendall(piece)

    with receiver_that(answer) as mllp:
        assert mllp.exchange(b"m") == b"x" * 20_000


def endless(connection, _):
    while True:
        connection.sendall(b"x" * 4096)


def cut_short(connection, mllp):
    mllp.cut()
    connection.recv(1)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (endless, "longer than 64 KiB"),
        (lambda connection, _: connection.sendall(b"\x0bMSH|"), "closed the connection"),
        (lambda connection, _: connection.recv(1), "does not answer in time"),
        (cut_short, "closed the connection"),
    ],
)
def test_answer_that_never_ends_is_given_up(answer, cause, monkeypatch):
    if "time" in cause:
        monkeypatch.setattr(hl7_mllp, "ANSWER_SECONDS", 0.05)
    with receiver_that(answer) as mllp, pytest.raises(RefusedError, match=cause):
        mllp.exchange(b"m")
