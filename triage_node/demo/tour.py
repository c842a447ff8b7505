"""What the demo does, in order."""

import socket
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

import typer
from pydicom import Dataset
from pydicom.uid import UID

from triage_node import node
from triage_node.delivery.report import describe_report
from triage_node.demo import hospital
from triage_node.demo.films import DemoFilm, own_films, sample_films
from triage_node.errors import TriageError
from triage_node.logs import configure_logging
from triage_node.settings import Settings, check_settings
from triage_node.store import Store, outbox, results, studies
from triage_node.store.cases import Selection


def run_demo(paths: Sequence[Path], *, once: bool) -> None:
    configure_logging("error")
    films = own_films(paths) if paths else sample_films()
    if not (first := next(films, None)):
        raise TriageError(f"there are no films in {', '.join(map(str, paths))}")

    stop = node.stop_signal()
    reports: dict[UID, Dataset] = {}
    with (
        TemporaryDirectory(prefix="triage-demo-") as folder,
        hospital.receiving_reports(reports) as pacs,
    ):
        settings = _throwaway_settings(Path(folder), pacs)
        with node.running(settings), closing(Store(settings.data_dir)) as store:
            typer.echo("Sending films. The very first run also compiles the encoder.", err=True)
            names = _send(chain([first], films), settings.port, stop)
            while not _at_rest(store):
                if stop.wait(0.1):
                    return
            for study_uid, name in names.items():
                typer.secho(f"\n{name}", bold=True)
                typer.echo(indent(_outcome(store, study_uid, reports.get(study_uid)), "  "))
            if query := next((uid for uid in names if uid in reports), None):
                _show_similar(settings.port, query, names)
            if not once:
                _invite(settings, query)
                stop.wait()


def _throwaway_settings(folder: Path, pacs: str) -> Settings:
    """Made from values alone, so that a site's settings file and environment play no part."""
    with (
        socket.create_server((hospital.LOOPBACK, 0)) as dicom,
        socket.create_server((hospital.LOOPBACK, 0)) as http,
    ):
        ports = {"port": dicom.getsockname()[1], "http_port": http.getsockname()[1]}
    quick = {"workers": 1, "quiet_seconds": 1, "log_level": "error"}
    return check_settings({"data_dir": folder, "pacs": pacs} | ports | quick)


def _send(films: Iterable[DemoFilm], port: int, stop: threading.Event) -> dict[UID, str]:
    """The names of the films that the node accepted, by study."""
    names = {}
    for film in films:
        if stop.is_set():
            break
        try:
            hospital.send_film(port, film.dataset)
            names[film.dataset.StudyInstanceUID] = film.name
        except hospital.RefusedError as error:
            typer.echo(f"{film.name}: {error}", err=True)
    if not names:
        raise TriageError("the node accepted no film")
    return names


def _at_rest(store: Store) -> bool:
    with store.read() as db:
        return not (studies.any_open(db) or outbox.waiting(db))


def _outcome(store: Store, study_uid: UID, report: Dataset | None) -> str:
    if report:
        return describe_report(report)
    with store.read() as db:
        (result,) = results.standing(db, *Selection(study_uid=[study_uid]).conditions())
    return f"Recorded, with no report: {result.assessment.reason}"


def _show_similar(port: int, study_uid: UID, names: dict[UID, str]) -> None:
    typer.secho(f"\nSimilar cases, by C-FIND, for: {names[study_uid]}", bold=True)
    answers = hospital.find_similar(port, study_uid)
    for answer in answers:
        typer.echo(f"  {answer.StudyDescription}  |  {names.get(answer.StudyInstanceUID, '')}")
    if not answers:
        typer.echo("  There is no film of another patient to compare it with.")


def _invite(settings: Settings, study_uid: UID | None) -> None:
    address = f"{hospital.LOOPBACK} {settings.port}"
    typer.echo(
        "\nThe node serves until Ctrl-C, and then deletes its data. With DCMTK, try:\n"
        f"  storescu -aec TRIAGE {address} FILM.dcm\n"
        f"  findscu -S -aec TRIAGE_SIMILAR {address} -k QueryRetrieveLevel=STUDY"
        f" -k StudyInstanceUID={study_uid or 'UID'}\n"
        f"  curl http://{hospital.LOOPBACK}:{settings.http_port}/healthz"
    )
