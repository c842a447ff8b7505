"""The settings that say what the node is called, who may call it, and how both prove it."""

from ipaddress import IPv4Address
from typing import Annotated, Self

from pydantic import (
    IPvAnyAddress,
    model_validator,
)

from triage_node.peers import Destination, Peer, Right
from triage_node.settings.kinds import AeTitle, Group, Location, Port, each
from triage_node.tls import Credentials


class Access(Group):
    """DICOM."""

    host: IPvAnyAddress = IPv4Address("127.0.0.1")
    """The address for DICOM. Any but loopback needs `peers`."""
    port: Port = 11112
    """The DICOM port."""
    ae_title: AeTitle = "TRIAGE"
    """The title that takes films, and by which the node calls others."""
    similar_ae_title: AeTitle = "TRIAGE_SIMILAR"
    """The title that finds similar cases."""
    index_ae_title: AeTitle = "TRIAGE_INDEX"
    """The title to which the PACS sends what [`index` pulls](similar.md#from-the-pacs)."""
    index_port: Port = 11113
    """Its port, on `host`. It is open only during a pull."""
    peers: Annotated[tuple[Peer, ...], each(Peer.parse)] = ()
    """Who may call, each as `AET@HOST`, and then its rights if it is not to have all. The host is
    an address, a network or a name. With none, any caller on this machine is served."""
    move_destinations: Annotated[tuple[Destination, ...], each(Destination.parse)] = ()
    """Where a [C-MOVE](queries.md#retrieving) may send, besides each `pacs`, as `AET@HOST:PORT`."""
    tls_certificate: Location | None = None
    """The node's certificate. With it and the next two, every DICOM connection uses TLS."""
    tls_key: Location | None = None
    """Its private key."""
    tls_trusted: Location | None = None
    """The certificates by which peers are trusted."""

    @property
    def tls(self) -> Credentials | None:
        """If there are any, every DICOM connection uses them, in both directions."""
        if self.tls_certificate and self.tls_key and self.tls_trusted:
            return Credentials(self.tls_certificate, self.tls_key, self.tls_trusted)
        return None

    def rights(self, ae_title: str, address: str) -> frozenset[Right]:
        """What a caller may do, by all the entries that fit it. Empty for a stranger."""
        if not self.peers:
            return frozenset(Right)  # the node then listens on loopback
        fitting = [peer for peer in self.peers if peer.matches(ae_title, address)]
        return frozenset(right for peer in fitting for right in peer.rights)

    @model_validator(mode="after")
    def _strangers_stay_out(self) -> Self:
        if not self.host.is_loopback and not self.peers:
            raise ValueError(
                f"to listen on {self.host}, list who may call, as in peers = ['ORTHANC@10.0.0.5']"
            )
        return self

    @model_validator(mode="after")
    def _titles_differ(self) -> Self:
        if self.ae_title == self.similar_ae_title:
            raise ValueError("ae_title and similar_ae_title must differ")
        if self.index_ae_title == self.ae_title:
            raise ValueError("index_ae_title and ae_title must differ, or old films are reported")
        return self

    @model_validator(mode="after")
    def _destinations_differ(self) -> Self:
        titles = [destination.ae_title for destination in self.move_destinations]
        if twice := {title for title in titles if titles.count(title) > 1}:
            raise ValueError(f"move_destinations has two addresses for {min(twice)}")
        return self

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if not self.tls and (self.tls_certificate or self.tls_key or self.tls_trusted):
            raise ValueError("TLS needs all of tls_certificate, tls_key and tls_trusted")
        return self
