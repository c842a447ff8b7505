"""A real PostgreSQL server that lasts as long as a test needs it."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from tests.needs import lacking
from tests.nodes import LOOPBACK, free_port, wait_for

PASSWORD = "open-sesame"
# The server refuses to run as root.
_AS = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


class Postgres:
    """`with Postgres() as server: url = server.database()`. Only a `durable` one syncs its disk.

    Its databases order text as English does, like most that sites will make.
    """

    def __init__(self, *, durable=False):
        self._programs = _programs()
        self._durable = durable
        self._numbers = count(1)
        self._process = None
        self.port = free_port()

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))  # pytest's own are private
        (self.folder / "password").write_text(PASSWORD)
        if _AS:
            shutil.chown(self.folder, _AS["user"])
        options = "-D data -U triage -A password --pwfile password -E UTF8 --locale C --no-sync"
        english = "--locale-provider icu --icu-locale en"
        made = self._spawn("initdb", *options.split(), *english.split())
        assert made.wait() == 0, self.log
        self.start()
        return self

    def __exit__(self, *_):
        self._end(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def database(self, options=""):
        """The URL of a new, empty database. The options are those of CREATE DATABASE."""
        name = f"triage{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def url(self, name="postgres"):
        return f"postgresql://triage:{PASSWORD}@{LOOPBACK}:{self.port}/{name}"

    def execute(self, sql, url=None):
        """The rows of a statement, if it gives any."""
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        settings = {
            "listen_addresses": LOOPBACK,
            "port": self.port,
            "unix_socket_directories": "",
            "fsync": self._durable,
            "dynamic_shared_memory_type": "mmap",  # which a crash leaves in the folder
        }
        options = (f"--{name}={value}" for name, value in settings.items())
        self._process = self._spawn("postgres", "-D", "data", *options)
        wait_for(self._is_ready)

    def stop(self):
        """As an administrator would: sessions are ended, and told why."""
        self._end(signal.SIGINT)

    def crash(self):
        """Every process is killed, so the next start has to recover."""
        self._process.send_signal(signal.SIGSTOP)  # so that it starts no more of them
        children = psutil.Process(self._process.pid).children()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self._end(signal.SIGKILL)
        wait_for(lambda: not any(map(_is_alive, children)))

    def restart(self):
        self.stop()
        self.start()

    def _end(self, how):
        self._process.send_signal(how)
        self._process.wait(60)

    def _is_ready(self):
        assert self._process.poll() is None, self.log
        return self._spawn("pg_isready", "-q", "-d", self.url()).wait() == 0

    def _spawn(self, name, *arguments):
        with (self.folder / "log").open("a") as log:
            command = [self._programs / name, *arguments]
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **_AS)


def _programs():
    """Debian keeps them off the path."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return Path(found[0]).resolve().parent if found[0] else lacking("a PostgreSQL server")


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
