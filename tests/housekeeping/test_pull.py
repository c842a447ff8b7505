import json
import subprocess
from contextlib import closing, contextmanager, suppress
from datetime import date
from io import BytesIO

import httpx

from tests.clock import Clock
from tests.exams import blank, bundled, chest
from tests.needs import program
from tests.nodes import LOOPBACK, Node, free_port, wait_for
from triage_node.archive.indexing import Indexer
from triage_node.dicom.inbox import Inbox
from triage_node.dicom.pacs import Pacs
from triage_node.housekeeping import pull
from triage_node.line import Line
from triage_node.settings import Settings


@contextmanager
def orthanc_holding(films, folder, port, modalities):
    http_port = free_port()
    settings = {"DicomPort": port, "HttpPort": http_port, "DicomModalities": modalities}
    places = dict.fromkeys(["StorageDirectory", "IndexDirectory"], str(folder / "orthanc"))
    (config := folder / "orthanc.json").write_text(json.dumps(settings | places))
    http = httpx.Client(base_url=f"http://{LOOPBACK}:{http_port}", trust_env=False)

    def is_up():
        with suppress(httpx.TransportError):
            return http.get("/system")

    with subprocess.Popen([program("Orthanc"), config]) as process, http:
        try:
            wait_for(is_up)
            for film in films:
                film.save_as(file := BytesIO(), enforce_file_format=True)
                http.post("/instances", content=file.getvalue()).raise_for_status()
            yield
        finally:
            process.kill()


def test_days_are_pulled_from_the_pacs_beside_a_node_that_reports_none(tmp_path):
    wanted = [chest(crop, StudyDate=f"2020030{crop}", BodyPartExamined="CHEST") for crop in (1, 2)]
    others = [
        blank(StudyDate="20200301", BodyPartExamined="KNEE"),
        blank(StudyDate="20200303", BodyPartExamined="CHEST"),
    ]
    port, index_port = free_port(), free_port()
    node = Node(tmp_path, pacs=[f"ORTHANC@{LOOPBACK}:{port}"], index_port=index_port)
    modalities = {
        "node": ["TRIAGE", LOOPBACK, node.port],
        "index": ["TRIAGE_INDEX", LOOPBACK, index_port],
    }
    with orthanc_holding([*wanted, *others], tmp_path, port, modalities), node:
        days = "--since", "2020-03-01", "--until", "2020-03-02", "--rate", 6000
        for tally in ("2 added, 0 labelled, 0 known", "0 added, 0 labelled, 2 known"):
            done = node.command("index", *days)
            assert done.stdout == f"{tally}, 0 skipped\n", done.stderr

        (answer,), _ = node.similar(StudyInstanceUID=wanted[0].StudyInstanceUID)
        assert answer.StudyInstanceUID == wanted[1].StudyInstanceUID
        assert node.rows("SELECT 1 FROM reports") == []
        assert not any((node.data_dir / "spool").iterdir())


def test_films_are_asked_for_no_faster_than_the_rate(store, tmp_path, monkeypatch):
    clock, asked_at, port = Clock(), [], free_port()
    transfers = iter([0.5, 5, 0, 0])

    def move(*_, **__):
        asked_at.append(clock.now)
        clock.now += next(transfers)

    monkeypatch.setattr(pull, "time", clock)
    monkeypatch.setattr(Pacs, "move", move)
    settings = Settings(pacs=[f"ORTHANC@{LOOPBACK}:{port}"])
    line, inbox = Line(settings, settings.archive), Inbox(settings, store.folder.spool)
    films = [blank(StudyDate="20200301") for _ in range(4)]
    with (
        orthanc_holding(films, tmp_path, port, {"node": ["TRIAGE", LOOPBACK, free_port()]}),
        closing(Indexer(store, bundled(), workers=1, film_seconds=300)) as indexer,
    ):
        list(pull.Pull(store, indexer, line, inbox, films_a_minute=30).day(date(2020, 3, 1)))
    assert asked_at == [0, 2, 7, 9]
