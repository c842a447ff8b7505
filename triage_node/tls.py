"""DICOM over TLS 1.2 or later (PS3.15 B.12), in which both ends show a certificate."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from triage_node.errors import TriageError

# For TLS 1.2, BCP 195 recommends forward secrecy with authenticated encryption. 1.3 has no other.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM:!aNULL:!aDSS:!PSK"


@dataclass(frozen=True)
class Credentials:
    """PEM files. Of authorities only those in `trusted` count, and none of the system's."""

    certificate: Path
    key: Path
    trusted: Path

    def server(self) -> ssl.SSLContext:
        context = self._context(ssl.PROTOCOL_TLS_SERVER)
        context.num_tickets = 0  # no session is resumed, so every caller shows its certificate
        context.options |= ssl.OP_NO_TICKET
        return context

    def client(self) -> ssl.SSLContext:
        """It also checks that the peer's certificate names the host that was called."""
        return self._context(ssl.PROTOCOL_TLS_CLIENT)

    def _context(self, protocol: int) -> ssl.SSLContext:
        for name, path in vars(self).items():
            try:
                path.open("rb").close()
            except OSError as error:
                raise TriageError(f"setting tls_{name}: {path}: {error.strerror}") from None

        context = ssl.SSLContext(protocol)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(_CIPHERS)
        context.verify_mode = ssl.CERT_REQUIRED
        # So a site can trust one peer's own certificate, and not all that its issuer has signed.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            context.load_verify_locations(self.trusted)
        except ssl.SSLError:
            raise TriageError(
                f"setting tls_trusted: {self.trusted} holds no PEM certificate"
            ) from None
        try:
            context.load_cert_chain(self.certificate, self.key, password=self._refuse_password)
        except ssl.SSLError as error:
            raise TriageError(
                f"settings tls_certificate and tls_key: {self.certificate} and {self.key} "
                f"are not a PEM certificate and its key ({describe(error)})"
            ) from None
        return context

    def _refuse_password(self) -> NoReturn:
        """Otherwise OpenSSL would ask for it on a terminal that a service does not have."""
        raise TriageError(f"setting tls_key: {self.key} is encrypted; give a key with no password")


def describe(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not accepted: {error.verify_message.rstrip('.')}"
    return (error.reason or "unreadable").lower().replace("_", " ")
