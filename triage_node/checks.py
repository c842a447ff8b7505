"""Tries what a node with some settings would need, and changes nothing here or in a PACS."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom.uid import generate_uid
from pynetdicom import build_context
from sqlalchemy import func, select

from triage_node.delivery.channel import Channel
from triage_node.delivery.routing import channels
from triage_node.delivery.sr import REPORTS
from triage_node.dicom.intake import RADIOGRAPHS
from triage_node.dicom.pacs import FIND, MOVE, RequestFailedError, asking
from triage_node.errors import TriageError
from triage_node.line import Line
from triage_node.model.site import site_model
from triage_node.network import associate, listen
from triage_node.peers import Destination, Peer
from triage_node.settings import Settings
from triage_node.store import Store, migrations, pairing
from triage_node.store.folder import DATABASE, DataFolder
from triage_node.tls import Credentials
from triage_node.web.server import https_context

# It says what it found, or raises TriageError.
Probe = Callable[[], str]


@dataclass(frozen=True)
class Verdict:
    subject: str
    passed: bool
    detail: str


def run_checks(settings: Settings) -> Iterator[Verdict]:
    for subject, probe in _probes(settings):
        try:
            yield Verdict(subject, True, probe())
        except TriageError as error:
            yield Verdict(subject, False, str(error))


def _probes(settings: Settings) -> Iterator[tuple[str, Probe]]:
    yield "model", lambda: site_model(settings).identity
    yield "data folder", partial(_data_folder, settings)
    if url := settings.database_url:
        yield "database", partial(_postgresql, settings.data_dir, url.get_secret_value())
    yield "DICOM port", partial(_port, settings.data_dir, str(settings.host), settings.port)
    yield (
        "HTTP port",
        partial(_port, settings.data_dir, str(settings.http_host), settings.http_port),
    )
    if settings.https_certificate:
        yield "HTTPS", partial(_https, settings)
    if settings.tls:
        yield "TLS", partial(_tls, settings.tls)
    for peer in settings.peers:
        yield f"peer {peer}", partial(_peer, peer)
    for channel in channels(settings):
        yield f"reports to {channel.address}", partial(_channel, settings, channel)
    for destination in settings.move_destinations:
        yield f"moves to {destination}", partial(_move_destination, settings, destination)
    if archive := settings.archive:
        line = Line(settings, archive)
        uses = {"catching up": settings.catch_up_hours, "retention": not settings.delete_by_age}
        if purposes := " and ".join(purpose for purpose, used in uses.items() if used):
            yield f"C-FIND on {archive}, for {purposes}", partial(_find, line)
        if settings.catch_up_hours:
            yield f"C-MOVE from {archive}, for catching up", partial(_move, line)


def _data_folder(settings: Settings) -> str:
    """A new one is not made, since whoever checks may not be the user who will run the node."""
    root = settings.data_dir
    if not _is_set_up(root):
        _check_writable(next(path for path in (root, *root.parents) if os.path.lexists(path)))
        return f"{root} will be set up at the first start"
    folder = DataFolder(root)
    for path in (root, folder.spool, root / "films", root / "reduced"):
        _check_writable(path)
    if not settings.database_url:
        _sqlite(root)
    disk = folder.disk()
    room = f"{root} has {disk.free / 1e9:,.1f} GB free"
    if disk.is_low:
        raise TriageError(f"{room}, which is so little that films are refused")
    return room


def _check_writable(folder: Path) -> None:
    if not (os.access(folder, os.W_OK | os.X_OK) and folder.is_dir()):
        raise TriageError(f"{folder} is not a folder that you may write to")


def _is_set_up(root: Path) -> bool:
    return os.path.lexists(root / DATABASE) or pairing.is_marked(root)


def _sqlite(root: Path) -> None:
    """An older database passes, because the node brings it up to date."""
    with closing(Store(root)) as store, migrations.explained(store):
        if not os.access(store.name, os.W_OK):
            raise TriageError(f"cannot write to {store.name}; check its owner and mode")
        with store.read() as db:
            migrations.check_pair(store, db, root)


def _postgresql(root: Path, url: str) -> str:
    with (
        TemporaryDirectory() as stand_in,  # the real folder may be yet to be made
        closing(Store(Path(stand_in), url)) as store,
        migrations.explained(store),
    ):
        with store.write() as db:
            migrations.check_pair(store, db, root)
            if not db.scalar(select(func.has_schema_privilege(func.current_schema(), "CREATE"))):
                raise TriageError(f"the user may not make tables in {store.name}; let it own that")
        return f"{store.name} can be used"


def _port(data_dir: Path, host: str, port: int) -> str:
    if _is_set_up(data_dir) and DataFolder(data_dir).is_occupied():
        return "not tried, as the node is running"
    listen(host, port, "callers").close()
    return f"{port} is free on {host}"


def _tls(credentials: Credentials) -> str:
    trusted = credentials.server().cert_store_stats()["x509"]
    return f"the key fits {credentials.certificate}; trusted certificates: {trusted}"


def _https(settings: Settings) -> str:
    https_context(settings)
    return f"the key fits {settings.https_certificate}"


def _peer(peer: Peer) -> str:
    if not (networks := dict.fromkeys(peer.networks())):
        raise TriageError(f"the name {peer.host} is not found")
    return f"may call from {', '.join(map(str, networks))}"


def _channel(settings: Settings, channel: Channel) -> str:
    return "not tried, as the node is silent" if settings.silent else channel.check()


def _move_destination(settings: Settings, destination: Destination) -> str:
    with associate(settings, destination, [*REPORTS, *map(build_context, RADIOGRAPHS)]) as called:
        kinds = {context.abstract_syntax for context in called.accepted_contexts}
    takes = {"films": kinds & set(RADIOGRAPHS), "reports": kinds - set(RADIOGRAPHS)}
    return f"it accepts {' and '.join(name for name, accepted in takes.items() if accepted)}"


def _find(line: Line) -> str:
    """A PACS may agree to the service and then refuse the request, so one is made."""
    try:
        with asking(line, FIND) as pacs:
            pacs.find("STUDY", StudyInstanceUID=generate_uid(prefix=None))
    except TriageError as error:
        raise TriageError(
            f"{error}; register the node's AE title and address in the PACS, with the right to "
            "query. If it grants no such right, see the settings catch_up_hours and delete_by_age"
        ) from None
    return "it answers a query"


def _move(line: Line) -> str:
    """The study does not exist, to which a PACS may well answer with a failure."""
    with asking(line, MOVE) as pacs, suppress(RequestFailedError):
        pacs.move("STUDY", StudyInstanceUID=generate_uid(prefix=None))
    return "it takes a request"
