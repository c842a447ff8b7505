"""Throwaway certificates."""

import subprocess
from pathlib import Path

from tests.needs import program
from triage_node.tls import Credentials


class Authority:
    def __init__(self, folder, name="authority"):
        self.folder = Path(folder)
        self.key, self.certificate = self._make(name, "-addext", "keyUsage=critical,keyCertSign")

    def issue(self, name, names="IP:127.0.0.1"):
        """Credentials that trust this authority."""
        signed = ["-CA", self.certificate, "-CAkey", self.key]
        signed += ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        key, certificate = self._make(name, *signed)
        return Credentials(certificate, key, self.certificate)

    def _make(self, name, *options):
        key, certificate = self.folder / f"{name}.key", self.folder / f"{name}.pem"
        command = [program("openssl"), "req", "-x509", "-days", "1", "-subj", f"/CN={name}"]
        command += ["-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
        subprocess.run([*command, *options], check=True, capture_output=True)
        return key, certificate


def settings_of(credentials):
    return {f"tls_{name}": str(path) for name, path in vars(credentials).items()}


def dcmtk_options(credentials):
    return ["+tls", credentials.key, credentials.certificate, "+cf", credentials.trusted]
