import socket
import subprocess
from contextlib import contextmanager

import pytest
from pynetdicom import AE, evt
from pynetdicom.sop_class import ComprehensiveSRStorage

from tests.nodes import COMMAND, LOOPBACK, environment, free_port
from triage_node.checks import run_checks
from triage_node.dicom.pacs import FIND, MOVE
from triage_node.settings import Settings

SR = ComprehensiveSRStorage


@contextmanager
def archive(*services, find_status=0, knows="TRIAGE"):
    """A PACS that holds nothing, and knows no destination for C-MOVE."""
    ae = AE("PACS")
    ae.require_calling_aet = [knows]
    for service in services:
        ae.add_supported_context(service)
    handlers = [
        (evt.EVT_C_FIND, lambda event: iter([(find_status, None)])),
        (evt.EVT_C_MOVE, lambda event: iter([(None, None)])),
    ]
    server = ae.start_server((LOOPBACK, 0), block=False, evt_handlers=handlers)
    try:
        yield f"PACS@{LOOPBACK}:{server.server_address[1]}"
    finally:
        ae.shutdown()


@pytest.fixture
def failures(tmp_path, database_url):
    def check(**values):
        ours = {"data_dir": tmp_path / "data", "port": free_port(), "http_port": free_port()}
        verdicts = run_checks(Settings(database_url=database_url, **ours | values))
        return "\n".join(f"{v.subject}: {v.detail}" for v in verdicts if not v.passed)

    return check


def test_command_prints_a_line_for_each_check_and_fails_if_one_does(tmp_path):
    def check(*pacs):
        options = ["--data-dir", tmp_path / "new", "--port", str(free_port())]
        options += ["--http-port", str(free_port()), *(f"--pacs={each}" for each in pacs)]
        command = [COMMAND, "check", *options]
        env = environment(TRIAGE_CATCH_UP_HOURS="0")
        return subprocess.run(command, env=env, capture_output=True, text=True)

    dead = f"DEAD@{LOOPBACK}:{free_port()}"
    with archive(SR, FIND) as pacs:
        good, bad = check(pacs), check(pacs, dead)
    assert (good.returncode, good.stderr) == (0, "")
    assert f"ok     reports to {pacs}: it accepts Comprehensive SR" in good.stdout
    assert (bad.returncode, bad.stderr) == (1, "")
    assert [line for line in bad.stdout.splitlines() if not line.startswith("ok ")] == [
        f"FAILED reports to {dead}: it does not answer: Connection refused"
    ]
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("services", "settings", "failure"),
    [
        ([FIND], {"catch_up_hours": 0}, "it does not accept Comprehensive SR"),
        ([FIND], {"silent": True, "catch_up_hours": 0}, ""),
        ([SR], {"catch_up_hours": 0}, "for retention: it does not accept Study Root"),
        ([SR], {"delete_by_age": True, "catch_up_hours": 0}, ""),
        ([SR, FIND], {}, "Model - MOVE"),
        ([SR, FIND, MOVE], {}, "does not know TRIAGE as a destination"),
    ],
)
def test_pacs_is_asked_for_what_the_node_will_use_and_no_more(
    failures, services, settings, failure
):
    with archive(*services) as pacs:
        found = failures(pacs=[pacs], **settings)
    assert failure in found
    assert len(found.splitlines()) == bool(failure)


def test_pacs_that_agrees_to_queries_and_then_refuses_them_fails(failures):
    with archive(SR, FIND, find_status=0xA700) as pacs:
        assert "status 0xA700" in failures(pacs=[pacs])


def test_pacs_is_called_by_the_title_of_the_site(failures):
    with archive(SR, FIND, knows="CXR_AI") as pacs:
        assert not failures(pacs=[pacs], ae_title="CXR_AI", catch_up_hours=0)
        assert "that it knows the node as TRIAGE" in failures(pacs=[pacs])


def test_each_local_fault_is_named(failures, tmp_path):
    file = tmp_path / "file"
    file.write_text("no model")
    with socket.create_server((LOOPBACK, 0)) as busy:
        found = failures(
            model=file,
            data_dir=file / "data",
            port=busy.getsockname()[1],
            peers=["PACS@a..b store"],
            **dict.fromkeys(["tls_certificate", "tls_key", "tls_trusted"], file),
        )
    subjects = [line.split(":")[0] for line in found.splitlines()]
    assert subjects == ["model", "data folder", "DICOM port", "TLS", "peer PACS@a..b store"]


def test_ports_of_a_running_node_are_not_called_busy(failures, store):
    with store.folder.occupied(), socket.create_server((LOOPBACK, 0)) as busy:
        assert not failures(port=busy.getsockname()[1])


@pytest.mark.parametrize(("revision", "fails"), [("0001", False), ("9999", True)])
def test_older_database_passes_and_a_later_one_fails(failures, store, revision, fails):
    with store.write() as db:
        db.exec_driver_sql(f"UPDATE alembic_version SET version_num = '{revision}'")
    assert ("later version" in failures()) is fails


def test_move_destination_must_take_films_or_reports(failures):
    with archive(SR) as viewer, archive(FIND) as other:
        assert failures(move_destinations=[viewer]) == ""
        assert f"moves to {other}: it does not accept" in failures(move_destinations=[other])


def test_https_certificate_that_cannot_be_loaded_fails_its_check(tmp_path):
    (pem := tmp_path / "site.pem").write_text("no certificate")
    settings = Settings(data_dir=tmp_path / "data", https_certificate=pem, https_key=pem)
    (verdict,) = (each for each in run_checks(settings) if each.subject == "HTTPS")
    assert not verdict.passed
    assert "must be a PEM certificate" in verdict.detail
