"""Callers that stall, idle, flood or break off."""

import hashlib
import os
import resource
import struct
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from random import Random

import pytest
from pynetdicom.dsutils import encode
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind as Find
from pynetdicom.sop_class import Verification

from tests.callers import (
    C_FIND,
    COMMAND,
    DATA,
    LAST,
    associated,
    call,
    command,
    connect,
    fragment,
    message,
    pdu,
    read_answer,
    read_pdu,
    request,
    send,
    wait_until_closed,
)
from tests.exams import blank
from tests.nodes import wait_for
from triage_node.dicom import acceptor, lobby
from triage_node.imaging import limits
from triage_node.network import UnavailableError

HUGE = 2**32 - 1
DATA_SET_TYPE = struct.pack("<HHL", 0, 0x0800, 2)  # a command's element, up to its value


def threads_and_files():
    return threading.active_count(), len(os.listdir("/dev/fd"))  # noqa: PTH208


def back_to(threads, files):
    return (now := threads_and_files())[0] <= threads and now[1] <= files


def spool(store):
    return list(store.folder.spool.iterdir())


def pour(connection, content, times):
    with suppress(ConnectionError):
        for _ in range(times):
            connection.sendall(content)
    wait_until_closed(connection)


def test_health_checks_leave_no_thread_file_or_log_entry(serve, logged):
    port = serve()
    assert send(port, blank()) == 0
    before = threads_and_files()
    for _ in range(1500):
        connect(port).close()
    assert send(port, blank()) == 0
    wait_for(lambda: back_to(*before))
    assert not logged("connection refused") + logged("connection not accepted")


@pytest.mark.parametrize("said", [b"", request()[:3], request()[:-1]], ids=len)
def test_stalled_connections_take_no_thread_and_lock_no_sender_out(serve, said):
    port = serve()
    threads, _ = threads_and_files()
    with ExitStack() as stack:
        crowd = [stack.enter_context(connect(port)) for _ in range(lobby.PLACES)]
        for connection in crowd:
            connection.sendall(said)
        assert send(port, blank()) == 0
        wait_for(lambda: threading.active_count() <= threads, seconds=5)


def test_crowd_from_one_address_does_not_push_out_a_slow_caller_from_another(serve, monkeypatch):
    monkeypatch.setattr(lobby, "PLACES", 4)
    monkeypatch.setattr(lobby, "ANSWER_SECONDS", 600)
    port = serve()
    with ExitStack() as stack:
        slow = stack.enter_context(connect(port))
        crowd = [stack.enter_context(connect(port, source="127.0.0.2")) for _ in range(10)]
        wait_until_closed(crowd[6])
        slow.sendall(request())
        assert read_pdu(slow)[0] == 2


def test_silent_connection_is_closed(serve, monkeypatch):
    monkeypatch.setattr(lobby, "ANSWER_SECONDS", 0.1)
    with connect(serve()) as silent:
        assert silent.recv(1) == b""


def test_idlest_association_gives_way_to_a_sender_but_a_busy_one_does_not(serve, monkeypatch):
    monkeypatch.setattr(acceptor, "MAX_ASSOCIATIONS", 2)
    monkeypatch.setattr(acceptor, "IDLE_SECONDS", 600)
    port = serve()
    with associated(port) as older, associated(port) as idlest:
        older.sendall(message(blank()))
        assert read_answer(older).Status == 0
        with pytest.raises(UnavailableError, match="Local limit exceeded"):
            send(port, blank())

        monkeypatch.setattr(acceptor, "IDLE_SECONDS", 0)
        assert send(port, blank()) == 0
        wait_until_closed(idlest)
        older.sendall(message(blank()))
        assert read_answer(older).Status == 0


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "does not speak DICOM"),
        (b"\x16\x03\x01\x02\x00\x01", "speaks TLS"),
        (struct.pack(">BxL", 1, HUGE), f"a PDU of {HUGE} bytes"),
    ],
)
def test_what_is_no_association_request_is_refused_with_the_cause(serve, logged, said, cause):
    with connect(serve()) as connection:
        pour(connection, said, 1)
    assert cause in wait_for(lambda: logged("connection refused"))[0]


@pytest.mark.parametrize(
    "said",
    [
        pdu(1, b"short"),
        request(calling=b"A\nB"),
        request(calling=b""),
        pdu(1, b"\0\2" + request()[8:]),
    ],
)
def test_malformed_association_request_is_rejected(serve, said):
    with connect(serve()) as connection:
        connection.sendall(said)
        assert read_pdu(connection)[0] == 3


@pytest.mark.parametrize(
    ("first", "repeated", "cause"),
    [
        (struct.pack(">BxL", 4, HUGE), bytes(2**16), f"a PDU of {HUGE} bytes"),
        (command(), fragment(DATA, bytes(2**16)), "far larger than the limit of 1 MiB"),
        (command(C_FIND, Find), fragment(DATA, bytes(2**16)), "message is larger"),
        (b"", fragment(COMMAND, bytes(2**16)), "message is larger"),
        (b"", fragment(COMMAND | LAST, b"nonsense"), "malformed"),
        (b"", command(), "without waiting"),
        (b"", pdu(4, (command()[6:] + fragment(DATA | LAST, b"")[6:]) * 5), "without waiting"),
    ],
    ids=["pdu", "film", "query", "command", "nonsense", "films begun", "films at once"],
)
def test_excess_is_cut_off_and_leaves_nothing(
    serve, store, logged, monkeypatch, first, repeated, cause
):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    port = serve()
    with associated(port) as connection:
        connection.sendall(first)
        pour(connection, repeated, 40)
    assert cause in wait_for(lambda: logged("association broken off"))[0]
    assert not spool(store)
    assert send(port, blank()) == 0


