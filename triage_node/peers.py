"""Other DICOM applications: those that the node sends to, and those that may call it."""

import re
import socket
from dataclasses import dataclass
from enum import StrEnum
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Self

# PS3.5 6.2: up to 16 printable ASCII characters, no backslash, and no space that counts at an end.
_AE_TITLE = r"(?! )[ -\[\]-~]{1,16}(?<! )"


def check_ae_title(text: str) -> str:
    if not re.fullmatch(_AE_TITLE, text):
        raise ValueError(
            f"{text!r} is not an AE title: use 1 to 16 ASCII characters, "
            "with no backslash and no space at either end"
        )
    return text


class Right(StrEnum):
    STORE = "store"
    QUERY = "query"
    SIMILAR = "similar"


@dataclass(frozen=True)
class Destination:
    """Where reports go, or what a C-MOVE asks for."""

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
    rights: frozenset[Right] = frozenset(Right)

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(rf"({_AE_TITLE})@([\w.:/-]+)((?: +\w+)*)", text)
        if not match:
            raise ValueError(f'"{text}" is not AET@HOST and its rights, as in CR1@10.0.0.5 store')
        rights = match[3].split() or list(Right)
        if unknown := [word for word in rights if word not in list(Right)]:
            raise ValueError(f'"{unknown[0]}" is not a right; there are {", ".join(Right)}')
        peer = cls(match[1], match[2], frozenset(map(Right, rights)))
        if not peer._is_named:
            ip_network(peer.host)
        return peer

    def __str__(self) -> str:
        return " ".join([f"{self.ae_title}@{self.host}", *(r for r in Right if r in self.rights)])

    @property
    def _is_named(self) -> bool:
        return not re.search(r"[:/]|^[0-9.]+$", self.host)

    def matches(self, ae_title: str, address: str) -> bool:
        if ae_title != self.ae_title:
            return False
        caller = ip_address(address)
        caller = getattr(caller, "ipv4_mapped", None) or caller
        return any(caller in network for network in self.networks())

    def networks(self) -> list[IPv4Network | IPv6Network]:
        """Where the peer may call from. Empty if its name is not found."""
        if not self._is_named:
            return [ip_network(self.host)]
        try:
            # Looked up at each call, because a container's address changes when it restarts.
            found = socket.getaddrinfo(self.host, None)
        except (OSError, UnicodeError):
            return []
        return [ip_network(entry[4][0]) for entry in found]
