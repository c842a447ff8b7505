"""What the node's DICOM connections share, in both directions."""

import socket
from contextlib import suppress

from pynetdicom import AE, _config
from pynetdicom.association import Association
from pynetdicom.events import Event

AE_TITLE = "TRIAGE"
SIMILAR_AE_TITLE = "TRIAGE_SIMILAR"


def application_entity(title: str = AE_TITLE) -> AE:
    # pynetdicom would format every PDU and identifier for a log that nobody keeps.
    _config.LOG_HANDLER_LEVEL = "none"
    _config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
    ae = AE(title)
    ae.connection_timeout = ae.acse_timeout = 10
    ae.dimse_timeout = 30
    ae.network_timeout = 60
    return ae


def tune_socket(event: Event) -> None:
    """For EVT_CONN_OPEN. Small messages leave at once, and a stall within a PDU times out."""
    if connection := _socket(event.assoc):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(event.assoc.network_timeout)


def hang_up(association: Association) -> None:
    """End an association in any state. `abort` would wait for a peer that has stalled."""
    if connection := _socket(association):
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


def _socket(association: Association) -> socket.socket | None:
    transport = association.dul.socket
    return transport.socket if transport else None
