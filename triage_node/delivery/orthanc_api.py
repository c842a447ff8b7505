"""The little of Orthanc's REST API that labels need. No error quotes a request or an answer."""

import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlsplit

import httpx

from triage_node.delivery.channel import RefusedError
from triage_node.network import UnavailableError
from triage_node.settings.orthanc import Orthanc
from triage_node.store.orthanc_labels import StudyKey
from triage_node.tls import describe
from triage_node.transport import ANSWER_SECONDS, shut_down

_NOT_ORTHANC = "it does not answer as Orthanc does; check orthanc_url"
_MOST_STUDIES = 100  # with one UID
_WILD = re.compile(r"[*?\\]")


class Api:
    """For one thread, but for `cut`. Requests raise UnavailableError or RefusedError."""

    def __init__(self, url: str, settings: Orthanc) -> None:
        self._url, self._settings = url, settings
        self._socket: socket.socket | None = None
        self._is_cut = False

    @property
    def place(self) -> str:
        """HOST:PORT"""
        url = urlsplit(self._url)
        return url.netloc if url.port else f"{url.netloc}:{443 if url.scheme == 'https' else 80}"

    @contextmanager
    def connected(self) -> Iterator[str]:
        """Gives the version of an Orthanc that has labels. The requests below go inside."""
        user, password = self._settings.orthanc_user, self._settings.orthanc_password
        self._http = httpx.Client(
            base_url=self._url,
            auth=None if password is None else (user, password.get_secret_value()),
            verify=self._trust,
            timeout=ANSWER_SECONDS,
            trust_env=False,  # neither a proxy nor a redirect may lead the login elsewhere
            follow_redirects=False,
        )
        with self._http:
            yield self._version()

    def cut(self) -> None:
        self._is_cut = True
        if self._socket:
            shut_down(self._socket)

    def find(self, study: StudyKey) -> list[str]:
        """Orthanc's IDs for the study. Its matching is loose, so the answers are compared here."""
        keys = {"StudyInstanceUID": study.study_uid}
        if _WILD.search(study.study_uid):  # Orthanc refuses such a query, and has no escape
            keys = {"PatientID": _WILD.sub("?", study.patient_id)}
        query = {"Level": "Study", "Query": keys, "Expand": True, "Limit": _MOST_STUDIES}
        found = self._ask("POST", "tools/find", query)
        return [each["ID"] for each in found if _key(each) == study]

    def labels(self, orthanc_id: str) -> list[str]:
        return list(self._ask("GET", _labels_of(orthanc_id)))

    def add_label(self, orthanc_id: str, label: str) -> None:
        self._ask("PUT", f"{_labels_of(orthanc_id)}/{label}")

    def remove_label(self, orthanc_id: str, label: str) -> None:
        self._ask("DELETE", f"{_labels_of(orthanc_id)}/{label}")

    def _version(self) -> str:
        try:
            system = self._ask("GET", "system")
        except RefusedError as error:
            raise UnavailableError(f"{error}; check orthanc_url and the user's rights") from None
        version = str(system.get("Version")) if isinstance(system, dict) else ""
        if not re.fullmatch(r"\d[\d.]{1,15}|mainline[\w.-]{0,50}", version):
            raise UnavailableError(_NOT_ORTHANC)
        if "HasLabels" not in system:
            raise UnavailableError(
                f"it is Orthanc {version}, and labels need 1.12 or later; "
                "upgrade it, or unset orthanc_url"
            )
        if not system["HasLabels"]:
            raise UnavailableError("its database plugin has no labels; upgrade the plugin")
        if system.get("ReadOnly"):
            raise UnavailableError("it is set to ReadOnly, and takes no labels")
        return version

    def _ask(self, method: str, path: str, body: object = None) -> Any:
        if self._is_cut:
            raise UnavailableError("the node is stopping")
        try:
            answer = self._http.request(method, path, json=body, extensions={"trace": self._watch})
        except httpx.RequestError as error:
            raise UnavailableError(_why_not(error)) from None
        if answer.status_code == httpx.codes.UNAUTHORIZED:
            raise UnavailableError("it refuses the login; check orthanc_user and orthanc_password")
        if answer.is_redirect:
            raise UnavailableError("it redirects; set orthanc_url to the final address")
        if not answer.is_success:
            raise RefusedError(f"HTTP status {answer.status_code}")
        try:
            return answer.json() if answer.content else None
        except ValueError:
            raise UnavailableError(_NOT_ORTHANC) from None

    def _watch(self, event: str, details: dict[str, Any]) -> None:
        """Keeps the socket, since to close a client does not wake the thread that waits on it."""
        if event in ("connection.connect_tcp.complete", "connection.start_tls.complete"):
            self._socket = details["return_value"].get_extra_info("socket")

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        path = self._settings.orthanc_trusted
        try:
            context = ssl.create_default_context(cafile=path)
        except OSError as error:
            cause = "no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise UnavailableError(f"setting orthanc_trusted: {path}: {cause}") from None
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as for DICOM
        return context


def _labels_of(orthanc_id: str) -> str:
    return f"studies/{quote(orthanc_id, safe='')}/labels"


def _key(study: dict[str, Any]) -> StudyKey:
    tags = study["PatientMainDicomTags"] | study["MainDicomTags"]
    return StudyKey(*(tags.get(name, "").strip() for name in ("PatientID", "StudyInstanceUID")))


def _why_not(error: BaseException) -> str:
    root = error
    while not isinstance(root, OSError) and (deeper := root.__cause__ or root.__context__):
        root = deeper
    match root:
        case ssl.SSLError():
            return f"{describe(root)}; check orthanc_url and orthanc_trusted"
        case socket.gaierror():
            return "its name is not found"
        case OSError():
            return f"it does not answer: {root.strerror or 'timed out'}"
        case _:
            return _NOT_ORTHANC
