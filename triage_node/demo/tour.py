"""What the demo does, in order."""

import os
import socket
import sys
import threading
import time
import webbrowser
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
from triage_node.settings import Settings
from triage_node.settings.loading import check_settings
from triage_node.store import Store, outbox, results, studies
from triage_node.store.cases import Selection
from triage_node.store.results import Result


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
        with node.running(settings), closing(Store.of(settings)) as store:
            typer.echo("Sending films. The very first run also compiles the encoder.", err=True)
            names = _send(chain([first], films), settings, stop)
            while not _at_rest(store):
                if stop.is_set():
                    return
                time.sleep(0.1)
            outcomes = {study_uid: _result(store, study_uid) for study_uid in names}
            for study_uid, result in outcomes.items():
                _show_outcome(names[study_uid], result, reports.get(study_uid))
            assessed = (uid for uid, result in outcomes.items() if result and result.assessed)
            if query := next(assessed, None):
                _show_similar(settings, query, names)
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


def _send(films: Iterable[DemoFilm], settings: Settings, stop: threading.Event) -> dict[UID, str]:
    """The names of the films that the node accepted, by study."""
    names = {}
    for film in films:
        if stop.is_set():
            break
        try:
            hospital.send_film(settings, film.dataset)
            names[film.dataset.StudyInstanceUID] = film.name
        except TriageError as error:
            typer.echo(f"{film.name}: {error}", err=True)
    if not names:
        raise TriageError("the node accepted no film")
    return names


def _at_rest(store: Store) -> bool:
    with store.read() as db:
        return not (studies.any_open(db) or outbox.waiting(db))


def _result(store: Store, study_uid: UID) -> Result | None:
    """None for what the node dropped."""
    with store.read() as db:
        return next(
            iter(results.standing(db, *Selection(study_uid=[study_uid]).conditions())), None
        )


def _show_outcome(name: str, result: Result | None, report: Dataset | None) -> None:
    unreported = (
        f"Recorded, with no report: {result.assessment.reason}"
        if result
        else "Dropped, since it is no radiograph."
    )
    typer.secho(f"\n{name}", bold=True)
    typer.echo(indent(describe_report(report) if report else unreported, "  "))


def _show_similar(settings: Settings, study_uid: UID, names: dict[UID, str]) -> None:
    typer.secho(f"\nSimilar cases, by C-FIND, for: {names[study_uid]}", bold=True)
    answers = hospital.find_similar(settings, study_uid)
    for answer in answers:
        typer.echo(f"  {answer.StudyDescription}  |  {names.get(answer.StudyInstanceUID, '')}")
    if not answers:
        typer.echo("  There is no film of another patient to compare it with.")


def _invite(settings: Settings, study_uid: UID | None) -> None:
    address = f"{hospital.LOOPBACK} {settings.port}"
    page = f"http://{hospital.LOOPBACK}:{settings.http_port}/"
    typer.secho(f"\nThe worklist is at {page}", bold=True)
    typer.echo(
        "The node serves until Ctrl-C, and then deletes its data. With DCMTK, try:\n"
        f"  storescu -aec TRIAGE {address} FILM.dcm\n"
        f"  findscu -S -aec TRIAGE_SIMILAR {address} -k QueryRetrieveLevel=STUDY"
        f" -k StudyInstanceUID={study_uid or 'UID'}\n"
        f"  curl {page}api/studies"
    )
    if _has_display():  # in a thread, since some browsers do not return until they are closed
        threading.Thread(target=webbrowser.open, args=(page,), daemon=True).start()


def _has_display() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
