"""The settings that say what the node is called, who may call it, and how both prove it."""

from collections.abc import Callable
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    model_validator,
)

from triage_node.peers import Destination, Peer, Right, check_ae_title
from triage_node.tls import Credentials


def each(parse: Callable[[str], object]) -> BeforeValidator:
    """A list of texts or, as the environment gives it, one text with commas."""

    def parse_all(value: object) -> list[object]:
        items = value.split(",") if isinstance(value, str) else value
        if not isinstance(items, list | tuple):
            raise ValueError("must be a list of texts")
        texts = dict.fromkeys(str(item).strip() for item in items)
        return [parse(text) for text in texts if text]

    return BeforeValidator(parse_all)


Port = Annotated[int, Field(gt=0, lt=2**16)]
Location = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
AeTitle = Annotated[str, AfterValidator(check_ae_title)]


class Access(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    host: IPvAnyAddress = IPv4Address("127.0.0.1")
    port: Port = 11112
    ae_title: AeTitle = "TRIAGE"
    similar_ae_title: AeTitle = "TRIAGE_SIMILAR"
    peers: Annotated[tuple[Peer, ...], each(Peer.parse)] = ()
    move_destinations: Annotated[tuple[Destination, ...], each(Destination.parse)] = ()
    tls_certificate: Location | None = None
    tls_key: Location | None = None
    tls_trusted: Location | None = None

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
