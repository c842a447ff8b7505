"""How the node calls another DICOM application, and what its calls in both directions share."""

import os
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from ipaddress import ip_address

from pydicom.uid import UID
from pynetdicom.association import Association
from pynetdicom.events import EventHandlerType
from pynetdicom.presentation import PresentationContext

from triage_node.errors import TriageError
from triage_node.link import Link
from triage_node.peers import Destination
from triage_node.settings.access import Access
from triage_node.transport import ANSWER_SECONDS, describe, shut_down


class UnavailableError(TriageError):
    """No association came about. The message is the cause, as in "it rejected the association"."""


@contextmanager
def associate(
    access: Access,
    to: Destination,
    contexts: Sequence[PresentationContext],
    handlers: Sequence[EventHandlerType] = (),
) -> Iterator[Association]:
    """An association in which at least one of the contexts was accepted, released at the end.

    Raises UnavailableError. A handler of EVT_CONN_OPEN gets the association before it is
    negotiated, so that another thread can `hang_up` on a peer that stalls.
    """
    connection, address = connect(access, to)
    with connection:
        association = Link("requestor", connection, (address, to.port))
        association.requestor.ae_title, association.acceptor.ae_title = access.ae_title, to.ae_title
        association.requestor.requested_contexts = list(_numbered(contexts))
        for handler in handlers:
            association.bind(*handler)
        association.request()
        if not association.is_established:
            raise UnavailableError(_why_not(association, bool(access.tls)))
        try:
            yield association
        except BaseException:
            association.kill()  # a release would wait for the end of what was under way
            raise
        association.release()


def listen(host: str, port: int, purpose: str) -> socket.socket:
    """`::` is every address, IPv4 too."""
    address = ip_address(host)
    is_ipv6 = address.version == 6
    try:
        return socket.create_server(
            (host, port),
            family=socket.AF_INET6 if is_ipv6 else socket.AF_INET,
            backlog=socket.SOMAXCONN,
            dualstack_ipv6=is_ipv6 and address.is_unspecified and socket.has_dualstack_ipv6(),
        )
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise TriageError(f"cannot listen for {purpose} on {host} port {port}: {cause}") from None


def hang_up(association: Association) -> None:
    """End an association in any state, and from any thread."""
    if (transport := association.dul.socket) and (connection := transport.socket):
        shut_down(connection)


def connect(access: Access, to: Destination) -> tuple[socket.socket, str]:
    """A connection, and which of the host's addresses took it."""
    try:
        context = access.tls.client() if access.tls else None
        connection = socket.create_connection((to.host, to.port), ANSWER_SECONDS)
        address = connection.getpeername()[0]
    except TriageError as error:
        raise UnavailableError(str(error)) from None
    except (socket.gaierror, UnicodeError):
        raise UnavailableError(f"the name {to.host} is not found") from None
    except OSError as error:
        raise UnavailableError(f"it does not answer: {error.strerror or 'timed out'}") from None
    if not context:
        return connection, address
    try:
        return context.wrap_socket(connection, server_hostname=to.host), address
    except ssl.SSLCertVerificationError as error:
        raise UnavailableError(describe(error)) from None
    except OSError as error:
        raise UnavailableError(
            f"{describe(error)}; check that it speaks TLS, and trusts the node's certificate"
        ) from None


def _numbered(contexts: Sequence[PresentationContext]) -> Iterator[PresentationContext]:
    for number, context in enumerate(map(copy, contexts)):
        context.context_id = 2 * number + 1
        yield context


def _why_not(association: Link, uses_tls: bool) -> str:
    answer, fault = association.acceptor.primitive, association.transport.fault
    if answer and association.is_rejected:
        return (
            f"it rejected the association ({answer.reason_str}); "
            f"check its AE title, and that it knows the node as {association.requestor.ae_title}"
        )
    if association.rejected_contexts:
        kinds = {UID(cx.abstract_syntax or "").name for cx in association.rejected_contexts}
        return f"it does not accept {' or '.join(sorted(kinds))}"
    cause = describe(fault) if fault else "it did not answer the request for an association"
    # In TLS 1.3 a client learns only now that its certificate was refused.
    hint = "that it trusts the node's certificate" if uses_tls else "whether it expects TLS"
    return f"{cause}; check its port, and {hint}"
