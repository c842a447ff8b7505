"""Other DICOM applications: those that the node sends to, and those that may call it."""

import re
import socket
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Self

# PS3.5 6.2: up to 16 printable ASCII characters, no backslash, and no space that counts at an end.
_AE_TITLE = r"(?! )[ -\[\]-~]{1,16}(?<! )"


@dataclass(frozen=True)
class Destination:
    """Where reports go."""

    ae_title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(rf"({_AE_TITLE})@\[?([\w.:-]+?)\]?:([0-9]{{1,5}})", text)
        if not match or not 0 < int(match[3]) < 2**16:
            raise ValueError(f'"{text}" is not AET@HOST:PORT, as in ORTHANC@10.0.0.5:4242')
        return cls(match[1], match[2], int(match[3]))

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


@dataclass(frozen=True)
class Peer:
    """A caller that is let in. `host` is an address, a network such as 10.1.0.0/16, or a name."""

    ae_title: str
    host: str

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(rf"({_AE_TITLE})@([\w.:/-]+)", text)
        if not match:
            raise ValueError(f'"{text}" is not AET@HOST, as in ORTHANC@10.0.0.5')
        peer = cls(match[1], match[2])
        if not peer._is_named:
            ip_network(peer.host)
        return peer

    @property
    def _is_named(self) -> bool:
        return not re.search(r"[:/]|^[0-9.]+$", self.host)

    def matches(self, ae_title: str, address: str) -> bool:
        if ae_title != self.ae_title:
            return False
        caller = ip_address(address)
        caller = getattr(caller, "ipv4_mapped", None) or caller
        if not self._is_named:
            return caller in ip_network(self.host)
        try:
            # Looked up at each call, because a container's address changes when it restarts.
            found = socket.getaddrinfo(self.host, None)
        except socket.gaierror:
            return False
        return any(ip_address(entry[4][0]) == caller for entry in found)
