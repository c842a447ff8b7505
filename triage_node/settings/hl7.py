"""The settings of HL7 messages."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator

from triage_node.settings.kinds import Group, each


@dataclass(frozen=True)
class Receiver:
    host: str
    port: int
    uses_tls: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"mllp(\+tls)?://\[?([\w.:-]+?)\]?:([0-9]{1,5})", text)
        if not match or not 0 < int(match[3]) < 2**16:
            raise ValueError(f'"{text}" is not mllp://HOST:PORT or mllp+tls://HOST:PORT')
        return cls(match[2], int(match[3]), bool(match[1]))

    def __str__(self) -> str:
        return f"mllp{'+tls' if self.uses_tls else ''}://{self.host}:{self.port}"


def _check_party(text: str) -> str:
    if not text.isprintable() or re.search(r'[|~\\&"]|@.*@', text):
        raise ValueError(f'{text!r} is not APPLICATION or APPLICATION@FACILITY, without | ~ \\ & "')
    return text


Party = Annotated[str, AfterValidator(_check_party)]


class Hl7(Group):
    """HL7."""

    hl7: Annotated[tuple[Receiver, ...], each(Receiver.parse)] = ()
    """Who is told of urgent films by [HL7](hl7.md), each as `mllp://HOST:PORT` or
    `mllp+tls://HOST:PORT`."""
    hl7_message: Literal["order", "result"] = "order"
    """`order` raises the order of a `stat` film. `result` sends a preliminary result on a `stat`
    or `high` film."""
    hl7_from: Party = "TRIAGE-NODE"
    """The node, as `APPLICATION@FACILITY` (MSH-3 and MSH-4)."""
    hl7_to: Party = ""
    """The receiver, likewise (MSH-5 and MSH-6)."""