def test_size_limit_is_for_each_film_and_not_for_the_association(serve, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2000)
    with associated(serve()) as connection:
        for _ in range(20):
            connection.sendall(message(blank()))
            assert read_answer(connection).Status == 0


@pytest.mark.parametrize(
    "ending", [b"", pdu(7, bytes(4)), pdu(5, bytes(4)), b"\x04\x00\x00"], ids=repr
)
def test_broken_transfer_leaves_no_file(serve, store, ending):
    port = serve()
    before = threads_and_files()
    with associated(port) as connection:
        connection.sendall(command() + fragment(DATA, bytes(1000)))
        wait_for(lambda: spool(store))
        connection.sendall(ending)
    wait_for(lambda: not spool(store) and back_to(*before))


def test_sender_that_does_not_wait_for_answers_cannot_fill_the_spool(serve, store):
    with associated(serve()) as connection:
        with store.write():  # so that no film is answered
            connection.sendall(b"".join(message(blank()) for _ in range(20)))
            assert len(wait_for(lambda: list(store.folder.root.glob("films/*/*")))) == 1
            assert not spool(store)
        assert [read_answer(connection).Status for _ in range(20)] == [0] * 20


def test_association_takes_one_thread_which_sleeps_while_it_is_idle(serve):
    port = serve()
    before = set(threading.enumerate())
    with call(port, Verification) as association:
        assert association.send_c_echo().Status == 0
        (thread,) = set(threading.enumerate()) - before
        wait_for(lambda: sys._current_frames()[thread.ident].f_code.co_name == "has_input")


def test_silent_association_is_aborted(serve, monkeypatch):
    monkeypatch.setattr("triage_node.dicom.association.SILENCE_SECONDS", 0.05)
    with associated(serve()) as connection:
        assert read_pdu(connection)[0] == 7


@pytest.mark.parametrize(
    "said",
    [pdu(9, b""), pdu(4, b"\0\0"), pdu(4, struct.pack(">LBB", 99, 1, DATA)), request()],
    ids=["unknown type", "half a fragment", "fragment beyond its PDU", "second request"],
)
def test_invalid_pdu_is_answered_with_an_abort(serve, said):
    with associated(serve()) as connection:
        connection.sendall(said)
        assert read_pdu(connection)[0] == 7


def test_store_without_a_film_gets_a_status_that_says_so(serve):
    with associated(serve()) as connection:
        connection.sendall(command().replace(DATA_SET_TYPE + b"\0\0", DATA_SET_TYPE + b"\1\1"))
        answer = read_answer(connection)
    assert (answer.Status, answer.ErrorComment) == (0xC000, "the request came without a film")


def test_film_is_kept_whole_under_its_digest_however_it_is_cut_up(serve, store):
    random = Random(0)
    with associated(serve()) as connection:
        for largest in (2**8, 2**14, 2**18, 2**20):
            whole = encode(blank(ICCProfile=random.randbytes(8 * largest)), True, True)
            stream, rest = command(), whole
            while rest:
                size = random.randint(0, largest)
                piece, rest = rest[:size], rest[size:]
                stream += fragment(DATA if rest else DATA | LAST, piece)
            connection.sendall(stream)
            assert read_answer(connection).Status == 0
            (kept,) = store.folder.root.glob("films/*/*")
            assert kept.read_bytes().endswith(whole)
            assert kept.stem == hashlib.sha256(kept.read_bytes()).hexdigest()
            kept.unlink()


def test_film_a_little_over_the_limit_gets_a_status_that_says_so(serve, store, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    with associated(serve()) as connection:
        connection.sendall(command() + fragment(DATA, bytes(2**19)) * 3)
        connection.sendall(fragment(DATA | LAST, b"00"))
        answer = read_answer(connection)
        assert (answer.Status, spool(store)) == (0xC000, [])
        assert "larger than the limit of 1 MiB" in answer.ErrorComment


@contextmanager
def files_limited_to(size):
    """A write then fails as on a full disk. Python ignores the signal that comes with it."""
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limit[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)


def test_disk_that_fills_during_a_transfer_gives_a_status_and_the_next_try_works(serve, store):
    with associated(serve()) as connection:
        with files_limited_to(2**22):
            pieces = fragment(DATA, bytes(2**19)) * 10
            connection.sendall(command() + pieces + fragment(DATA | LAST, b"00"))
            answer = read_answer(connection)
        assert (answer.Status, answer.ErrorComment) == (0xA700, "Not stored: File too large")
        assert not spool(store)
        connection.sendall(message(blank()))
        assert read_answer(connection).Status == 0
