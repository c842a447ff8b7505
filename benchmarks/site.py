"""A real node in a temporary folder, and DCMTK as the modalities that send to it."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

LOOPBACK = "127.0.0.1"
#: DCMTK and Orthanc read it. Without it each small message waits 40 ms for an acknowledgement.
NO_DELAY = {"TCP_NODELAY": "1"}
LARGEST_PDU = 131072  # that DCMTK can send or receive


@dataclass(frozen=True)
class Node:
    port: int
    http_port: int
    data_dir: Path
    process: psutil.Process

    def count(self, table: str) -> int:
        with closing(sqlite3.connect(self.data_dir / "triage.sqlite")) as database:
            return int(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0])

    def wait_until_assessed(self) -> None:
        wait_for(lambda: not self.count("jobs"))

    def cpu_seconds(self) -> float:
        """Its workers' too."""
        family = [self.process, *self.process.children(recursive=True)]
        return float(sum(sum(each.cpu_times()[:2]) for each in family))


@contextmanager
def serving(**settings: object) -> Iterator[Node]:
    """`triage-node serve`, once it is healthy. It has its defaults, but for `settings`."""
    with tempfile.TemporaryDirectory(prefix="triage-benchmark-") as name:
        port, http_port, data_dir = free_port(), free_port(), Path(name, "data")
        settings |= {"port": port, "http_port": http_port, "data_dir": str(data_dir)}
        config = Path(name, "node.toml")
        config.write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()))
        command = [str(Path(sys.executable).with_name("triage-node")), "serve", "--config", config]
        with running(command, Path(name), f"http://{LOOPBACK}:{http_port}/healthz") as process:
            yield Node(port, http_port, data_dir, process)


@contextmanager
def running(command: Sequence[str | Path], folder: Path, url: str) -> Iterator[psutil.Process]:
    """A server, from when `url` answers with success. Its log is kept in the folder."""

    def is_up() -> bool:
        if process.poll() is not None:
            raise SystemExit(f"{command[0]} has ended:\n{log.read_text()}")
        with suppress(httpx.TransportError):
            return client.get(url).is_success
        return False

    log = folder / "server.log"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TRIAGE_")} | NO_DELAY
    with log.open("w") as file, httpx.Client(trust_env=False) as client:
        process = subprocess.Popen(command, stderr=file, env=environment)
        try:
            wait_for(is_up)
            yield psutil.Process(process.pid)
        finally:
            process.terminate()
            process.wait()


def level(films: Sequence[Path]) -> None:
    """Or a turn would pay for writing what the last left, and the first for fetching the films."""
    os.sync()
    for film in films:
        film.read_bytes()


def send(
    films: Sequence[Path], port: int, title: str = "TRIAGE", *, senders: int = 1, each: bool = False
) -> float:
    """The seconds until all are acknowledged. `each` film may have an association of its own."""
    command = [dcmtk("storescu"), "--required", "--call", title, LOOPBACK, str(port)]
    command += ["--max-pdu", str(LARGEST_PDU)]

    def associate(batch: Sequence[Path]) -> None:
        subprocess.run([*command, *batch], env=os.environ | NO_DELAY, check=True)

    shares = len(films) if each else min(senders, len(films))
    start = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(associate, [films[first::shares] for first in range(shares)]))
    return time.perf_counter() - start


def dcmtk(name: str) -> str:
    """pynetdicom puts programs of the same names beside the interpreter."""
    folders = [each for each in os.get_exec_path() if Path(each) != Path(sys.executable).parent]
    if not (found := shutil.which(name, path=os.pathsep.join([os.defpath, *folders]))):
        raise SystemExit(f"this benchmark needs DCMTK's {name}")
    return found


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"waited {seconds} s in vain")
        time.sleep(0.05)
