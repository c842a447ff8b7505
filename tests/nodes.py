"""A real `triage-node serve` process on free ports, and a PACS for it to report to."""

import json
import os
import random
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from itertools import cycle
from pathlib import Path

import httpx
from pydicom import Dataset
from pynetdicom import AE, evt
from pynetdicom.sop_class import ComprehensiveSRStorage, StudyRootQueryRetrieveInformationModelFind

LOOPBACK = "127.0.0.1"
COMMAND = str(Path(sys.executable).with_name("triage-node"))


# Below the range from which outgoing connections take theirs, as one might during a restart.
# Each of pytest-xdist's processes has its share, since a port is free until its server starts.
_PROCESS = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_SHARE = range(2000, 16000)[_PROCESS :: int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))]
_PORTS = cycle(random.SystemRandom().sample(_SHARE, len(_SHARE)))


def free_port():
    while True:
        with suppress(OSError), socket.create_server((LOOPBACK, next(_PORTS))) as listener:
            return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.02)
    return value


def environment(**variables):
    """Ours, without the settings of a site."""
    return {k: v for k, v in os.environ.items() if not k.startswith("TRIAGE_")} | variables


def run(*arguments, **variables):
    command = [COMMAND, *map(str, arguments)]
    env = environment(**variables)
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


class Node:
    """`with Node(folder, pacs=["ORTHANC@127.0.0.1:4242"]) as node:`; keywords are settings."""

    def __init__(self, folder, *, data_dir=None, role="serve", **settings):
        self.role = role
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data_dir = data_dir or self.folder / "data"
        self.log_file = self.folder / "node.log"
        self.settings = {"port": free_port(), "http_port": free_port(), "workers": 1} | settings
        self.port = self.settings["port"]
        self.http_port = self.settings["http_port"]
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
        print(self.log_file.read_text())  # pytest shows it if the test failed

    def start(self):
        return self.launch().wait_until_healthy()

    def launch(self):
        config = self.folder / "node.toml"
        config.write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in self.settings.items()))
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [COMMAND, self.role, "--config", config, "--data-dir", self.data_dir],
                stderr=log,
                env=environment(),
                start_new_session=True,
            )
        return self

    def wait_until_healthy(self):
        wait_for(lambda: self.health() == 200, seconds=300)  # a first start compiles the kernels
        return self

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """Pull the plug on the node and its workers."""
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def health(self):
        assert self.process.poll() is None, self.log_file.read_text()
        with suppress(httpx.TransportError):
            url = f"http://{LOOPBACK}:{self.http_port}/healthz"
            return httpx.get(url, trust_env=False, verify=False).status_code
        return None

    def metrics(self):
        """The samples of /metrics, by their names with any labels."""
        page = httpx.get(f"http://{LOOPBACK}:{self.http_port}/metrics", trust_env=False)
        lines = page.raise_for_status().text.splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def command(self, name, *arguments):
        """Run another command with this node's settings."""
        return run(
            name, "--config", self.folder / "node.toml", "--data-dir", self.data_dir, *arguments
        )

    def events(self, name):
        """The log's entries for one kind of event."""
        lines = self.log_file.read_text().split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [entry for entry in entries if entry["event"] == name]

    def rows(self, sql):
        if url := self.settings.get("database_url"):
            import psycopg

            with psycopg.connect(url) as database:
                return database.execute(sql).fetchall()
        with closing(sqlite3.connect(self.data_dir / "triage.sqlite")) as database:
            return database.execute(sql).fetchall()

    def wait_until_assessed(self):
        wait_for(lambda: not self.rows("SELECT 1 FROM jobs"))

    def store(self, film, calling="MODALITY"):
        """C-STORE a dataset in its own transfer syntax, and return the status."""
        ae = AE(calling)
        ae.add_requested_context(film.SOPClassUID, film.file_meta.TransferSyntaxUID)
        association = ae.associate(LOOPBACK, self.port, ae_title="TRIAGE")
        status = association.send_c_store(film)
        association.release()
        return status.Status

    def similar(self, **keys):
        """C-FIND on TRIAGE_SIMILAR. Returns the answers and the final status dataset."""
        model = StudyRootQueryRetrieveInformationModelFind
        query = Dataset()
        query.update({"QueryRetrieveLevel": "STUDY"} | keys)
        ae = AE("VIEWER")
        ae.add_requested_context(model)
        association = ae.associate(LOOPBACK, self.port, ae_title="TRIAGE_SIMILAR")
        *pending, (status, _) = association.send_c_find(query, model)
        association.release()
        return [answer for _, answer in pending], status


class Pacs:
    """Receives reports. It answers with `statuses` in turn, and after those with success."""

    def __init__(self, statuses=(), syntaxes=None):
        self.port = free_port()
        self.address = f"PACS@{LOOPBACK}:{self.port}"
        self.statuses = list(statuses)
        self.reports = []
        self._ae = AE("PACS")
        self._ae.add_supported_context(ComprehensiveSRStorage, syntaxes)

    def __enter__(self):
        handlers = [(evt.EVT_C_STORE, self._receive)]
        self._ae.start_server((LOOPBACK, self.port), block=False, evt_handlers=handlers)
        return self

    def __exit__(self, *_):
        self._ae.shutdown()

    def hang_up(self):
        """Close every connection, with no word to the other end."""
        for association in self._ae.active_associations:
            association.dul.socket.socket.shutdown(socket.SHUT_RDWR)

    def _receive(self, event):
        self.reports.append(event.dataset)
        return self.statuses.pop(0) if self.statuses else 0x0000

    def reports_on(self, film, count=1):
        """Wait for at least `count` reports in the film's study, and return all of them."""

        def arrived():
            found = [r for r in self.reports if r.StudyInstanceUID == film.StudyInstanceUID]
            return found if len(found) >= count else None

        return wait_for(arrived)
