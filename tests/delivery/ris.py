"""A RIS made of hl7apy's MLLP server and strict validator."""

import threading

from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.mllp import AbstractHandler, MLLPServer
from hl7apy.parser import parse_message

from tests.nodes import LOOPBACK, free_port


def validated(text):
    message = parse_message(text, validation_level=VALIDATION_LEVEL.STRICT)
    message.validate()
    return message


def field(text, name, number):
    """As it is on the wire, in the first such segment."""
    fields = next(s for s in text.split("\r") if s.startswith(name)).split("|")
    return dict(enumerate(fields, name == "MSH")).get(number, "")


def acknowledgement(code, control_id):
    return (
        "\x0bMSH|^~\\&|RIS||||20260101120000||ACK|1|P|2.5.1\r"
        f"MSA|{code}|{control_id}|No order for Test Patient\r"
        "ERR|||204^Test Patient is unknown^HL70357|E\r\x1c\r"
    )


class Ris:
    """It answers with `codes` in turn, and after those with AA. "stray" is for another message."""

    def __init__(self, *codes, tls=None):
        self.port = free_port()
        self.address = f"mllp{'+tls' if tls else ''}://{LOOPBACK}:{self.port}"
        self.codes, self.messages, self._tls = list(codes), [], tls

    def __enter__(self):
        handlers = dict.fromkeys(["ORM^O01^ORM_O01", "ORU^R01^ORU_R01"], (_Handler, self))
        self._server = MLLPServer(LOOPBACK, self.port, handlers)
        if self._tls:
            self._server.socket = self._tls.server().wrap_socket(self._server.socket, True)
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(AbstractHandler):
    def __init__(self, message, ris):
        super().__init__(message)
        self.ris = ris

    def reply(self):
        control_id = validated(self.incoming_message).msh.msh_10.value
        self.ris.messages.append(self.incoming_message)
        code = self.ris.codes.pop(0) if self.ris.codes else "AA"
        return (
            acknowledgement("AA", "another")
            if code == "stray"
            else acknowledgement(code, control_id)
        )
